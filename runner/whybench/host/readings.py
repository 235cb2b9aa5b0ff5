"""A reading is a number, or the reason that there is none. A source gives a few of them."""

import time
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from whybench.errors import WhybenchError
from whybench.records.telemetry import COUNTERS, LEVELS

Pids = Collection[int]
# The most that a reading can be, by how its name ends. Drivers say "unknown" with all bits set.
CEILINGS = {"_c": 150, "_share": 1, "_w": 1e5, "_mhz": 1e5, "_pressure": 4, "_bytes": 2**60}
COUNTER_CEILING = 1e15
FLAG_CEILING = 1


class Missing(NamedTuple):
    reason: str
    lasting: bool = False  # the host does not have it at all


class Unavailable(Exception):
    """Raised by a probe that has nothing to give. Its message is the reason."""


NOT_GIVEN = Missing("the probe did not give it")
Reading = float | Missing
Readings = dict[str, Reading]  # by name; one GPU's own are under "name@UUID"


class Source(NamedTuple):
    name: str
    gives: tuple[str, ...]
    probe: Callable[[Pids], Readings]  # given the engine's processes, for the few that need them
    may_hang: bool = False  # then it has a thread of its own, and is waited for only briefly
    every_s: float | None = None  # too slow for each trial: the sampler reads it this often
    resolution_s: float = 0.2  # the shortest time over which its energy means anything

    def read(self, pids: Pids = ()) -> Readings:
        try:
            return checked(self.probe(pids), self.gives)
        except Exception as error:  # whatever goes wrong, it costs these readings and not the round
            return dict.fromkeys(self.gives, explain(error))


def checked(answer: Readings, expected: Collection[str]) -> Readings:
    """Return the expected readings, with a reason in place of any that is absent or impossible."""
    readings: Readings = dict.fromkeys(expected, NOT_GIVEN)
    for key, value in answer.items():
        if key not in readings and key.partition("@")[0] not in readings:
            continue
        if isinstance(value, Missing):
            readings[key] = value
        elif isinstance(value, int | float) and 0 <= value <= _ceiling(key):
            readings[key] = round(value) if key.endswith("_bytes") else value
        else:
            readings[key] = Missing(f"the probe gave {value!r:.40}, which cannot be right")
    return readings


@cache
def _ceiling(key: str) -> float:
    name = key.partition("@")[0]
    otherwise = FLAG_CEILING if name in LEVELS else COUNTER_CEILING
    return next((most for end, most in CEILINGS.items() if name.endswith(end)), otherwise)


def explain(error: Exception) -> Missing:
    if isinstance(error, WhybenchError):
        return Missing(error.cause)
    if isinstance(error, Unavailable):
        return Missing(str(error))
    return Missing(f"the probe failed ({type(error).__name__}: {error})")


def number(readings: Readings, name: str) -> float | None:
    reading = readings.get(name)
    return None if isinstance(reading, Missing) else reading


def is_counter(name: str) -> bool:
    return name.partition("@")[0] in COUNTERS


def split(readings: Readings) -> tuple[Readings, Readings]:
    """Return the levels, and the counters."""
    levels: Readings = {}
    counters: Readings = {}
    for name, reading in readings.items():
        (counters if is_counter(name) else levels)[name] = reading
    return levels, counters


def keep_highest(peaks: Readings, levels: Readings) -> None:
    """Fold levels into their peaks. A peak stays missing only if every reading of it was."""
    for name, new in levels.items():
        old = peaks.get(name)
        if old is None or isinstance(old, Missing) or (not isinstance(new, Missing) and new > old):
            peaks[name] = new


def differences(start: Readings, end: Readings) -> Readings:
    """Return by how much each counter grew."""
    grown: Readings = {}
    for name, after in end.items():
        before = start.get(name)
        if isinstance(after, Missing):
            grown[name] = after
        elif before is None or isinstance(before, Missing):
            grown[name] = before or Missing("it was not read at the start")
        elif after < before:
            grown[name] = Missing("its counter went back")
        else:
            grown[name] = round(after - before, 6) if after > before else 0
    return grown


# The readings behind each rate. A host that has any of them has the rate.
BEHIND = {
    "background_cpu_cores": ("cpu_busy_s",),
    "memory_stall_share": ("memory_stall_s",),
    "swap_bytes_per_s": ("swap_in_bytes", "swap_out_bytes"),
    "throttled": (
        "thermal_pressure",
        "gpu_thermal_throttle",
        "gpu_thermal_throttle_s",
        "cpu_throttle_events",
    ),
}


class Meter:
    """A reading of power is a mean over the moments before it, and stands for the whole gap."""

    def __init__(self) -> None:
        self._joules = 0.0
        self._read_at: float | None = None

    def add(self, watts: Reading) -> Reading:
        if isinstance(watts, Missing):
            return watts
        now = time.monotonic()
        if self._read_at is not None:
            self._joules += watts * (now - self._read_at)
        self._read_at = now
        return self._joules
