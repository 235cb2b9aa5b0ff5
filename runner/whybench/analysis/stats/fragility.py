"""How scores vary over configurations. Arrays are model by item by configuration, NaN if missing.

The definitions follow Parupudi (2026), as far as they can be inferred without its records.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from whybench.analysis.stats.estimates import Estimate
from whybench.analysis.stats.regression import Floats

Mask = NDArray[np.bool_]

TIE = 1e-9  # scores closer than this differ only by rounding


def mean_known(values: Floats, axis: int, weights: Floats | float = 1) -> Floats:
    """Return the mean of what is known, else NaN. `weights` must broadcast against the values."""
    known = ~np.isnan(values)
    total = (np.where(known, values, 0) * weights).sum(axis)
    weight = (known * weights).sum(axis)
    means: Floats = np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0)
    return means


def configuration_scores(scores: Floats, points: Floats) -> Floats:
    """Return each model's score under each configuration.

    A missing cell stands at its item's mean over the model's other configurations. Otherwise
    a configuration that lost the hard items would widen the band.
    """
    missing = np.isnan(scores)
    filled = np.where(missing, mean_known(scores, 2)[..., None], scores)
    return np.where(missing.all(1), np.nan, mean_known(filled, 1, points[:, None]))


def fragile_and_stable(scores: Floats) -> tuple[Mask, Mask]:
    """Mark each model's fragile and stable items. One with a single configuration is neither."""
    fragile = np.fmax.reduce(scores, 2) - np.fmin.reduce(scores, 2) > TIE
    return fragile, ~fragile & ((~np.isnan(scores)).sum(2) > 1)


def split_gap(ahead: Floats, behind: Floats, fragile: Mask, points: Floats) -> tuple[float, float]:
    """Give two models' gap on the cells that both have and the part of it on the fragile items."""
    gaps = mean_known(ahead - behind, 1)
    whole, part = (mean_known(gaps * counted, 0, points) for counted in (1, fragile))
    return float(whole), float(part)


def discrimination(means: Floats, points: Floats) -> Floats:
    """Return each item's correlation, over models, with the score on the other items.

    `means` is model by item. It is NaN for an item that some model lacks, or all score alike.
    """
    earned = means * points
    rest = earned[:, ~np.isnan(means).any(0)].sum(1, keepdims=True) - earned
    item, rest = means - means.mean(0), rest - rest.mean(0)
    spread = np.sqrt((item**2).sum(0) * (rest**2).sum(0))
    varies = (item.std(0) > TIE) & (rest.std(0) > TIE)
    found: Floats = np.full(means.shape[1], np.nan)
    np.divide((item * rest).sum(0), spread, out=found, where=varies)
    return found


def correlation(x: Floats, y: Floats) -> tuple[float, tuple[float, float], int] | None:
    """Give Pearson's with its 95% interval by Fisher's z and the number of pairs that are known."""
    known = ~np.isnan(x + y)
    x, y, size = x[known], y[known], int(known.sum())
    if size < 4 or min(x.std(), y.std()) < TIE:
        return None
    value = float(np.corrcoef(x, y)[0, 1])
    centre = math.atanh(min(1 - TIE, max(TIE - 1, value)))
    half = NormalDist().inv_cdf(0.975) / math.sqrt(size - 3)
    return value, (math.tanh(centre - half), math.tanh(centre + half)), size


@dataclass(frozen=True)
class Disagreement:
    """How often two runs score an item differently. With partial credit, by how much, squared."""

    across: Floats  # by item, for runs under two configurations
    within: Floats  # by item, for runs under the same one

    @classmethod
    def of(cls, runs: Floats) -> "Disagreement":
        """Measure the disagreement in one model's `runs`: item by configuration by run."""
        means = mean_known(runs, 2)
        spread = mean_known((runs - means[..., None]) ** 2, 2)
        across = 2 * (_variance(means) + mean_known(spread, 1))
        return cls(across, 2 * mean_known(_variance(runs), 1))

    def excess(self, points: Floats) -> Estimate | None:
        """Return what the configurations add to the noise. None if nothing was run twice."""
        excess = self.across - self.within
        known = ~np.isnan(excess)
        return Estimate.of_changes(excess[known], points[known]) if known.any() else None


def fragile_by_noise(disagreement: float, configurations: int) -> float:
    """Return the share of items that evenly spread noise makes fragile: the worst case.

    Two runs that each err with the chance q disagree with the chance 2q(1 - q).
    """
    chance = (1 - math.sqrt(max(0, 1 - 2 * disagreement))) / 2
    return 1 - chance**configurations - (1 - chance) ** configurations


def _variance(values: Floats) -> Floats:
    """Return the unbiased variance over the last axis."""
    size = (~np.isnan(values)).sum(-1)
    biased = mean_known((values - mean_known(values, -1)[..., None]) ** 2, -1)
    return np.where(size > 1, biased * size / np.maximum(size - 1, 1), np.nan)
