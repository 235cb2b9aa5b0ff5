"""Tests on paired differences of scores, which stay valid whenever the sampling stops.

Each bets on one pair after another. If nothing is there the bets are fair, and their wealth ever
reaches 1/p with a chance of at most p (Ville's inequality).
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

STAKES = (0.3, 0.6, 0.9)  # the wealth is split evenly, since the best stake is not known
FEW_MARKS = 0.15  # 3 of 20


def higher_p(differences: Sequence[float]) -> float:
    """Return the p-value that differences are as likely to be negative as positive.

    Half of the wealth bets on whole flips and stalls, and half on a steady loss of a few marks.
    """
    return _betting_p([differences, np.clip(np.divide(differences, FEW_MARKS), -1, 1)])


def within_p(differences: Sequence[float], margin: float) -> float:
    """Return the p-value that the mean difference is as far from zero as the margin, or further."""
    gaps = (margin - sign * np.asarray(differences) for sign in (1, -1))
    return max(_betting_p([gap / (1 - margin)]) for gap in gaps)


def _betting_p(payoffs: Sequence[ArrayLike]) -> float:
    """Bet on each series of payoffs, which are -1 or more, and return 1 over the peak wealth."""
    factors = 1 + np.multiply.outer(STAKES, np.asarray(payoffs, dtype=float))
    with np.errstate(over="ignore"):
        return 1 / float(factors.cumprod(axis=2).mean(axis=(0, 1)).max(initial=1))
