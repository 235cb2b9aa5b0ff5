"""Linux's counters for the machine and for processes, from /proc."""

import contextlib
import os
import re
import sys
import time
import weakref
from pathlib import Path

import psutil

from whybench.host.engine_usage import Usage
from whybench.host.readings import Missing, Pids, Readings, Source, Unavailable

MAX_BYTES = 16384
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
TICKS_PER_S = os.sysconf("SC_CLK_TCK")
RESET_HIGH_WATER = b"5"  # proc_pid_clear_refs(5); it leaves the pages themselves alone
RSS = re.compile(rb"\nVmRSS:\s*(\d+)")
HIGH_WATER = re.compile(rb"\nVmHWM:\s*(\d+)")


class KeptFile:
    """Opened once, since opening costs more than reading."""

    def __init__(self, path: Path) -> None:
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise Unavailable(f"{path}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._descriptor)

    def read(self) -> bytes:
        return os.pread(self._descriptor, MAX_BYTES, 0)


def read_once(path: str) -> bytes:
    """Read with bare system calls. A Path and a file object would cost more than the read."""
    file = os.open(path, os.O_RDONLY)
    try:
        return os.read(file, MAX_BYTES)
    finally:
        os.close(file)


def number_after(key: bytes, text: bytes) -> int:
    start = text.index(key) + len(key)
    return int(text[start : start + 40].split(maxsplit=1)[0])


def text_of(file: Path) -> str:
    """Return empty if it cannot be read."""
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace").strip()
    return ""


def total_bytes() -> int:
    return psutil.virtual_memory().total


def memory(root: Path) -> Source:
    file = KeptFile(root / "proc/meminfo")

    def probe(_: Pids) -> Readings:
        text = file.read()
        used = number_after(b"MemTotal:", text) - number_after(b"MemAvailable:", text)
        swap = number_after(b"SwapTotal:", text) - number_after(b"SwapFree:", text)
        return {"system_memory_used_bytes": used * 1024, "swap_used_bytes": swap * 1024}

    return Source("/proc/meminfo", ("system_memory_used_bytes", "swap_used_bytes"), probe)


def paging(root: Path) -> Source:
    file = KeptFile(root / "proc/vmstat")
    lines = {
        "swap_in_bytes": (b"\npswpin ", PAGE_BYTES),
        "swap_out_bytes": (b"\npswpout ", PAGE_BYTES),
        "major_faults": (b"\npgmajfault ", 1),
        "oom_kills": (b"\noom_kill ", 1),
    }
    uncounted = Missing("this kernel does not count it", lasting=True)

    def probe(_: Pids) -> Readings:
        text = file.read()
        return {
            name: number_after(key, text) * unit if key in text else uncounted
            for name, (key, unit) in lines.items()
        }

    return Source("/proc/vmstat", tuple(lines), probe)


def cpu_time(root: Path) -> Source:
    file = KeptFile(root / "proc/stat")
    gives = ("cpu_busy_s", "steal_s")

    def probe(_: Pids) -> Readings:
        # Guest time, which comes after these, is already in `user`.
        user, nice, system, _idle, _iowait, irq, softirq, steal = map(
            int, file.read().split(maxsplit=9)[1:9]
        )
        if not (busy := user + nice + system + irq + softirq):
            return dict.fromkeys(gives, Missing("this kernel counts no CPU time", lasting=True))
        return {"cpu_busy_s": busy / TICKS_PER_S, "steal_s": steal / TICKS_PER_S}

    return Source("/proc/stat", gives, probe)


def stalls(root: Path) -> Source:
    """Read the time stalled: `some` is when any task waited, `full` when all did (not for CPU)."""
    lines = {
        f"{resource}_stall_s": (KeptFile(root / "proc/pressure" / resource), line)
        for resource, line in (("cpu", 0), ("memory", 1), ("io", 1))
    }
    for file, _ in lines.values():
        file.read()  # where stalls are switched off, some kernels have the files and refuse this

    def probe(_: Pids) -> Readings:
        return {
            name: int(file.read().splitlines()[line].rpartition(b"=")[2]) / 1e6
            for name, (file, line) in lines.items()
        }

    return Source("/proc/pressure", tuple(lines), probe)


class Procfs:
    def __init__(self, root: Path = Path("/")) -> None:
        self._proc = root / "proc"
        self._lists_children = (self._proc / "thread-self/children").exists()

    def children(self, pid: int, *, thorough: bool) -> list[int]:
        """List a process's children. Each thread has its own, and a server may have hundreds."""
        try:
            if not self._lists_children:
                return [child.pid for child in psutil.Process(pid).children()] if thorough else []
            tasks = self._proc / f"{pid}/task"
            threads = [task.name for task in tasks.iterdir()] if thorough else [str(pid)]
        except (OSError, psutil.Error):
            return []
        found: list[int] = []
        for thread in threads:
            with contextlib.suppress(OSError):
                found += map(int, read_once(f"{tasks}/{thread}/children").split())
        return found

    def usage(self, pid: int) -> Usage | None:
        try:
            status, stat = (read_once(f"{self._proc}/{pid}/{name}") for name in ("status", "stat"))
        except OSError:
            return None
        fields = stat.rpartition(b")")[2].split()  # from the third on: the name may hold anything
        return Usage(
            age_s=_uptime_s() - int(fields[19]) / TICKS_PER_S,
            cpu_s=sum(map(int, fields[11:15])) / TICKS_PER_S,
            memory=_resident(RSS, status),
            high_water=_resident(HIGH_WATER, status),
        )

    def reset_high_water(self, pid: int) -> bool:
        try:
            file = os.open(f"{self._proc}/{pid}/clear_refs", os.O_WRONLY)
            try:
                os.write(file, RESET_HIGH_WATER)
            finally:
                os.close(file)
        except OSError:
            return False
        return True


def _resident(line: re.Pattern[bytes], status: bytes) -> dict[str, int]:
    kibibytes = line.search(status)
    return {"rss_bytes": int(kibibytes[1]) * 1024} if kibibytes else {}


def _uptime_s() -> float:
    """Return the clock that start times are on."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()
