"""Whether the model behaved differently: not at all, by noise, in one test, or broadly."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low

from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.results import Behaviour, ChangePattern
from whybench.analysis.explain.sides import Side
from whybench.analysis.stats.changes import Runs, change_of, differ_p
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.volatility import is_volatile
from whybench.records.round import Trial

MARGIN = 0.02  # a change of the score that is smaller is of no interest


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

    @property
    def runs_needed(self) -> int | None:
        """Return the runs that it takes to find a change of the size that was seen."""
        return self.estimate.repeats_needed(self.runs, max(abs(self.estimate.value), MARGIN))


def runs_of(test: SharedTest, side: Side, trials: Iterable[Trial]) -> Runs:
    scores = defaultdict(list)
    for trial in trials:
        scores[side.run_of(trial)].append(test.score(side, trial))
    return {run: fmean(own) for run, own in scores.items()}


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
    if all(test.pair.same_replies for test in shared):
        return ScoreChange(Estimate(0, 0), True, False, "unchanged", [], runs)
    drifts = _drifts([(changes[test], test.weight) for test in shared if test not in moved[:1]])
    if reproduced or (a.exact and b.exact):
        pattern: ChangePattern = "broad-drift" if drifts else "localised" if moved else "wording"
        return ScoreChange(Estimate(value, 0), True, True, pattern, moved, runs)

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
    return ScoreChange(estimate, False, real, pattern, moved, runs, unrepeated)


def _drifts(rest: Sequence[tuple[float, float]]) -> bool:
    """Say whether the tests moved one way, with the one that moved most left out."""
    return len(rest) > 1 and Estimate.mean_of(*zip(*rest, strict=True)).p < ALPHA


def _one_volatile(
    moved: Sequence[SharedTest], changes: dict[SharedTest, float], *runs: Runs
) -> bool:
    top, *others = (abs(test.weight * changes[test]) for test in moved)
    return top > sum(others) and any(is_volatile(own.values()) for own in runs)


def behaviour_of(score_change: ScoreChange, shared: Sequence[SharedTest]) -> Behaviour:
    alike = Estimate.of_changes([test.change for test in shared], [test.weight for test in shared])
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
