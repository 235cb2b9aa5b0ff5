"""Whether the model got better or worse, beyond what re-rolling its replies does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median_low
from typing import Literal

from whybench.analysis.core.replies import replies_of
from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.comparison import Comparison, run_command
from whybench.analysis.explain.pairing import SideTest
from whybench.analysis.explain.score_change import (
    MARGIN,
    PROMISING,
    ScoreChange,
    in_points,
    runs_of,
)
from whybench.analysis.stats.changes import Runs, change_of, sign_flip_p
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.units import count, listed

SAME_REPLIES = "A and B gave the same reply to every test that they share."
FEW_TESTS = 5  # even if so many all move one way, that may be chance

Basis = Literal[
    "same-replies",
    "break",  # every reply that changed moved the score the same way, and the rest stayed
    "tests",  # each side has one draw of each test, so the tests are the evidence
    "repeats",
    "follow-up",
]


@dataclass(frozen=True)
class Ability:
    estimate: Estimate  # its error is what re-rolling the replies does
    verdict: Verdict
    basis: Basis
    alpha: float = ALPHA  # of each of the gate's bounds

    @property
    def is_open(self) -> bool:
        """Say whether a change was seen that more trials are likely to confirm or to dispel."""
        is_promising = self.basis != "follow-up" or self.estimate.p < PROMISING
        return self.verdict == "undecided" and abs(self.estimate.value) > MARGIN and is_promising

    def bounds(self, shift: float = 0) -> tuple[float, float]:
        """Return the gate's one-sided bounds in points, had the change been larger by `shift`."""
        shifted = replace(self.estimate, value=self.estimate.value + shift)
        return in_points(shifted.interval(1 - 2 * self.alpha))


def measure_ability(shared: Sequence[SharedTest], score_change: ScoreChange) -> Ability:
    value, weights = score_change.estimate.value, [test.weight for test in shared]
    if score_change.pattern == "unchanged":
        return Ability(score_change.estimate, "ruled-out", "same-replies")
    one_way = sign_flip_p([test.change for test in shared], weights) < ALPHA
    if score_change.repeatable and not score_change.churn:
        verdict = score_change.estimate.verdict(MARGIN)
        if abs(value) <= MARGIN:  # one re-rolled reply can look like a break, so it must matter
            verdict = score_change.estimate.verdict(MARGIN, alpha=0)
        return Ability(score_change.estimate, "found" if one_way else verdict, "break")
    olds = [_draws(test, test.pair.a) for test in shared]
    news = [_draws(test, test.pair.b) for test in shared]
    estimate = change_of(value, olds, news, weights)
    if min(median_low(map(len, side)) for side in (olds, news)) == 1:
        verdict = "found" if one_way else estimate.verdict(MARGIN, alpha=0)
        return Ability(estimate, verdict, "tests", ALPHA / 2)
    one_test_broke = score_change.pattern == "localised" and abs(value) > MARGIN
    return Ability(estimate, "found" if one_test_broke else estimate.verdict(MARGIN), "repeats")


def _draws(test: SharedTest, entry: SideTest) -> Runs:
    """Return a test's independent scores. A greedy reply is one draw, however often it came."""
    is_frozen = entry.side.greedy and len(replies_of(entry.scored)) == 1
    return {0: test.mean(entry)} if is_frozen else runs_of(test, entry.side, entry.scored)


def ability_finding(
    comparison: Comparison, score_change: ScoreChange | None, ability: Ability | None
) -> Finding:
    if not (score_change and ability):
        summary = "No test has a score in both A and B, so they cannot be compared."
        return Finding.of("ability", "score", "undecided", summary)
    stall_points, on_stalls = _stalls(comparison.shared)
    evidence: Evidence = {
        "points": tidy(100 * ability.estimate.value),
        "interval": [*in_points(ability.estimate.interval())],
        "margin": 100 * MARGIN,
        "basis": ability.basis,
        "churn": score_change.churn,
        "stall_points": stall_points,
    }
    summary = _describe(comparison.shared, score_change, ability) + on_stalls
    settle = run_command(comparison) if ability.is_open else None
    return Finding.of("ability", "score", ability.verdict, summary, settle, **evidence)


def _describe(shared: Sequence[SharedTest], score_change: ScoreChange, ability: Ability) -> str:
    points, way = 100 * ability.estimate.value, "higher" if ability.estimate.value > 0 else "lower"
    low, high = in_points(ability.estimate.interval())
    change = f"{points:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"
    moved, rose = len(score_change.moved), sum(test.change > 0 for test in shared)
    tests = count(len(shared), "test")
    tally = f"{moved:,} of {tests} changed score: {rose:,} up and {moved - rose:,} down."
    match ability.verdict, ability.basis:
        case _, "same-replies":
            return SAME_REPLIES
        case "ruled-out", _:
            return f"With the same tests and scoring, B is within {100 * MARGIN:.0f} points of A."
        case "found", "break":
            return (
                f"{tally} Every reply that changed scored {way}, and reruns gave the same replies."
            )
        case "found", "tests":
            return f"{tally} That is too one-sided to be chance."
        case "found", "repeats":
            return f"The change of {change} is larger than run-to-run noise."
        case "found", _:
            return f"In new runs, B scored {abs(points):.1f} points {way} than A, beyond chance."
        case _, "tests":
            flaw = "mixed" if 0 < rose < moved and moved > FEW_TESTS else "few"
            unsure = f"{tally} That is too {flaw} to rule out chance."
            return (
                unsure
                if moved
                else f"No score changed, but a small change may not show in {tests}."
            )
        case _, "break":
            return f"{tally} The judge's grades can vary by that much."
    where = " in the follow-up round" * (ability.basis == "follow-up")
    if ability.estimate.p < ALPHA:
        return f"The change of {change}{where} needs more repeats to be certain."
    return f"The change of {change}{where} could be run-to-run noise."


def _stalls(shared: Sequence[SharedTest]) -> tuple[float, str]:
    """Return the points of the change that went to replies which never finished, and a sentence."""
    points, counts, names = 0.0, [0, 0], []
    for test in shared:
        sides = test.pair.a.scored, test.pair.b.scored
        stalls = [sum(trial.outcome == "stalled" for trial in own) for own in sides]
        if gained := stalls[0] / len(sides[0]) - stalls[1] / len(sides[1]):
            finished = (t.score or 0 for own in sides for t in own if t.outcome != "stalled")
            points += 100 * test.weight * gained * fmean(finished)
            counts = [total + own for total, own in zip(counts, stalls, strict=True)]
            names.append(test.name)
    if not (points := tidy(points)):
        return 0, ""
    return points, (
        f" Running out of tokens accounts for {points:+.1f} points, in {listed(names)} "
        f"({count(counts[0], 'reply')} of A and {counts[1]:,} of B)."
    )
