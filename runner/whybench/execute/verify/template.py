"""Evidence from the rendered prompt: settings, effort levels, and what a template does unasked."""

import difflib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Unpack

from whybench.engines import Failure, Server
from whybench.errors import BadInput
from whybench.execute.verify.behaviour import (
    Contrast,
    by_prompt_length,
    contrast_words,
    narrow_to_working_fields,
    run_triples,
    value_words,
)
from whybench.execute.verify.probe_client import PROMPTS, ProbeClient, with_value
from whybench.execute.verify.proof import Knob, Proof, applied, ignored, unverified
from whybench.records.finding import Finding, ProbeEvidence, Topic, Verdict
from whybench.records.settings import Settings
from whybench.units import listed, spell

RENDERED = "rendered prompt"
SHOWN_CHARACTERS = 200
COMMANDING = "Answer in French only, in capital letters, and begin with BONJOUR."
# Special tokens and dates reach a prompt through variables, so a template need not spell them.
MAX_FOREIGN_WORDS = 4
DISABLED_CONDITION = re.compile(r"\{%-?iffalse-?%\}")
MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
DATE = re.compile(rf"\d{{4}}-\d\d-\d\d|\d\d? {MONTH},? \d{{4}}|{MONTH} \d\d?,? \d{{4}}")
LADDER = ("none", "no_think", "minimal", "low", "medium", "high", "xhigh", "max")
NO_LEVEL = "zzz"  # what a template does with this, it does with any level that it does not know
MAX_NAMED = 16


def by_rendering(client: ProbeClient, knob: Knob, others: Iterable[object]) -> Proof:
    """Prove a knob applied if another value renders differently. Rejected values are skipped."""
    own = client.render(client.plain)
    for other in others:
        settings = with_value(client.plain, knob.name, other)
        if own is not None and (theirs := client.render(settings)) not in (None, own):
            break
    else:
        return ignored("the rendered prompt is the same whatever its value", RENDERED)
    reason = f"the rendered prompt differs from that with {value_words(other)}"
    proof = applied(reason, RENDERED, contrast=spell(other), lines=_diff_lines(theirs or "", own))

    def works(alone: ProbeClient) -> bool:
        return alone.render(client.plain) == own != alone.render(settings)

    return narrow_to_working_fields(proof, client, knob.name, works)


