"""What would spoil a round on this host, and what to do about it. Nothing here acts."""

import contextlib
import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import psutil

from whybench.errors import WhybenchError
from whybench.files.saving import nearest_existing
from whybench.host.gpu import find_gpus
from whybench.host.linux import cgroup, sysfs
from whybench.host.macos import tools
from whybench.host.processes import Census, ProcessTally, find_rivals, take_census
from whybench.host.readings import Readings, Source, Unavailable
from whybench.records.settings import Record
from whybench.system.installs.cache import cache_folder
from whybench.units import format_bytes, listed

ROOT = Path("/")
WINDOW_S = 0.15
BUSY_CORES = 0.5
MIN_DISK_BYTES = 10**9
ABANDONED_AFTER_S = 24 * 3600
IDLE_ENGINE_BYTES = 100 * 10**6  # a server that is this small has no model loaded
OVERHEAD = 1.1  # an engine needs at least this much for each byte of weights


class Concern(Record):
    kind: Literal["battery", "low-power", "busy", "engine", "leftover", "memory", "disk"]
    what: str
    remedy: str


def check_host(*, model_bytes: int | None, folders: Sequence[Path]) -> list[Concern]:
    """List what would spoil a round."""
    first = take_census()
    concerns = [*_power(), *_memory(model_bytes), *_disks(folders), *_unfinished_builds()]
    if first:
        time.sleep(max(0, first.taken_at + WINDOW_S - time.monotonic()))
        if second := take_census():
            concerns += [*_busy(first, second), *_engines(second)]
    return concerns


def _power() -> Iterator[Concern]:
    state: Readings = {}
    for source in _power_sources():
        state |= source.read()
    if state.get("on_battery") == 1:
        yield Concern(
            kind="battery",
            what="This host is on battery, where it runs slower and may not last the round.",
            remedy="Plug it in.",
        )
    if state.get("low_power_mode") == 1:
        how = (
            "in System Settings" if sys.platform == "darwin" else "(powerprofilesctl set balanced)"
        )
        yield Concern(
            kind="low-power",
            what="Low-power mode is on, which lowers the clocks.",
            remedy=f"Turn it off {how}.",
        )


def _power_sources() -> Iterator[Source]:
    if sys.platform == "darwin":
        yield from (source for source in tools.tools() if source.name == "pmset")
        return
    for find in (sysfs.battery, sysfs.power_profile):
        with contextlib.suppress(Unavailable):
            yield find(ROOT)


def _memory(model_bytes: int | None) -> Iterator[Concern]:
    if not model_bytes:
        return
    needed, memory = model_bytes * OVERHEAD, psutil.virtual_memory()
    free, where = memory.available, "memory"
    with contextlib.suppress(OSError, ValueError):
        if limit := cgroup.memory_limit(ROOT, memory.total):
            room = max(0, limit.limit_bytes - limit.used_bytes())
            free, where = min((free, where), (room, "memory under this cgroup's limit"))
    with contextlib.suppress(WhybenchError):
        # A Mac's GPU has no memory of its own.
        if sys.platform != "darwin" and (gpus := find_gpus()) and (on_gpus := gpus.free_bytes()):
            free, where = on_gpus, "GPU memory"
    if needed > free:
        yield Concern(
            kind="memory",
            what=f"The model needs at least {format_bytes(needed)}, "
            f"and {format_bytes(free)} of {where} is free.",
            remedy="Close other programs, or choose a smaller quant.",
        )


def _disks(folders: Sequence[Path]) -> Iterator[Concern]:
    seen = set()
    for folder in map(Path.absolute, folders):
        with contextlib.suppress(OSError):
            existing = nearest_existing(folder)
            disk, free = existing.stat().st_dev, shutil.disk_usage(existing).free
            if disk not in seen and free < MIN_DISK_BYTES:
                yield Concern(
                    kind="disk",
                    what=f"Only {format_bytes(free)} is free on the disk of {folder}.",
                    remedy="Free some space, or use another disk: --results for rounds, "
                    "WHYBENCH_CACHE for engines and built models.",
                )
            seen.add(disk)


def _unfinished_builds() -> Iterator[Concern]:
    with contextlib.suppress(OSError, WhybenchError):
        for folder in cache_folder("models").glob("unfinished-*"):
            if time.time() - folder.stat().st_mtime > ABANDONED_AFTER_S:
                yield Concern(
                    kind="leftover",
                    what="A model's build was cut short, and its files take up disk space.",
                    remedy=f"Delete them: rm -r {shlex.quote(str(folder))}",
                )


def _busy(first: Census, second: Census) -> Iterator[Concern]:
    tally = ProcessTally(first)
    tally.add(second)
    top = tally.top_cpu_cores() or {}
    if sum(top.values()) >= BUSY_CORES:
        yield Concern(
            kind="busy",
            what="Other programs are using the CPU: "
            f"{listed([f'{name} ({cores:.1f} cores)' for name, cores in top.items()])}.",
            remedy="Close them or let them finish, or speeds will be lower and noisier.",
        )


def _engines(census: Census) -> Iterator[Concern]:
    for rival in find_rivals(census):
        who = f"{rival.name} (process {rival.pid}, {format_bytes(rival.rss_bytes)})"
        if rival.left_over:
            yield Concern(
                kind="leftover",
                what=f"{who} is an engine that whybench installed, and no round is using it.",
                remedy=f"Unless you started it yourself, end it: kill {rival.pid}",
            )
        elif rival.rss_bytes >= IDLE_ENGINE_BYTES:
            yield Concern(
                kind="engine",
                what=f"Another engine is running: {who}.",
                remedy="Stop it or unload its model, unless it is the one that you will measure.",
            )
