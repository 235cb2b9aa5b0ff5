"""Intervals and tests for proportions, in plain Python, since even a list of rounds needs them."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

Proportion = tuple[int, int]  # successes and runs
PRIOR_TESTS = 0.5  # that scatter as single passes and failures do, added to those that ran
UNSEEN_FAILURES = NormalDist().inv_cdf(0.975) ** 2  # as in Wilson's interval, when all passed
UNSEEN_STALLS = 2  # among marks, where a zero is rare


def wilson(share: float, size: float) -> tuple[float, float]:
    """Return Wilson's (1927) 95% interval, which stays honest at 0 of n and at n of n."""
    z = NormalDist().inv_cdf(0.975)
    centre = share + z * z / (2 * size)
    half = z * math.sqrt(max(0, share * (1 - share)) / size + (z / (2 * size)) ** 2)
    scale = 1 + z * z / size
    return max(0, (centre - half) / scale), min(1, (centre + half) / scale)


def score_interval(
    means: Sequence[float], points: Sequence[float], marked: float = 0
) -> tuple[float, float]:
    """Return the 95% interval in points, for other tests like these.

    It is Wilson's. Marks and means of repeats scatter less than passes and failures, so they count
    as more tests (a quasi-binomial). It always leaves room for a few zeros that did not show, and
    for fewer in the share of the points that is `marked`.
    """
    share = fmean(means, points)
    size = sum(points) ** 2 / sum(weight**2 for weight in points)  # Kish's
    widest = share * (1 - share)
    scatter = fmean([(m - share) ** 2 for m in means], points) / widest if widest > 0 else 0
    low, high = wilson(share, size * (size + PRIOR_TESTS) / (size * scatter + PRIOR_TESTS))
    unseen = marked * UNSEEN_STALLS + (1 - marked) * UNSEEN_FAILURES
    low = min(low, share * size / (size + unseen))
    high = max(high, (share * size + unseen) / (size + unseen))
    return 100 * low, 100 * high


def binomial_tail(hits: int, runs: int, rate: float) -> float:
    """Return the chance of this many hits or more."""
    logs = (
        math.lgamma(runs + 1)
        - math.lgamma(k + 1)
        - math.lgamma(runs - k + 1)
        + k * math.log(rate)
        + (runs - k) * math.log1p(-rate)
        for k in range(hits, runs + 1)
    )
    return min(1, math.fsum(map(math.exp, logs)))


def fisher_p(first: Proportion, second: Proportion) -> float:
    """Return the two-sided p-value of Fisher's exact test."""
    (hits, runs), (other_hits, other_runs) = first, second
    total = hits + other_hits
    ways = [math.comb(runs, k) * math.comb(other_runs, total - k) for k in range(total + 1)]
    return sum(way for way in ways if way <= ways[hits]) / sum(ways)
