"""The limits that a container or a service puts on us, in either version of cgroups."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from whybench.host.linux.proc import KeptFile, number_after, text_of
from whybench.host.readings import Pids, Readings, Source, Unavailable


class MemoryLimit(NamedTuple):
    limit_bytes: int
    folder: Path

    def used_bytes(self) -> int:
        """Return the memory used, less the page cache, which is given back on demand."""
        version_2 = (self.folder / "memory.current").exists()
        usage = self.folder / ("memory.current" if version_2 else "memory.usage_in_bytes")
        stat, prefix = (self.folder / "memory.stat").read_bytes(), b"" if version_2 else b"total_"
        lists = (b"\n%bactive_file " % prefix, b"\n%binactive_file " % prefix)
        return max(0, int(usage.read_bytes()) - sum(number_after(key, stat) for key in lists))


def memory_limit(root: Path, host_bytes: int) -> MemoryLimit | None:
    """Return the tightest, if it is below the host's memory."""
    limits = [
        MemoryLimit(int(text), folder)
        for folder in _folders(root, "memory")
        for file in ("memory.max", "memory.high", "memory.limit_in_bytes")
        if (text := text_of(folder / file)).isdecimal() and int(text) < host_bytes
    ]
    return min(limits, default=None)


def cpu_quotas(root: Path) -> Iterator[tuple[float, Path]]:
    """Return the CPU quotas in cores, each with the cgroup that sets it."""
    for folder in _folders(root, "cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(text_of(folder / file) for file in files).split()
        if len(words) == 2 and words[0].isdecimal():  # no limit is "max" or -1
            yield int(words[0]) / int(words[1]), folder


def memory(limit: MemoryLimit | None) -> Source:
    if limit is None:
        raise Unavailable("no cgroup limits our memory")
    name = "cgroup_memory_used_bytes"
    return Source("cgroup memory", (name,), lambda _: {name: limit.used_bytes()}, every_s=0)


def throttling(root: Path) -> Source:
    if not (quotas := list(cpu_quotas(root))):
        raise Unavailable("no cgroup limits our CPU time")
    file = KeptFile(min(quotas)[1] / "cpu.stat")
    key, unit = b"throttled_usec", 1e6
    if key not in file.read():
        key, unit = b"throttled_time", 1e9

    def probe(_: Pids) -> Readings:
        return {"cgroup_throttled_s": number_after(key, file.read()) / unit}

    return Source("cgroup CPU", ("cgroup_throttled_s",), probe)


def _folders(root: Path, controller: str) -> Iterator[Path]:
    """Return our cgroup, and each of its ancestors."""
    for line in text_of(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = PurePosixPath(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))
