"""An estimate with its uncertainty, and the rules by which every analysis reads one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy  # loads scipy.special when it is first used, which many rounds never do
from numpy.typing import ArrayLike

from whybench.findings import Verdict

ALPHA = 0.05
POWER_FACTOR = 2.8  # 1.96 + 0.84: for 80% power at the 5% level


@dataclass(frozen=True)
class Estimate:
    value: float
    stderr: float
    df: float = math.inf  # infinite for normal quantiles

    @classmethod
    def mean_of(cls, values: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """One value alone has an infinite error."""
        x = np.asarray(values, dtype=float)
        w = np.ones_like(x) if weights is None else np.asarray(weights, dtype=float)
        mean = float(np.average(x, weights=w))
        if x.size < 2:
            return cls(mean, math.inf, 1)
        variance = np.sum((w / w.sum() * (x - mean)) ** 2) * x.size / (x.size - 1)
        return cls(mean, math.sqrt(variance), x.size - 1)

    @classmethod
    def of_changes(cls, changes: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """The mean change of scores between 0 and 1, for other tests like these.

        Flips are rare, so the error is that with one gain and one loss added (Bonett and Price,
        2012). The value is the plain mean.
        """
        x = np.asarray(changes, dtype=float)
        w = np.ones_like(x) if weights is None else np.asarray(weights, dtype=float)
        padded = cls.mean_of(np.append(x, [1, -1]), np.append(w, [w.mean()] * 2))
        return cls(float(np.average(x, weights=w)), padded.stderr, padded.df)

    def interval(self, level: float = 1 - ALPHA) -> tuple[float, float]:
        half = self.stderr * float(scipy.special.stdtrit(self.df, (1 + level) / 2))
        return self.value - half, self.value + half

    @property
    def p(self) -> float:
        """Two-sided, against zero."""
        if not self.stderr:
            return float(self.value == 0)
        return 2 * float(scipy.special.stdtr(self.df, -abs(self.value) / self.stderr))

    def verdict(self, margin: float, alpha: float = ALPHA) -> Verdict:
        """Found if it is not zero; ruled out if it is within the margin, with 90% confidence."""
        if self.p < alpha:
            return "found"
        low, high = self.interval(1 - 2 * ALPHA)
        return "ruled-out" if -margin < low and high < margin else "undecided"

    def repeats_needed(self, repeats: int, target: float) -> int | None:
        """To find an effect of the target's size, given that this took so many."""
        needed = repeats * (POWER_FACTOR * self.stderr / target) ** 2
        return max(repeats + 1, math.ceil(needed)) if math.isfinite(needed) else None


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value, corrected for the number of tests made (Holm, 1979)."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, at in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = adjusted[at] = min(1, max(highest, (len(p_values) - rank) * p_values[at]))
    return adjusted
