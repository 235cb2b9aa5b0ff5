"""Seeded draws that are the same in every version of Python."""

import random
from collections.abc import Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


class Rng:
    """Built on `random()` alone: Python may change what `choice` and `shuffle` do with a seed."""

    def __init__(self, seed: int | str) -> None:
        self.fraction = random.Random(seed).random

    def between(self, lowest: int, highest: int) -> int:
        return lowest + int(self.fraction() * (highest - lowest + 1))

    def pick(self, items: Sequence[T]) -> T:
        return items[self.between(0, len(items) - 1)]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        return sorted(items, key=lambda _: self.fraction())

    def distinct(self, count: int, lowest: int, highest: int) -> list[int]:
        drawn: dict[int, None] = {}
        while len(drawn) < count:
            drawn[self.between(lowest, highest)] = None
        return list(drawn)
