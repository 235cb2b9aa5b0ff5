"""The run-to-run noise in the difference of two scores on one suite."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from whybench.analysis.stats.estimates import Estimate
from whybench.analysis.stats.proportions import fisher_p

Runs = Mapping[int, float]  # one test's score in each independent run, by the run's number

MIN_RUNS_FOR_TOTALS = 3
LARGEST_FLIP = 0.15  # three marks of 20, or one stall would outweigh all other tests
MAX_ENUMERATED = 16


def change_of(
    value: float, a: Sequence[Runs], b: Sequence[Runs], weights: Sequence[float]
) -> Estimate:
    """Return `value` with the wider of two errors: from each test's variance, and from whole runs.

    The second absorbs shocks that hit every test of a run at once.
    """
    scale = scale_of([[*old.values(), *new.values()] for old, new in zip(a, b, strict=True)])
    variance = _padding(a, weights, scale) + _padding(b, weights, scale)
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


def paired_sum(differences: Sequence[float], padding: float = 0) -> Estimate:
    """Return the sum of independent differences, with the error that it has if they are noise.

    Noise between two like setups is symmetric, so this holds however rare and large stalls are
    (Efron, 1969). `padding` is the size of one more difference, which a few runs may have missed.
    """
    return Estimate(sum(differences), math.hypot(*differences, padding))


def scale_of(tests: Sequence[Sequence[float]]) -> float:
    """Return the size of a typical lapse: 1 for pass or fail, and less for marks out of 20."""
    lapses = [best - score for own in tests for best in [max(own)] for score in own if score < best]
    lapses = lapses or [1 - score for own in tests for score in own if score < 1]
    return math.sqrt(fmean(lapse**2 for lapse in lapses)) if lapses else 1


def clipped(changes: Sequence[float]) -> NDArray[np.float64]:
    return np.clip(changes, -LARGEST_FLIP, LARGEST_FLIP)


def sign_flip_p(changes: Sequence[float], weights: Sequence[float]) -> float:
    """Return the two-sided p-value that each test was as likely to rise as to fall.

    For pass or fail this is McNemar's test. It is 1 if the stalls outweigh the way the tests went.
    """
    terms = clipped(changes) * weights
    terms, total = np.abs(terms[terms != 0]), float(terms.sum())
    if total * np.dot(changes, weights) <= 0:
        return 1
    if len(terms) > MAX_ENUMERATED:
        return Estimate(max(0, abs(total) - terms.min()), float(np.linalg.norm(terms))).p
    sums = np.zeros(1)
    for term in terms:
        sums = np.concatenate([sums + term, sums - term])
    return float(np.mean(np.abs(sums) >= abs(total) * (1 - 1e-9)))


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


def _padding(tests: Sequence[Runs], weights: Sequence[float], scale: float) -> float:
    """Return the variance of one more lapse, since a few runs that agree prove no steady test."""
    return (scale * fmean(weights) / fmean(map(len, tests))) ** 2


def _totals(tests: Sequence[Runs], weights: Sequence[float]) -> Runs:
    whole = set.intersection(*map(set, tests))
    weighted = list(zip(tests, weights, strict=True))
    return {run: sum(weight * runs[run] for runs, weight in weighted) for run in whole}
