"""What `verify` prints: each verdict with its evidence, under the model and engine that gave it."""

from collections.abc import Iterator, Sequence

from whybench.findings import Finding
from whybench.records import Arm
from whybench.units import listed

NOTHING = "No setting was given, and the template showed no default. Name one with --knob NAME=A,B."


def knobs_text(arms: Sequence[Arm]) -> str:
    sections: dict[str, dict[str, Finding]] = {}
    for arm in arms:
        section = sections.setdefault(_heading(arm), {})
        section |= {finding.summary: finding for finding in arm.knobs}
    return "\n\n".join(
        "\n".join([heading, *(f"  {line}" for line in list(_lines(findings)) or [NOTHING])])
        for heading, findings in sections.items()
    )


def _heading(arm: Arm) -> str:
    quant = f" {arm.weights.quant}" if arm.weights else ""
    return f"{arm.model}{quant} on {arm.engine.label}{'' if arm.engine.pinned else ', unpinned'}"


def _lines(findings: dict[str, Finding]) -> Iterator[str]:
    for summary, finding in findings.items():
        yield summary
        yield from (f"    {line}" for line in finding.evidence.get("lines", []))
        if (dropped := finding.evidence.get("dropped", [])) and (
            fields := finding.evidence.get("fields", [])
        ):
            yield f"    Read as {listed(fields)}; dropped as {listed(dropped)}."