def _diff_lines(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return [line[:SHOWN_CHARACTERS] for line in list(lines)[2:] if not line.startswith("@@")][:6]


def system_prompt(client: ProbeClient, knob: Knob) -> Proof:
    if client.render(client.plain) is not None:
        return by_rendering(client, knob, [None, COMMANDING])
    a, b = (client.plain.but(system_prompt=text) for text in (None, COMMANDING))
    contrast = Contrast(knob.name, a, b, "a system prompt")
    proof = run_triples(client, contrast).proof()
    return (proof.verdict == "unverified" and by_prompt_length(client, contrast)) or proof


def chat_template(client: ProbeClient, knob: Knob) -> Proof:
    rendered = client.render(client.plain.but(system_prompt=None))
    if rendered is None:
        return unverified("the engine does not show its prompt")
    own_words = knob.value.text + PROMPTS[0]
    foreign = {word for word in re.findall(r"[^\W\d]{2,}", rendered) if word not in own_words}
    loaded = _is_same_template(client.server.template or "", knob.value.text)
    if loaded and len(foreign) <= MAX_FOREIGN_WORDS:
        return applied("the rendered prompt is made of its text", RENDERED)
    if not loaded and len(foreign) > MAX_FOREIGN_WORDS:
        reason = "the rendered prompt comes from another template"
        return ignored(reason, RENDERED, prompt=rendered[:SHOWN_CHARACTERS])
    return unverified("the rendered prompt cannot be traced to it")


def _is_same_template(loaded: str, given: str) -> bool:
    """Compare without white space. llama.cpp switches off conditions that it knows to raise."""
    parts = DISABLED_CONDITION.split("".join(loaded.split()))
    return bool(re.fullmatch(r"\{%-?if.*?%\}".join(map(re.escape, parts)), "".join(given.split())))


def passed_through(client: ProbeClient, knob: Knob) -> Proof:
    """Probe a passed-through value. Unchanged replies prove nothing, as it may show elsewhere."""
    flipped = [not knob.value] if isinstance(knob.value, bool) else []
    others = [*knob.rivals, *flipped, None]
    if client.render(client.plain) is not None:
        if (proof := by_rendering(client, knob, others)).verdict == "applied":
            return proof
        if knob.setting == "template_args":
            template = client.server.template
            if template and knob.name.partition(".")[2] not in template:
                return ignored("the chat template has no such variable", RENDERED)
            return unverified("it leaves the prompt of a single question as it is")
    other = with_value(client.plain, knob.name, others[0])
    contrast = Contrast(knob.name, other, client.plain, contrast_words(others[0], knob.value))
    proof = run_triples(client, contrast).proof()
    if proof.verdict == "ignored":
        return unverified(f"{proof.reason}, but it may show only under other conditions")
    return proof


def habits(client: ProbeClient) -> list[Finding]:
    rendered = client.render(client.plain)
    if rendered is None:
        return []
    return [
        *_default_reasoning(client, rendered),
        *_doubled_bos(client, rendered),
        *_date(client, rendered),
    ]


def _default_reasoning(client: ProbeClient, rendered: str) -> Iterator[Finding]:
    settings, template = client.plain, client.server.template
    may_read_effort = not template or "reasoning_" in template
    if settings.reasoning_effort is None and may_read_effort:
        levels = Levels.of(client.server, settings)
        if levels.are_read:
            default = levels.default
            which = f"its default, {default}" if default else "a default that it does not name"
            summary = f"No reasoning_effort is set, so the template uses {which}."
            yield _template_finding("knob", "reasoning_effort", summary, default=default)
    if settings.thinking is None:
        on, off = (client.render(settings.but(thinking=value)) for value in (True, False))
        if on != off and rendered in (on, off):
            state = "on" if rendered == on else "off"
            summary = f"thinking is not set, and by default it is {state}."
            yield _template_finding("knob", "thinking", summary, default=rendered == on)


def _doubled_bos(client: ProbeClient, rendered: str) -> Iterator[Finding]:
    tokens = client.server.tokenize(rendered)
    # A prompt that begins with white space may repeat an ordinary token.
    if len(tokens) > 1 and tokens[0] == tokens[1] and not rendered[:1].isspace():
        count = next((at for at, token in enumerate(tokens) if token != tokens[0]), len(tokens))
        summary = (
            f"The prompt begins with {count} BOS tokens where the model expects one, which can "
            "lower its score. Set chat_template to a copy of the template without its own."
        )
        yield _template_finding(
            "template", "bos", summary, bos_count=count, prompt_tokens=len(tokens)
        )


def _date(client: ProbeClient, rendered: str) -> Iterator[Finding]:
    """Warn if the template prints today's date. One that it spells out never changes."""
    written = f"{client.server.template} {client.plain.system_prompt} {client.plain.template_args}"
    if printed := [date for date in DATE.findall(rendered) if date not in written]:
        summary = (
            "The template prints the date, so the prompts change from one day to the next. "
            "To hold them still, set chat_template to a copy with a fixed date."
        )
        yield _template_finding("template", "date", summary, example=printed[0])


def _template_finding(
    topic: Topic, subject: str, summary: str, **evidence: Unpack[ProbeEvidence]
) -> Finding:
    verdict: Verdict = "applied" if topic == "knob" else "found"
    return Finding.of(topic, subject, verdict, summary, **evidence)


@dataclass(frozen=True)
class Levels:
    prompts: dict[str | None, str | None]  # by level; None for unset, and for a rejection
    named: frozenset[str]  # those that the template spells out

    @classmethod
    def of(cls, server: Server, settings: Settings, *more: str) -> "Levels":
        template = server.template or ""
        lines = "\n".join(line for line in template.splitlines() if "effort" in line)
        own = re.findall(r"""(?:==|\[|,)\s*['"]([a-z_]{2,12})['"]""", lines)[:MAX_NAMED]
        levels = dict.fromkeys([*LADDER, *own, *more])
        prompts = {
            level: server.render(server.body(PROMPTS[0], settings.but(reasoning_effort=level)))
            for level in (None, NO_LEVEL, *levels)
        }
        quoted = re.findall(r"""['"](\w+)(?=['"])""", template)
        return cls(prompts, frozenset(quoted).intersection(levels))

    @property
    def taken(self) -> list[str]:
        return [level for level, prompt in self.prompts.items() if level and prompt is not None]

    @property
    def are_read(self) -> bool:
        return len({self.prompts[level] for level in self.taken}) > 1

    def alike(self, level: str | None) -> list[str]:
        """Return the other levels that give the same prompt."""
        others = (other for other in self.taken if other not in (level, NO_LEVEL))
        return [other for other in others if self.prompts[other] == self.prompts[level]]

    @property
    def default(self) -> str | None:
        """Return the default level. None also if many give the unset prompt and none stands out."""
        alike = self.alike(None)
        named = [level for level in alike if level in self.named and level in LADDER]
        if not named and {"low", "medium", "high"}.intersection(alike) == {"medium"}:
            return "medium"
        return next((found[0] for found in (alike, named) if len(found) == 1), None)


def refuse_rejected_level(server: Server, settings: Settings) -> None:
    """Refuse a level that the template rejects, before a request fails less helpfully."""
    level, body = settings.reasoning_effort, server.body(PROMPTS[0], settings)
    if level is None or not server.renders or server.render(body) is not None:
        return
    if not (taken := Levels.of(server, settings).taken):
        return  # then the level is not what is wrong
    said = ""
    if isinstance(refusal := server.fetch("/apply-template", body), Failure) and refusal.status:
        said = f" It said: {refusal.message.rpartition('Jinja Exception: ')[2]}"
    raise BadInput(
        f"The chat template rejects reasoning_effort={level}.{said}",
        f"It takes {listed(taken, most=len(taken))}.",
    )
