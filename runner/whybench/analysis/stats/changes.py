"""The run-to-run noise in the difference of two scores on one suite."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from whybench.analysis.stats.estimates import Estimate
from whybench.analysis.stats.proportions import fisher_p

Runs = Mapping[int, float]  # one test's score in each independent run, by the run's number

MIN_RUNS_FOR_TOTALS = 3
WIDEST_VARIANCE = 0.25  # of a score from 0 to 1


def change_of(
    value: float, a: Sequence[Runs], b: Sequence[Runs], weights: Sequence[float]
) -> Estimate:
    """Return `value` with the wider of two errors: from each test's variance, and from whole runs.

    The second absorbs shocks that hit every test of a run at once.
    """
    variance = _padding(a, weights) + _padding(b, weights)
    for old, new, weight in zip(a, b, weights, strict=True):
        own = _variance_of_mean(old) + _variance_of_mean(new)
        if min(len(old), len(new)) == 1:  # its change is all that is known of its noise
            own = max(own, (fmean(new.values()) - fmean(old.values())) ** 2)
        variance += weight**2 * own
    by_test = Estimate(value, math.sqrt(variance))
    totals = _totals(a, weights), _totals(b, weights)
    if min(map(len, totals)) < MIN_RUNS_FOR_TOTALS:
        return by_test
    error = math.sqrt(sum(map(_variance_of_mean, totals)))
    by_run = Estimate(value, error, sum(map(len, totals)) - 2)
    return max(by_test, by_run, key=lambda estimate: estimate.interval()[1])


def level_of(tests: Sequence[Runs], weights: Sequence[float]) -> Estimate:
    """Return one configuration's weighted score."""
    weighted = list(zip(tests, weights, strict=True))
    variance = sum(
        weight**2 * (_variance_of_mean(runs) if len(runs) > 1 else WIDEST_VARIANCE)
        for runs, weight in weighted
    )
    value = sum(weight * fmean(runs.values()) for runs, weight in weighted)
    return Estimate(value, math.sqrt(variance + _padding(tests, weights)))


def contrast(terms: Sequence[tuple[float, Estimate]]) -> Estimate:
    """Return a weighted sum of independent estimates, with Satterthwaite's degrees of freedom."""
    parts = [((factor * term.stderr) ** 2, term.df) for factor, term in terms if factor]
    variance = sum(part for part, _ in parts)
    doubt = sum(part**2 / df for part, df in parts)
    df = variance**2 / doubt if 0 < doubt < math.inf else math.inf
    return Estimate(sum(f * term.value for f, term in terms), math.sqrt(variance), df)


def differ_p(a: Runs, b: Runs) -> float:
    """Return the two-sided p-value that runs score above the middle of their range as often."""
    scores = [*a.values(), *b.values()]
    middle = (min(scores) + max(scores)) / 2
    first, second = ((sum(score > middle for score in own.values()), len(own)) for own in (a, b))
    return fisher_p(first, second)


def _variance_of_mean(runs: Runs) -> float:
    if len(runs) < 2:
        return 0
    mean = fmean(runs.values())
    return sum((score - mean) ** 2 for score in runs.values()) / (len(runs) - 1) / len(runs)


def _padding(tests: Sequence[Runs], weights: Sequence[float]) -> float:
    """Return the variance of one more flip, since a few runs that agree prove no steady test."""
    return (fmean(weights) / fmean(map(len, tests))) ** 2


def _totals(tests: Sequence[Runs], weights: Sequence[float]) -> Runs:
    whole = set.intersection(*map(set, tests))
    weighted = list(zip(tests, weights, strict=True))
    return {run: sum(weight * runs[run] for runs, weight in weighted) for run in whole}
