"""What a chat template does by itself, which no setting in the record would show."""

import re
from collections.abc import Iterator
from typing import Unpack

from whybench.execute.knobs.bench import ProbeClient
from whybench.execute.knobs.levels import Levels
from whybench.findings import Finding, ProbeEvidence, Topic

MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
DATE = re.compile(rf"\d{{4}}-\d\d-\d\d|\d\d? {MONTH},? \d{{4}}|{MONTH} \d\d?,? \d{{4}}")


def habits(bench: ProbeClient) -> list[Finding]:
    rendered = bench.render(bench.plain)
    if rendered is None:
        return []
    return [
        *_default_reasoning(bench, rendered),
        *_doubled_bos(bench, rendered),
        *_date(bench, rendered),
    ]


def _default_reasoning(bench: ProbeClient, rendered: str) -> Iterator[Finding]:
    settings, template = bench.plain, bench.server.template
    may_read_effort = not template or "reasoning_" in template
    if settings.reasoning_effort is None and may_read_effort:
        levels = Levels.of(bench.server, settings)
        if levels.are_read:
            default = levels.default
            which = f"its default, {default}" if default else "a default that it does not name"
            summary = f"No reasoning_effort is set, so the template uses {which}."
            yield _template_finding("knob", "reasoning_effort", summary, default=default)
    if settings.thinking is None:
        on, off = (bench.render(settings.but(thinking=value)) for value in (True, False))
        if on != off and rendered in (on, off):
            state = "on" if rendered == on else "off"
            summary = f"thinking is not set, and by default it is {state}."
            yield _template_finding("knob", "thinking", summary, default=rendered == on)


def _doubled_bos(bench: ProbeClient, rendered: str) -> Iterator[Finding]:
    tokens = bench.server.tokenize(rendered) or []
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


def _date(bench: ProbeClient, rendered: str) -> Iterator[Finding]:
    """A date that the template spells out is the same on every day."""
    written = f"{bench.server.template} {bench.plain.system_prompt} {bench.plain.template_args}"
    if printed := [date for date in DATE.findall(rendered) if date not in written]:
        summary = (
            "The template prints the date, so the prompts change from one day to the next. "
            "To hold them still, set chat_template to a copy with a fixed date."
        )
        yield _template_finding("template", "date", summary, example=printed[0])


def _template_finding(
    topic: Topic, subject: str, summary: str, **evidence: Unpack[ProbeEvidence]
) -> Finding:
    verdict = "applied" if topic == "knob" else "found"
    return Finding(
        topic=topic, subject=subject, verdict=verdict, summary=summary, evidence=evidence
    )
