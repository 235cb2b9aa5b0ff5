"""What would spoil a round on this host, and what to do about it. Nothing here acts."""

import contextlib
import shlex
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import psutil

from whybench.errors import WhybenchError
from whybench.files.saving import nearest_existing
from whybench.host.linux import cgroup, sysfs
from whybench.host.macos import tools
from whybench.host.nvidia import find_gpus
from whybench.host.processes import Census, ProcessTally, find_rivals, take_census
from whybench.host.readings import Readings, Source, Unavailable, explain
from whybench.host.sleep import is_wsl
from whybench.host.waiting import ask_once
from whybench.records.round import Host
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
    kind: Literal[
        "battery",
        "low-power",
        "busy",
        "engine",
        "leftover",
        "memory",
        "disk",
        "gpu",
        "wsl",
        "sandbox",
        "unchecked",
    ]
    what: str
    remedy: str


def check_host(*, model_bytes: int | None, folders: Sequence[Path]) -> list[Concern]:
    """List what would spoil a round. A check that fails or hangs is listed too."""
    return [
        *_run_check("the power supply", _power),
        *_run_check("whether the model fits in memory", lambda: _memory(model_bytes)),
        *_run_check("the free disk space", lambda: _disks(folders)),
        *_run_check("the cache", _unfinished_builds),
        *_run_check("whether this is WSL", _wsl),
        *_run_check("the other programs", _programs),
    ]


def check_gpu(host: Host) -> list[Concern]:
    """Name a GPU that cannot be used. It needs no model, so it can come before any download."""
    if not host.gpu_fault:
        return []
    left = "on the other cards" if host.gpus else "on the CPU"
    concern = Concern(
        kind="gpu",
        what=f"Engines will run {left}, because {host.gpu_fault}.",
        remedy="Check it with nvidia-smi. After an upgrade of the driver, reboot. "
        "To use the CPU, set CUDA_VISIBLE_DEVICES=-1.",
    )
    return [concern]


def _run_check(subject: str, check: Callable[[], Iterable[Concern]]) -> list[Concern]:
    try:
        return ask_once(lambda: list(check()))
    except Exception as error:  # it costs this check and not the round
        what = f"Could not check {subject}: {explain(error).reason}."
        return [Concern(kind="unchecked", what=what, remedy="A round goes on without that check.")]


def _wsl() -> Iterator[Concern]:
    if is_wsl():
        yield Concern(
            kind="wsl",
            what="Under WSL, Windows may sleep during a round, or move a model that nearly fills "
            "the GPU to slower memory. whybench can see neither.",
            remedy="Turn off sleep in Windows, and leave some of the GPU's memory free.",
        )


def _programs() -> Iterator[Concern]:
    first = take_census()
    time.sleep(WINDOW_S)
    if not (first and (second := take_census())):
        raise Unavailable("they could not be listed")
    yield from _busy(first, second)
    yield from _engines(second)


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
    needed, (free, where) = model_bytes * OVERHEAD, _free_memory()
    if needed > free:
        yield Concern(
            kind="memory",
            what=f"The model needs at least {format_bytes(needed)}, "
            f"and {format_bytes(free)} of {where} is free.",
            remedy="Close other programs, or choose a smaller quant.",
        )


def _free_memory() -> tuple[int, str]:
    if sys.platform == "darwin":  # where the GPU has no memory of its own
        return tools.available_bytes(tools.run(tools.VM_STAT)), "memory"
    with contextlib.suppress(Unavailable):
        if (gpus := find_gpus(ROOT)) and (on_gpus := gpus.free_bytes()):
            return on_gpus, "GPU memory"
    memory = psutil.virtual_memory()
    with contextlib.suppress(OSError, ValueError):
        if limit := cgroup.memory_limit(ROOT, memory.total):
            room = max(0, limit.limit_bytes - limit.used_bytes())
            return min((memory.available, "memory"), (room, "memory under this cgroup's limit"))
    return memory.available, "memory"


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
                    remedy=f"Delete them: whybench cache prune {shlex.quote(folder.name)}",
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
