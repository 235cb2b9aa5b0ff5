"""Finds the step that changed a score, in a chain of setups, on the tests that carry the change.

It bets on each fresh difference between two setups. If a step changes nothing, its differences are
symmetric, so the winnings are a martingale, and reach a hundredfold with a chance of at most 1%
(Ville, 1939). That holds whichever tests were picked, and whenever the search stops.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
PROOF = 100.0
HINT = 10
MIN_BATCH, PATIENCE, MAX_DRAWS = 6, 40, 300  # a draw is one test, run once on each setup
MAX_STAKE = 0.75
MIN_SPREAD = 0.05  # one mark of 20
SHRINKAGE = 3  # each test is pulled towards all the others, with the weight of so many runs


class Carriers:
    """What is known of which tests carry a change, and of which way each goes."""

    def __init__(self, means: Sequence[float], squares: Sequence[float], runs: Sequence[int]):
        """Start from each test's mean difference and mean squared difference, over so many runs."""
        self._runs = np.array(runs, dtype=float)
        self._sums = np.array(means) * self._runs
        self._squares = np.array(squares) * self._runs

    def learn(self, test: int, difference: float) -> None:
        self._sums[test] += difference
        self._squares[test] += difference**2
        self._runs[test] += 1

    def bets(self, test: int, differences: Sequence[float]) -> list[float]:
        """Return what each stake is multiplied by. Call it before a difference is learnt."""
        size = self._signals()[test] / self._spreads()[test]
        return [1 + float(np.clip(size * each, -MAX_STAKE, MAX_STAKE)) for each in differences]

    def pick(self, count: int) -> list[int]:
        """Return the tests to run next, some of them more than once."""
        signals, runs, picked = np.abs(self._signals()), self._runs.copy(), []
        for _ in range(count):
            picked.append(int(np.argmax(signals + 1 / np.sqrt(runs + SHRINKAGE))))
            runs[picked[-1]] += 1
        return picked

    def _spreads(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt((self._squares + MIN_SPREAD**2) / (self._runs + 1)))

    def _signals(self) -> NDArray[np.float64]:
        scaled = self._sums / self._spreads()
        pooled = scaled.sum() / self._runs.sum()
        return np.asarray((scaled + SHRINKAGE * pooled) / (self._runs + SHRINKAGE))


@dataclass
class Search(Generic[T]):
    """Halves a chain of setups, until one step is left."""

    carriers: Carriers
    chain: Sequence[T]
    is_proved: bool = False  # that the chain, as it now is, holds a change
    is_shared: bool = False  # a half that was dropped seemed to hold one too, of either sign
    _winnings: Sequence[float] = (1, 1, 1, 1)  # on each half, and then against each
    _draws: int = 0  # since the chain was last halved

    @property
    def setups(self) -> tuple[T, T, T]:
        """Return the ends and the middle, which is the far end if there is only one step."""
        return self.chain[0], self.chain[len(self.chain) // 2], self.chain[-1]

    @property
    def has_found(self) -> bool:
        return self.is_proved and len(self.chain) == 2

    @property
    def is_over(self) -> bool:
        """Say whether it has found the step, or more trials are unlikely to."""
        if self.has_found or self._draws < PATIENCE:
            return self.has_found
        # What it must have won rises from a tenth of the stake to proof.
        needed: float = 0.1 * (10 * PROOF) ** ((self._draws - PATIENCE) / (MAX_DRAWS - PATIENCE))
        return max(self._winnings[:2]) <= needed

    def pick(self, most: int) -> list[int]:
        """Return a batch of tests. Batches grow, since each costs a start of every setup."""
        return self.carriers.pick(min(most, max(MIN_BATCH, self._draws // 4)))

    def observe(self, test: int, scores: Mapping[T, float]) -> None:
        """Take one test's fresh scores. It needs all of `setups`."""
        if self.has_found or not scores.keys() >= {*self.setups}:
            return
        low, middle, high = (scores[setup] for setup in self.setups)
        differences = middle - low, high - middle, low - middle, middle - high
        bets = self.carriers.bets(test, differences)
        self._winnings = [won * bet for won, bet in zip(self._winnings, bets, strict=True)]
        self._draws += 1
        self.carriers.learn(test, high - low)
        first, second, *_ = self._winnings
        if max(first, second) >= PROOF:
            at, dropped = len(self.chain) // 2, int(first >= second)
            self.chain = self.chain[: at + 1] if dropped else self.chain[at:]
            self.is_proved = True
            self.is_shared |= max(self._winnings[dropped::2]) >= HINT
            self._winnings, self._draws = (1, 1, 1, 1), 0
