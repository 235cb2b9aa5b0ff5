"""The engine's process and its descendants, measured as one."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Protocol

from whybench.host.readings import Readings, Unavailable

START_TIME_RESOLUTION_S = 0.01


class Usage(NamedTuple):
    """One process, now."""

    age_s: float
    cpu_s: float  # with that of the children it has waited for
    memory: dict[str, int]  # by the name of the reading; empty for a zombie
    high_water: dict[str, int]  # for those of them whose peak the kernel tracks


class ProcessTable(Protocol):
    def children(self, pid: int, *, thorough: bool) -> Iterable[int]:
        """List a process's children. Unless `thorough`, those slow to find may be left out."""

    def usage(self, pid: int) -> Usage | None:
        """Read a process's usage. None if it is gone, or is hidden from us."""

    def reset_high_water(self, pid: int) -> bool:
        """Say whether the kernel agreed."""


class TreeUsage(NamedTuple):
    cpu_s: float
    now: Readings
    peaks: Readings  # since `forget_peaks`


class ProcessTree:
    def __init__(self, pid: int, table: ProcessTable) -> None:
        self.pids = frozenset({pid})
        self._table = table
        self._since = time.monotonic()
        self._measured: set[int] = set()
        self._old_high_water: dict[int, dict[str, int]] = {}
        self._cpu_before_found_s = 0.0

    def grow(self, *, thorough: bool) -> None:
        """Take in new descendants. A member stays one even if its parent ends."""
        found, unsearched = set(self.pids), list(self.pids)
        while unsearched:
            new = set(self._table.children(unsearched.pop(), thorough=thorough)) - found
            found |= new
            unsearched += new
        self.pids = frozenset(found)

    def forget_peaks(self) -> None:
        self._since = time.monotonic()
        self._old_high_water = {
            pid: usage.high_water
            for pid in self.pids
            if not self._table.reset_high_water(pid) and (usage := self._table.usage(pid))
        }
        self._measured |= self.pids

    def measure(self) -> TreeUsage:
        members = {pid: usage for pid in self.pids if (usage := self._table.usage(pid))}
        self.pids = frozenset(members)
        if not any(usage.memory for usage in members.values()):
            raise Unavailable("the engine's process has ended, or is hidden from this user")
        now: Counter[str] = Counter()
        peaks: Counter[str] = Counter()
        for pid, usage in members.items():
            if pid not in self._measured:
                self._discount_past(pid, usage)
            now.update(usage.memory)
            peaks.update(self._peaks(pid, usage))
        self._measured = set(members)
        cpu_s = sum(usage.cpu_s for usage in members.values()) - self._cpu_before_found_s
        return TreeUsage(cpu_s, dict(now), dict(peaks))

    def _discount_past(self, pid: int, usage: Usage) -> None:
        """Leave out what a process that was found late did before this trial."""
        if usage.age_s > time.monotonic() - self._since + START_TIME_RESOLUTION_S:
            self._old_high_water[pid] = usage.high_water
            self._cpu_before_found_s += usage.cpu_s

    def _peaks(self, pid: int, usage: Usage) -> dict[str, int]:
        """Return the peaks. A high-water mark that could not be reset counts once it has risen."""
        old = self._old_high_water.get(pid, {})
        return usage.memory | {
            name: max(mark, usage.memory[name])
            for name, mark in usage.high_water.items()
            if mark > old.get(name, 0)
        }
