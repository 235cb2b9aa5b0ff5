"""The score: from 0 to 100, with every test weighted by its points however often it ran."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import comb
from statistics import fmean, median
from typing import TypeVar

from whybench.analysis.stats.proportions import score_interval
from whybench.records.round import Round, Trial
from whybench.records.suite import TestKey

Key = TypeVar("Key")
USUAL_TRIES = (1, 2, 3, 4, 5, 8, 10, 16, 32, 64, 100)


@dataclass(frozen=True)
class Score:
    value: float | None  # None if no test counts
    interval: tuple[float, float] | None  # 95%, for other tests like these
    tests_scored: int
    tests_left_out: int
    bounds: tuple[float, float] | None  # with the tests left out at 0, and at full marks


def mean_per_test(trials: Iterable[Trial]) -> dict[TestKey, float]:
    """Return each test's mean score. A trial without a score is left out, and is never a 0."""
    scores: defaultdict[TestKey, list[float]] = defaultdict(list)
    for trial in trials:
        if trial.score is not None:
            scores[trial.test_key].append(trial.score)
    return {key: fmean(own) for key, own in scores.items()}


def marked_tests(record: Round, trials: Iterable[Trial]) -> set[TestKey]:
    """Return the tests that are given marks: those of a kind that got partial credit, or can."""
    tests = record.tests_by_key()
    partial = {trial.test_key for trial in trials if trial.score and trial.score < 1}
    partial |= {key for key, test in tests.items() if test.scorer == "judge" and test.points > 1}
    if not partial:
        return set()
    kinds = {key: (frozenset(test.scorers), bool(test.checks)) for key, test in tests.items()}
    giving_marks = {kind for key, kind in kinds.items() if key in partial}
    return {key for key, kind in kinds.items() if kind in giving_marks}


def marked_share(points: Mapping[Key, float], marked: Container[Key]) -> float:
    """Return the share of the points that is given in marks, and not as a pass or a failure."""
    return sum(points[test] for test in points if test in marked) / (sum(points.values()) or 1)


def score_of(record: Round, trials: Iterable[Trial]) -> Score:
    points = {key: test.points for key, test in record.tests_by_key().items() if test.counts}
    trials = list(trials)
    return _score(points, mean_per_test(trials), marked_tests(record, trials))


def dimension_scores(record: Round, trials: Sequence[Trial]) -> dict[str, Score]:
    """Score each dimension. Tests that name none count under their suite's name."""
    points: defaultdict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for suite, test in record.tests():
        if test.counts:
            points[test.dimension or suite.name][suite.name, test.id] = test.points
    means, marked = mean_per_test(trials), marked_tests(record, trials)
    return {dimension: _score(own, means, marked) for dimension, own in points.items()}


def shared_scores(record: Round, by_arm: Mapping[str, Sequence[Trial]]) -> dict[str, float | None]:
    """Score each arm on the tests that all arms scored. Empty if no arm scored any other."""
    scored = {
        arm: tests
        for arm, trials in by_arm.items()
        if (tests := {trial.test_key for trial in trials if trial.score is not None})
    }
    shared = set.intersection(*scored.values()) if scored else set()
    if all(tests == shared for tests in scored.values()):
        return {}
    return {
        arm: score_of(record, (t for t in by_arm[arm] if t.test_key in shared)).value
        for arm in scored
    }


def pass_rates(record: Round, trials: Sequence[Trial]) -> tuple[dict[int, float], dict[int, float]]:
    """Return pass@k and pass^k by k: how often any, and all, of k tries get full marks.

    These are the unbiased estimates of Chen et al. (2021) and Yao et al. (2024). The orders of one
    repeat share a seed, so they are one try. A test with fewer than k scored tries is left out.
    """
    if len({trial.repeat for trial in trials}) < 2:
        return {}, {}
    tests = record.tests_by_key()
    tries: defaultdict[TestKey, dict[int, bool]] = defaultdict(dict)
    for trial in trials:
        if trial.score is not None and tests[trial.test_key].counts:
            tries[trial.test_key].setdefault(trial.repeat, trial.score == 1)
    most = max(map(len, tries.values()), default=0)
    any_of, all_of = {}, {}
    for k in sorted({k for k in (*USUAL_TRIES, most) if k <= most and most > 1}):
        counted = [
            (len(own), sum(own.values()), key) for key, own in tries.items() if len(own) >= k
        ]
        points = [tests[key].points for *_, key in counted]
        any_of[k] = 100 * fmean([1 - comb(n - c, k) / comb(n, k) for n, c, _ in counted], points)
        all_of[k] = 100 * fmean([comb(c, k) / comb(n, k) for n, c, _ in counted], points)
    return any_of, all_of


def first_attempts(trials: Iterable[Trial]) -> list[Trial]:
    """Return the trials as they would stand without retries."""
    return [t.but(**dict(t.first_attempt)) if t.first_attempt else t for t in trials]


def known_median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def known_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _score(
    points: Mapping[TestKey, float], means: Mapping[TestKey, float], marked: Container[TestKey]
) -> Score:
    scored = [test for test in points if test in means]
    weights = [points[test] for test in scored]
    earned = sum(points[test] * means[test] for test in scored)
    counted, total, left_out = sum(weights), sum(points.values()), len(points) - len(scored)
    in_marks = marked_share({test: points[test] for test in scored}, marked)
    return Score(
        interval=score_interval([means[t] for t in scored], weights, in_marks) if scored else None,
        value=100 * earned / counted if scored else None,
        tests_scored=len(scored),
        tests_left_out=left_out,
        bounds=(100 * earned / total, 100 * (1 - (counted - earned) / total)) if left_out else None,
    )
