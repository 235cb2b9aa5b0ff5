"""The other programs on the host: their load, the largest of them, and any inference engines."""

import contextlib
import os
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import NamedTuple

import psutil

from whybench.errors import BadInput
from whybench.host.linux.proc import PAGE_BYTES, TICKS_PER_S, read_once
from whybench.host.macos.tools import run
from whybench.host.readings import Pids, Readings, Source
from whybench.system.installs.cache import cache_folder
from whybench.system.process import GUARDIAN
from whybench.system.process_table import PSUTIL_ERRORS

# psutil may not read other users' processes on a Mac, and ps may.
PS = ("ps", "-Ao", "pid=,ppid=,time=,rss=,comm=")
PS_EVERY_S = 10
PAUSE_A_PROCESS_S = 0.004  # some hundred times what it takes to read one
MAX_NAMES = 5
MIN_CORES = 0.05
MIN_BYTES = 250 * 10**6
# A program's name, a script's, or that of a module after `-m`.
ENGINE = re.compile(
    r"llama-(server|cli|bench)|llamafile|ollama|LM Studio|koboldcpp.*|local-ai"
    r"|(vllm|sglang|mlx_lm|mlx_vlm|llama_cpp)(\..+)?"
)
WORKERS = str(GUARDIAN.parents[1] / "engines" / "workers") + "/"
FIRST_WORDS = 4  # later ones are its arguments
# The kernel counts in 10 ms ticks. Over this long, a stray tick is worth 0.05 cores.
SHORTEST_WINDOW_S = 0.2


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
    """List all processes but the runner and `ours`. None if they cannot be listed."""
    try:
        found = parse_ps(run(PS)) if sys.platform == "darwin" else _from_proc()
        for pid in (left_out := frozenset({os.getpid(), *ours})):
            found.pop(pid, None)
    except Exception:  # as for any probe, it costs the readings and not the round
        return None
    return Census(time.monotonic(), found, left_out)


def census_pause_s(census: Census | None) -> float:
    """Return how long to leave between two, so that they cost little on a host of any size."""
    if sys.platform == "darwin" or census is None:
        return PS_EVERY_S
    return max(SHORTEST_WINDOW_S, len(census.processes) * PAUSE_A_PROCESS_S)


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
        try:  # psutil takes five times as long
            head, _, tail = read_once(f"/proc/{pid}/stat").rpartition(b")")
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


class Rival(NamedTuple):
    pid: int
    name: str
    rss_bytes: int
    left_over: bool  # we installed it, and no whybench guards it


def find_rivals(census: Census) -> Iterator[Rival]:
    for pid, process in census.processes.items():
        is_python = process.name.lower().startswith("python")
        if not process.rss_bytes or not (is_python or ENGINE.fullmatch(process.name)):
            continue
        words = _command(pid)[:FIRST_WORDS]
        name = _engine_run_by(words) if is_python else process.name
        if name and not _is_guardian(words):
            left_over = _is_ours(words) and not _is_guarded(pid)
            yield Rival(pid, name, process.rss_bytes, left_over)


def _engine_run_by(python: list[str]) -> str | None:
    script = next((word for word in python[1:] if not word.startswith("-")), "")
    name = PurePath(script).name
    return name if ENGINE.fullmatch(name) or script.startswith(WORKERS) else None


def _is_guardian(words: list[str]) -> bool:
    # Another whybench on this host may be a release that kept its guardian in children/.
    return any(word.endswith(("/system/guardian.py", "/children/guardian.py")) for word in words)


def _is_guarded(pid: int) -> bool:
    with contextlib.suppress(*PSUTIL_ERRORS):
        ancestors = psutil.Process(pid).parents()
        return any(_is_guardian(_command(each.pid)[:FIRST_WORDS]) for each in ancestors)
    return True  # it has just ended


def _is_ours(words: list[str]) -> bool:
    places = [WORKERS]
    with contextlib.suppress(BadInput):  # with no cache, nothing is installed in it
        places.append(f"{cache_folder('environments')}/")
    return any(word.startswith(tuple(places)) for word in words[:2])


def _command(pid: int) -> list[str]:
    with contextlib.suppress(*PSUTIL_ERRORS):
        return psutil.Process(pid).cmdline()
    return []


def portable_load() -> Source:
    """Read the load of a host without /proc."""

    def probe(_: Pids) -> Readings:
        # macOS may answer for the whole machine from a cache that is a second old.
        cores = psutil.cpu_times(percpu=True)
        return {"cpu_busy_s": sum(core.user + core.nice + core.system for core in cores)}

    return Source("psutil", ("cpu_busy_s",), probe)
