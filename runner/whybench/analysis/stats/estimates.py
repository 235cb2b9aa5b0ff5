"""Estimates with their uncertainty: means, ratios over ABBA blocks, and the ranks of models."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import Self

import numpy as np
import scipy  # loads scipy.special when it is first used, which many rounds never do
from numpy.typing import ArrayLike

from whybench.records.finding import Verdict

ALPHA = 0.05
POWER_FACTOR = 2.8  # 1.96 + 0.84: for 80% power at the 5% level
BlockRun = tuple[int, str]  # a repeat, from 1, and an order within it
REPEATS_A_BLOCK = 2
MARKED_STEP = 0.4  # 8 marks of 20. Less would leave no room for a stall that did not show


@dataclass(frozen=True)
class Estimate:
    value: float
    stderr: float
    df: float = math.inf  # infinite for normal quantiles

    @classmethod
    def mean_of(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Estimate a mean. One value alone has an infinite error."""
        x = np.asarray(values, dtype=float)
        w = np.ones_like(x) if weights is None else np.asarray(weights, dtype=float)
        mean = float(np.average(x, weights=w))
        if x.size < 2:
            return cls(mean, math.inf, 1)
        variance = np.sum((w / w.sum() * (x - mean)) ** 2) * x.size / (x.size - 1)
        return cls(mean, math.sqrt(variance), x.size - 1)

    @classmethod
    def of_changes(
        cls, changes: ArrayLike, weights: ArrayLike | None = None, *, marked: float = 0
    ) -> Self:
        """Return the mean change of scores between 0 and 1, for other tests like these.

        Large changes are rare, so the error is that with one gain and one loss added (Bonett and
        Price, 2012). They are whole flips, but smaller for the share of tests that is `marked`.
        """
        x = np.asarray(changes, dtype=float)
        w = np.ones_like(x) if weights is None else np.asarray(weights, dtype=float)
        step = math.sqrt(1 - marked * (1 - MARKED_STEP**2))
        padded = cls.mean_of(np.append(x, [step, -step]), np.append(w, [w.mean()] * 2))
        return cls(float(np.average(x, weights=w)), padded.stderr, padded.df)

    def interval(self, level: float = 1 - ALPHA) -> tuple[float, float]:
        half = self.stderr * float(scipy.special.stdtrit(self.df, (1 + level) / 2))
        return self.value - half, self.value + half

    @property
    def p(self) -> float:
        """Return the two-sided p-value against zero."""
        if not self.stderr:
            return float(self.value == 0)
        return 2 * float(scipy.special.stdtr(self.df, -abs(self.value) / self.stderr))

    def reach(self, level: float = 1 - 2 * ALPHA) -> float:
        """Return how far from zero it may still be, with this much confidence."""
        return max(map(abs, self.interval(level)))

    def minus(self, other: "Estimate") -> "Estimate":
        """Subtract an independent estimate. The fewer degrees of freedom count, to be safe."""
        error = math.hypot(self.stderr, other.stderr)
        return Estimate(self.value - other.value, error, min(self.df, other.df))

    def verdict(self, margin: float, alpha: float = ALPHA) -> Verdict:
        """Say found if it is not zero, and ruled out if within the margin with 90% confidence."""
        if self.p < alpha:
            return "found"
        return "ruled-out" if self.reach() < margin else "undecided"

    def repeats_needed(self, repeats: int, target: float) -> int | None:
        """Return the repeats needed to find an effect of the target's size."""
        needed = repeats * (POWER_FACTOR * self.stderr / target) ** 2
        return max(repeats + 1, math.ceil(needed)) if math.isfinite(needed) else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Return each p-value, corrected for the number of tests made (Holm, 1979)."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[at] = min(1, max(highest, (len(p_values) - rank) * p_values[at]))
    return adjusted


def log_ratio(
    a: Mapping[BlockRun, float], b: Mapping[BlockRun, float]
) -> tuple[Estimate, int] | None:
    """Return the log ratio of B to A, and its whole blocks. None if they share no run.

    Half a block favours the arm that went first, so halves count only if there is nothing else,
    and then give no interval.
    """
    shared = a.keys() & b.keys()
    if not shared:
        return None
    logs = {run: math.log(b[run] / a[run]) for run in sorted(shared)}
    blocks: defaultdict[int, list[float]] = defaultdict(list)
    for (repeat, order), first in logs.items():
        if repeat % REPEATS_A_BLOCK and (second := logs.get((repeat + 1, order))) is not None:
            blocks[repeat] += [first, second]
    if not blocks:
        return Estimate.mean_of([fmean(logs.values())]), 0
    return Estimate.mean_of([fmean(block) for block in blocks.values()]), len(blocks)


def rank_intervals(
    scores: ArrayLike, points: ArrayLike | None = None, *, marked: float = 0
) -> list[tuple[int, int]]:
    """Return each model's best and worst rank, from 1. They hold together, with 95% confidence.

    `scores` is model by item, from 0 to 1, with NaN where there is none. Each pair of models is
    compared on the items that both have, so a pair that shares none may rank either way.
    """
    table = np.asarray(scores, dtype=float)
    if not (models := len(table)):
        return []
    weights = np.ones(table.shape[1]) if points is None else np.asarray(points, dtype=float)
    gaps = {}
    for one, other in combinations(range(models), 2):
        changes = table[one] - table[other]
        if (shared := ~np.isnan(changes)).any():
            gaps[one, other] = Estimate.of_changes(changes[shared], weights[shared], marked=marked)
    best, worst = [1] * models, [models] * models
    for (pair, gap), p in zip(gaps.items(), holm([gap.p for gap in gaps.values()]), strict=True):
        if p < ALPHA:
            ahead, behind = pair if gap.value > 0 else pair[::-1]
            best[behind] += 1
            worst[ahead] -= 1
    return list(zip(best, worst, strict=True))
