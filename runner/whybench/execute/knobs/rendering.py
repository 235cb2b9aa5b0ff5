"""Evidence from the prompt as the engine renders it, which is the strongest that there is."""

import difflib
import re
from collections.abc import Iterable

from whybench.execute.knobs.behaviour import (
    Contrast,
    by_prompt_length,
    contrast_words,
    run_triples,
    value_words,
)
from whybench.execute.knobs.bench import PROMPTS, ProbeClient, with_value
from whybench.execute.knobs.proof import Knob, Proof, applied, ignored, unverified
from whybench.execute.knobs.spellings import narrow_to_working_fields
from whybench.units import spell

RENDERED = "rendered prompt"
SHOWN_CHARACTERS = 200
COMMANDING = "Answer in French only, in capital letters, and begin with BONJOUR."
# Special tokens and dates reach a prompt through variables, so a template need not spell them.
MAX_FOREIGN_WORDS = 4
DISABLED_CONDITION = re.compile(r"\{%-?iffalse-?%\}")


def by_rendering(bench: ProbeClient, knob: Knob, others: Iterable[object]) -> Proof:
    """Applied if any of the other values renders differently. Those rejected are passed over."""
    own = bench.render(bench.plain)
    for other in others:
        settings = with_value(bench.plain, knob.name, other)
        if own is not None and (theirs := bench.render(settings)) not in (None, own):
            break
    else:
        return ignored("the rendered prompt is the same whatever its value", RENDERED)
    reason = f"the rendered prompt differs from that with {value_words(other)}"
    proof = applied(reason, RENDERED, contrast=spell(other), lines=_changed(theirs or "", own))

    def works(alone: ProbeClient) -> bool:
        return alone.render(bench.plain) == own != alone.render(settings)

    return narrow_to_working_fields(proof, bench, knob.name, works)


def _changed(before: str, after: str) -> list[str]:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm="")
    return [line[:SHOWN_CHARACTERS] for line in list(lines)[2:] if not line.startswith("@@")][:6]


def system_prompt(bench: ProbeClient, knob: Knob) -> Proof:
    if bench.render(bench.plain) is not None:
        return by_rendering(bench, knob, [None, COMMANDING])
    a, b = (bench.plain.but(system_prompt=text) for text in (None, COMMANDING))
    contrast = Contrast(knob.name, a, b, "a system prompt")
    proof = run_triples(bench, contrast).proof()
    return (proof.verdict == "unverified" and by_prompt_length(bench, contrast)) or proof


def chat_template(bench: ProbeClient, knob: Knob) -> Proof:
    rendered = bench.render(bench.plain.but(system_prompt=None))
    if rendered is None:
        return unverified("the engine does not show its prompt")
    own_words = knob.value.text + PROMPTS[0]
    foreign = {word for word in re.findall(r"[^\W\d]{2,}", rendered) if word not in own_words}
    loaded = _is_same_template(bench.server.template or "", knob.value.text)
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


def passed_through(bench: ProbeClient, knob: Knob) -> Proof:
    """We do not know when such a value must show, so replies that stay the same prove nothing."""
    flipped = [not knob.value] if isinstance(knob.value, bool) else []
    others = [*knob.rivals, *flipped, None]
    if bench.render(bench.plain) is not None:
        if (proof := by_rendering(bench, knob, others)).verdict == "applied":
            return proof
        if knob.setting == "template_args":
            template = bench.server.template
            if template and knob.name.partition(".")[2] not in template:
                return ignored("the chat template has no such variable", RENDERED)
            return unverified("it leaves the prompt of a single question as it is")
    other = with_value(bench.plain, knob.name, others[0])
    contrast = Contrast(knob.name, other, bench.plain, contrast_words(others[0], knob.value))
    proof = run_triples(bench, contrast).proof()
    if proof.verdict == "ignored":
        return unverified(f"{proof.reason}, but it may show only under other conditions")
    return proof
