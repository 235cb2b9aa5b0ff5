"""Tests on paired differences of scores, which stay valid whenever the sampling stops.

Each bets on one pair after another. If nothing is there the bets are fair, and their wealth ever
reaches 1/p with a chance of at most p (Ville's inequality).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

STAKES = (0.3, 0.6, 0.9)  # the wealth is split evenly, since the best stake is not known
FEW_MARKS = 0.15  # 3 of 20
PRIOR_SCATTER = 0.5  # the mean square of the difference of two coin flips
MAX_LOSS = 0.75  # of the wealth, in one bet


def higher_p(differences: Sequence[float]) -> float:
    """Return the p-value that differences are as likely to be negative as positive.

    Half of the wealth bets on whole flips and stalls, and half on a steady loss of a few marks.
    """
    payoffs = np.array([differences, np.clip(np.divide(differences, FEW_MARKS), -1, 1)])
    factors = 1 + np.multiply.outer(STAKES, payoffs)
    return _p_of(factors.reshape(2 * len(STAKES), len(differences)))


def within_p(differences: Sequence[float], margin: float) -> float:
    """Return the p-value that the mean difference is as far from zero as the margin, or further.

    Each stake is the best one if there is no difference, by the scatter of the pairs before it.
    """
    pairs = np.asarray(differences, dtype=float)
    scatter = (PRIOR_SCATTER + np.cumsum(pairs**2) - pairs**2) / np.arange(1, pairs.size + 1)
    stakes = np.minimum(margin / (scatter + margin**2), MAX_LOSS / (1 - margin))
    return max(_p_of([1 + stakes * (margin - sign * pairs)]) for sign in (1, -1))


def _p_of(factors: ArrayLike) -> float:
    """Return 1 over the peak wealth. Each row multiplies an equal part of it, bet by bet."""
    with np.errstate(over="ignore"):
        return 1 / float(np.asarray(factors).cumprod(axis=1).mean(axis=0).max(initial=1))
