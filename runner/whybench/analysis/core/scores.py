"""The score: from 0 to 100, with every test weighted by its points however often it ran."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from whybench.analysis.stats.proportions import score_interval
from whybench.records.round import Round, TestKey, Trial


@dataclass(frozen=True)
class Score:
    value: float | None  # None if no test counts
    interval: tuple[float, float] | None  # 95%, for other tests like these
    tests_left_out: int
    bounds: tuple[float, float] | None  # with the tests left out at 0, and at full marks


def mean_per_test(trials: Iterable[Trial]) -> dict[TestKey, float]:
    """Return each test's mean score. A trial without a score is left out, and is never a 0."""
    scores: defaultdict[TestKey, list[float]] = defaultdict(list)
    for trial in trials:
        if trial.score is not None:
            scores[trial.test_key].append(trial.score)
    return {key: fmean(own) for key, own in scores.items()}


def score_of(record: Round, trials: Iterable[Trial]) -> Score:
    points = {key: test.points for key, test in record.tests_by_key().items() if test.counts}
    return _score(points, mean_per_test(trials))


def dimension_scores(record: Round, trials: Sequence[Trial]) -> dict[str, Score]:
    """Score each dimension. Tests that name none count under their suite's name."""
    points: defaultdict[str, dict[tuple[str, str], float]] = defaultdict(dict)
    for suite, test in record.tests():
        if test.counts:
            points[test.dimension or suite.name][suite.name, test.id] = test.points
    means = mean_per_test(trials)
    return {dimension: _score(own, means) for dimension, own in points.items()}


def shared_scores(record: Round, by_arm: Mapping[str, Sequence[Trial]]) -> dict[str, float | None]:
    """Return on the tests that every arm with a score has one for."""
    # Empty if those are all that any has.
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


def first_attempts(trials: Iterable[Trial]) -> list[Trial]:
    """Return as they would stand without retries."""
    return [t.but(**dict(t.first_attempt)) if t.first_attempt else t for t in trials]


def known_median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None


def known_mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _score(points: Mapping[TestKey, float], means: Mapping[TestKey, float]) -> Score:
    scored = [test for test in points if test in means]
    weights = [points[test] for test in scored]
    earned = sum(points[test] * means[test] for test in scored)
    counted, total, left_out = sum(weights), sum(points.values()), len(points) - len(scored)
    return Score(
        interval=score_interval([means[test] for test in scored], weights) if scored else None,
        value=100 * earned / counted if scored else None,
        tests_left_out=left_out,
        bounds=(100 * earned / total, 100 * (1 - (counted - earned) / total)) if left_out else None,
    )
