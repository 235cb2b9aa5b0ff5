"""Combines several GPUs' readings into one of each."""

from collections import defaultdict

from whybench.host.readings import (
    Missing,
    Reading,
    Readings,
    is_counter,
)

ADDED = ("gpu_memory_bytes", "gpu_process_memory_bytes", "gpu_power_w")


class Totals:
    """Memory, power and counters are added up. Of any other level, the highest counts."""

    def __init__(self) -> None:
        self._last: dict[str, float] = {}
        self._counted: dict[str, float] = defaultdict(float)

    def combine(self, cards: dict[str, Readings]) -> Readings:
        """Return the totals, and each card's own readings under its id."""
        own = {f"{name}@{id}": each for id in cards for name, each in cards[id].items()}
        names = next(iter(cards.values()))
        totals = {name: self._total(name, [f"{name}@{id}" for id in cards], own) for name in names}
        self._last = {key: each for key, each in own.items() if not isinstance(each, Missing)}
        return {**totals, **self._last}

    def _total(self, name: str, keys: list[str], own: Readings) -> Reading:
        values = {key: each for key in keys if not isinstance(each := own[key], Missing)}
        needs_all = name in ADDED or is_counter(name)
        if not values or (needs_all and len(values) < len(keys)):
            return next(own[key] for key in keys if key not in values)
        if not is_counter(name):
            return sum(values.values()) if name in ADDED else max(values.values())
        # By steps, or a card that the engine takes up would bring its whole past.
        steps = [value - self._last.get(key, value) for key, value in values.items()]
        if min(steps) < 0:
            return Missing("the driver restarted its counter")
        self._counted[name] += sum(steps)
        return self._counted[name]
