"""Whether each rung's quant moved the score, in either direction."""

from collections.abc import Sequence
from typing import NamedTuple

from whybench.analysis.ladder.answers import Answers
from whybench.analysis.ladder.figures import Rung
from whybench.findings import Finding
from whybench.records import Round
from whybench.stats.estimates import ALPHA, Estimate, holm

MARGIN = 2.0  # points, as the gate's
ROUNDING = 1e-9


class LadderStep(NamedTuple):
    """From the top rung down to another."""

    top: Answers
    own: Answers
    rung: Rung
    change: Estimate | None  # of the score, from 0 to 1


def findings_of(record: Round, steps: Sequence[LadderStep]) -> list[Finding]:
    scored = [(step, step.change) for step in steps if step.change]
    p_values = holm([change.p for _, change in scored])
    return [
        _finding(record, step, change, is_general=p < ALPHA)
        for (step, change), p in zip(scored, p_values, strict=True)
    ]


def _finding(record: Round, step: LadderStep, change: Estimate, *, is_general: bool) -> Finding:
    """`is_general`: the change would show on other tests like these."""
    top, own, rung, _ = step
    repeats = {each.is_greedy and each.repeats_itself for each in (top, own)}
    is_exact, is_level, command = repeats == {True}, abs(change.value) < ROUNDING, None
    gap = f"{abs(100 * change.value):.1f} points {'above' if change.value > 0 else 'below'}"
    summary = f"{rung.arm} scores {'the same as' if is_level else gap} {rung.top}"
    if rung.identical_share == 1 and is_level:
        verdict, summary = "ruled-out", f"{summary}, with the same replies word for word."
    elif is_general:
        verdict, summary = "found", f"{summary}, and would differ on other tests like these."
    elif is_exact:
        verdict = "ruled-out" if is_level else "found"
        summary += " on these tests, in every repeat. On others like them it could go either way."
    elif change.verdict(MARGIN / 100, alpha=0) == "ruled-out":
        verdict, summary = "ruled-out", f"{summary}; more than {MARGIN:g} points is ruled out."
    elif False in repeats:
        verdict = "undecided"
        summary += ", but replies vary from run to run. It takes more tests to tell."
    else:
        verdict, summary = "undecided", f"{summary}, but one run cannot show that this repeats."
        command = record.repeat_command(None, "--repeats", max(2, record.design.repeats))
    figures = {"top", "score_change", "score_change_interval", "identical_share", "drift"}
    return Finding(
        topic="cause",
        subject="quant",
        arm=rung.arm,
        verdict=verdict,
        summary=summary,
        evidence=rung.model_dump(mode="json", include=figures)
        | {"exact": is_exact, "arms": [rung.top, rung.arm]},
        next=command,
    )
