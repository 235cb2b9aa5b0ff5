"""Whether the engine is about to take the host down. Being near a limit is no danger."""

import math
from collections import deque
from collections.abc import Mapping, Sequence

from whybench.host.readings import Readings, number
from whybench.units import format_bytes

# Lengths are in samples, which come once a second.
CRITICAL, CRITICAL_FOR = 2, 3
STALLED_SHARE, STALLED_FOR = 0.5, 10
# Loading a model may push idle programs out to swap for a while, so this has to go on.
SWAPPING_BYTES_PER_S, SWAPPING_FOR, SWAPPING_WINDOW = 10e6, 25, 30
FULL_SHARE = 0.98
MIN_STEP_SHARE = 0.005


class MemoryGuard:
    """`limits` has, by the name of a level, the number of bytes that it must not reach."""

    def __init__(self, limits: Mapping[str, int]) -> None:
        self.danger: str | None = None
        self._limits = limits
        self._samples: deque[Readings] = deque(maxlen=SWAPPING_WINDOW)
        self._loaded_samples: deque[Readings] = deque(maxlen=3)
        self._trial_ends: deque[Readings] = deque(maxlen=3)
        self._loaded = False

    def see_trial_begin(self) -> None:
        """Note that a trial began. Until the first, memory grows because the model is loading."""
        self._loaded = True

    def see_sample(self, readings: Readings) -> None:
        self._samples.append(readings)
        if self._loaded:
            self._loaded_samples.append(readings)
        recent = list(self._samples)
        self.danger = (
            _pressure(recent)
            or _swapping(recent)
            or self._growth(self._loaded_samples, readings)
            or self._growth(self._trial_ends, readings)
        )

    def see_trial_end(self, levels: Readings) -> None:
        self._trial_ends.append(levels)
        self.danger = self.danger or self._growth(self._trial_ends, levels)

    def _growth(self, three: Sequence[Readings], now: Readings) -> str | None:
        """Say whether memory rose twice running, so fast that one more step would fill it."""
        for name, limit in self._limits.items():
            used = [size for each in three if (size := number(each, name))]
            if len(used) < 3:
                continue
            step = min(used[1] - used[0], used[2] - used[1])
            if name == "wired_bytes":
                step = min(step, _engine_step(three, now))
            reached = min(used[2], number(now, name) or 0)
            if step >= MIN_STEP_SHARE * limit and reached + step >= FULL_SHARE * limit:
                sizes = ", ".join(map(format_bytes, used))
                return f"memory is growing to its limit of {format_bytes(limit)} ({name}: {sizes})"
        return None


def _engine_step(three: Sequence[Readings], now: Readings) -> float:
    """Return how much of a rise in wired memory can be the engine's growth.

    Weights that were unwired while the engine was idle are wired again by the next request. That
    is as steep as a leak, but it ends by itself, and the engine's footprint stays the same.
    """
    sizes = [size for each in three if (size := number(each, "footprint_bytes"))]
    if len(sizes) < 3:
        return math.inf if number(now, "memory_pressure") else 0
    return (sizes[2] - sizes[0]) / 2


def _pressure(samples: list[Readings]) -> str | None:
    if _times(samples[-CRITICAL_FOR:], "memory_pressure", CRITICAL) == CRITICAL_FOR:
        return f"memory pressure has been critical for {CRITICAL_FOR} s"
    if _times(samples[-STALLED_FOR:], "memory_stall_share", STALLED_SHARE) == STALLED_FOR:
        return f"memory pressure has stalled the whole host for most of {STALLED_FOR} s"
    return None


def _swapping(samples: list[Readings]) -> str | None:
    if _times(samples, "swap_bytes_per_s", SWAPPING_BYTES_PER_S) >= SWAPPING_FOR:
        rate = format_bytes(SWAPPING_BYTES_PER_S)
        return f"the host has been swapping over {rate} a second for {SWAPPING_FOR} s"
    return None


def _times(samples: list[Readings], name: str, least: float) -> int:
    return sum((number(sample, name) or 0) >= least for sample in samples)
