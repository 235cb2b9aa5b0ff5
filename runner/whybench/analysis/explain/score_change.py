"""Whether the model behaved differently: not at all, by noise, in one test, or broadly."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low

from whybench.analysis.core.scores import marked_share, marked_tests
from whybench.analysis.explain.common_scoring import SharedTest, judge_noise, tidy
from whybench.analysis.explain.results import Behaviour, ChangePattern
from whybench.analysis.explain.sides import Side
from whybench.analysis.stats.changes import Runs, change_of, differ_p
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.volatility import is_volatile
from whybench.records.round import Trial

MARGIN = 0.02  # a change of the score that is smaller is of no interest
PROMISING = 0.3  # the p-value below which an undecided effect is worth twice the repeats


@dataclass(frozen=True)
class ScoreChange:
    """The change of behaviour, as a share of the full score."""

    estimate: Estimate
    exact: bool
    real: bool  # the replies differ by more than noise
    pattern: ChangePattern
    moved: list[SharedTest]  # largest first
    runs: int  # of a typical test, on the side with fewer
    unrepeated: bool = False  # both are greedy, and one has a single pass
    repeatable: bool = False  # reruns give the same replies, though a judge may not repeat itself
    churn: bool = False  # both are greedy, and their replies differ as if re-rolled

    @property
    def runs_needed(self) -> int | None:
        """Return the runs that it takes to find a change of the size that was seen."""
        return self.estimate.repeats_needed(self.runs, max(abs(self.estimate.value), MARGIN))


def runs_of(test: SharedTest, side: Side, trials: Iterable[Trial]) -> Runs:
    scores = defaultdict(list)
    for trial in trials:
        scores[side.run_of(trial)].append(test.score(side, trial))
    return {run: fmean(own) for run, own in scores.items()}


def shows_churn(changes: Collection[float]) -> bool:
    """Take the score changes of the tests whose reply changed. A fault moves them all one way."""
    return not (all(change < 0 for change in changes) or all(change > 0 for change in changes))


def measure_score_change(
    a: Side, b: Side, shared: Sequence[SharedTest], *, reproduced: bool = False
) -> ScoreChange:
    """Measure the change. `reproduced` says that a later round gave the same replies again."""
    changes = {test: test.change for test in shared}
    value = tidy(sum(test.weight * change for test, change in changes.items()))
    moved = sorted(filter(changes.get, shared), key=lambda test: -abs(test.weight * changes[test]))
    olds = {test: runs_of(test, a, test.pair.a.scored) for test in shared}
    news = {test: runs_of(test, b, test.pair.b.scored) for test in shared}
    runs = min(median_low(map(len, side.values())) for side in (olds, news))
    if not (reworded := [test for test in shared if not test.pair.same_replies]):
        return ScoreChange(Estimate(0, 0), True, False, "unchanged", [], runs, repeatable=True)
    churn = a.greedy and b.greedy and shows_churn([changes[test] for test in reworded])
    drifts = _drifts([(changes[test], test.weight) for test in shared if test not in moved[:1]])
    if reproduced or (a.exact and b.exact):
        pattern: ChangePattern = "broad-drift" if drifts else "localised" if moved else "wording"
        error = _judging_error(shared, reworded)
        estimate = Estimate(value, error)
        return ScoreChange(
            estimate, not error, True, pattern, moved, runs, repeatable=True, churn=churn
        )

    weights = [test.weight for test in shared]
    estimate = change_of(value, list(olds.values()), list(news.values()), weights)
    stands_out = any(differ_p(olds[test], news[test]) <= ALPHA / len(shared) for test in moved)
    real = estimate.p < ALPHA or stands_out
    unrepeated = a.greedy and b.greedy and runs == 1
    if real and (drifts or stands_out):
        pattern = "broad-drift" if drifts else "localised"
    elif moved and _one_volatile(moved, changes, olds[moved[0]], news[moved[0]]):
        pattern = "volatile"
    elif real:
        pattern = "undecided"
    else:
        pattern = "unrepeated" if unrepeated else "noise"
    return ScoreChange(estimate, False, real, pattern, moved, runs, unrepeated, churn=churn)


def _judging_error(shared: Sequence[SharedTest], reworded: Sequence[SharedTest]) -> float:
    """Return the error that a judge's noise adds. If it is unknown, it may be the whole change."""
    noise = judge_noise([test.pair for test in shared])
    judged = [test for test in reworded if "judge" in test.pair.b.test.scorers]
    spreads = (test.change if noise is None else math.sqrt(2) * noise for test in judged)
    return math.hypot(*(test.weight * each for test, each in zip(judged, spreads, strict=True)))


def _drifts(rest: Sequence[tuple[float, float]]) -> bool:
    """Say whether the tests moved one way, with the one that moved most left out."""
    return len(rest) > 1 and Estimate.mean_of(*zip(*rest, strict=True)).p < ALPHA


def _one_volatile(
    moved: Sequence[SharedTest], changes: dict[SharedTest, float], *runs: Runs
) -> bool:
    top, *others = (abs(test.weight * changes[test]) for test in moved)
    return top > sum(others) and any(is_volatile(own.values()) for own in runs)


def behaviour_of(score_change: ScoreChange, shared: Sequence[SharedTest]) -> Behaviour:
    entries = [entry for test in shared for entry in (test.pair.a, test.pair.b)]
    weights = {test.pair.b.key: test.weight for test in shared}
    trials = (trial for entry in entries for trial in entry.scored)
    marked = marked_share(weights, marked_tests(entries[-1].side.record, trials))
    alike = Estimate.of_changes([t.change for t in shared], [*weights.values()], marked=marked)
    settled = (
        score_change.real
        or score_change.exact
        or score_change.estimate.verdict(MARGIN) == "ruled-out"
    )
    return Behaviour(
        tests=len(shared),
        replies_changed=sum(not test.pair.same_replies for test in shared),
        exact=score_change.exact,
        pattern=score_change.pattern,
        interval=in_points(score_change.estimate.interval()),
        interval_for_like_tests=in_points(alike.interval()),
        repeats_needed=None if settled else score_change.runs_needed,
        inseparable=[test.name for test in shared if test.inseparable],
    )


def in_points(interval: tuple[float, float]) -> tuple[float, float]:
    low, high = (tidy(100 * max(-1, min(1, end))) for end in interval)
    return low, high
