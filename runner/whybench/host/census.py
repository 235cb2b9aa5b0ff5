"""Who else is running, and which of them use the most."""

import os
import sys
import time
from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

import psutil

from whybench.host.kernel import PAGE_BYTES, TICKS_PER_S
from whybench.host.load import SHORTEST_WINDOW_S
from whybench.host.mac_tools import run
from whybench.host.readings import Pids

# psutil may not read other users' processes on a Mac, and ps may.
PS = ("ps", "-Ao", "pid=,ppid=,time=,rss=,comm=")
PS_EVERY_S = 10
PAUSE_A_PROCESS_S = 0.004  # some hundred times what it takes to read one
MAX_NAMES = 5
MIN_CORES = 0.05
MIN_BYTES = 250 * 10**6


class Process(NamedTuple):
    name: str
    parent: int
    cpu_s: float
    rss_bytes: int


class Census(NamedTuple):
    taken_at: float
    processes: dict[int, Process]  # by id
    left_out: frozenset[int] = frozenset()


def take_census(ours: Pids = ()) -> Census | None:
    """Of all but the runner and `ours`. None if processes cannot be listed."""
    try:
        found = parse_ps(run(PS)) if sys.platform == "darwin" else _from_proc()
    except Exception:  # as for any probe, it costs the readings and not the round
        return None
    for pid in (left_out := frozenset({os.getpid(), *ours})):
        found.pop(pid, None)
    return Census(time.monotonic(), found, left_out)


def census_pause_s() -> float:
    """How long to leave between two, so that they cost little on a host of any size."""
    if sys.platform == "darwin":
        return PS_EVERY_S
    return max(SHORTEST_WINDOW_S, len(psutil.pids()) * PAUSE_A_PROCESS_S)


class ProcessTally:
    """What each program used from one census on. Processes of one name count as one."""

    def __init__(self, first: Census | None) -> None:
        self._last = first
        self._seconds = 0.0
        self._cpu_s: dict[str, float] = {}
        self._peak_bytes: Counter[str] = Counter()

    def add(self, census: Census | None) -> None:
        if census is None or (self._last and census.taken_at <= self._last.taken_at):
            return
        last, self._last = self._last, census
        if last is None:
            return
        self._seconds += census.taken_at - last.taken_at
        resident: Counter[str] = Counter()
        for pid, process in census.processes.items():
            # One that is new brings all its time, unless it was the engine until now.
            before = process if pid in last.left_out else last.processes.get(pid)
            if (used_s := process.cpu_s - (before.cpu_s if before else 0)) > 0:
                self._cpu_s[process.name] = self._cpu_s.get(process.name, 0) + used_s
            if process.rss_bytes:
                resident[process.name] += process.rss_bytes
        self._peak_bytes |= resident

    def top_cpu_cores(self) -> dict[str, float] | None:
        if not self._seconds:
            return None
        top = sorted(self._cpu_s.items(), key=lambda each: -each[1])[:MAX_NAMES]
        cores = {name: round(cpu_s / self._seconds, 2) for name, cpu_s in top}
        return {name: each for name, each in cores.items() if each >= MIN_CORES}

    def top_memory_bytes(self) -> dict[str, int] | None:
        if not self._seconds:
            return None
        top = self._peak_bytes.most_common(MAX_NAMES)
        return {name: size for name, size in top if size >= MIN_BYTES}


def parse_ps(text: str) -> dict[int, Process]:
    processes = {}
    for line in text.splitlines():
        pid, parent, clock, kibibytes, command = (*line.split(maxsplit=4), "")[:5]
        parts = reversed(clock.split(":"))
        cpu_s = sum(float(part) * 60**place for place, part in enumerate(parts))
        name = PurePath(command.strip()).name
        processes[int(pid)] = Process(name, int(parent), cpu_s, int(kibibytes) * 1024)
    return processes


def _from_proc() -> dict[int, Process]:
    processes = {}
    for pid in psutil.pids():
        try:  # bare system calls: psutil takes five times as long
            file = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
            try:
                head, _, tail = os.read(file, 1024).rpartition(b")")
            finally:
                os.close(file)
        except OSError:
            continue
        if len(fields := tail.split(maxsplit=22)) > 22:
            processes[pid] = Process(
                head.partition(b"(")[2].decode(errors="replace"),
                int(fields[1]),
                (int(fields[11]) + int(fields[12])) / TICKS_PER_S,
                int(fields[21]) * PAGE_BYTES,
            )
    return processes
