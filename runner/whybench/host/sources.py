"""Which probes this host has, and why it lacks the others.

A source that is added here is in every sample and trial, and tests/host/test_faults.py tries it.
Name its readings in records/telemetry.py and docs/methods/telemetry.md.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from whybench.host.amd import amd_gpus
from whybench.host.engine_usage import ProcessTable
from whybench.host.linux import cgroup, proc, sysfs
from whybench.host.macos import sensors, tools
from whybench.host.macos.libsystem import LibSystem
from whybench.host.nvidia import find_gpus
from whybench.host.processes import portable_load
from whybench.host.readings import BEHIND, Source, explain
from whybench.host.sleep import sleep_clock
from whybench.host.waiting import ask_once, ask_or
from whybench.records.telemetry import COUNTERS, LEVELS

GPU_READINGS = [name for name in LEVELS | COUNTERS if name.startswith("gpu_")]
ELSEWHERE = "this kind of host has no source for it"
DERIVED = BEHIND | {
    "energy_j": ("cpu_energy_j", "gpu_energy_j"),
    "joules_per_token": ("cpu_energy_j", "gpu_energy_j"),
}


@dataclass
class Sources:
    processes: ProcessTable
    of_engine: tuple[str, ...]  # the readings that `processes` gives
    found: list[Source] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)  # for readings of sources not found
    limits: dict[str, int] = field(default_factory=dict)  # the bytes that a level cannot pass

    def add(self, find: Callable[[], Source], *hoped_for: str) -> None:
        try:
            self.found.append(ask_once(find))
        except Exception as error:  # a probe that cannot start costs only its readings
            self.reasons |= dict.fromkeys(hoped_for, explain(error).reason)


@contextmanager
def open_sources() -> Iterator[Sources]:
    with ExitStack() as stack:
        yield mac_sources(LibSystem(), stack) if sys.platform == "darwin" else linux_sources()


def linux_sources(root: Path = Path("/")) -> Sources:
    total_bytes = ask_or(0, proc.total_bytes)
    sources = Sources(proc.Procfs(), ("rss_bytes", "engine_cpu_s"))
    if total_bytes:
        sources.limits["system_memory_used_bytes"] = total_bytes
    if limit := ask_or(None, lambda: cgroup.memory_limit(root, total_bytes)):
        sources.limits["cgroup_memory_used_bytes"] = limit.limit_bytes
    add = sources.add
    add(sleep_clock, "slept_s")
    add(lambda: proc.memory(root), "system_memory_used_bytes", "swap_used_bytes")
    add(lambda: proc.paging(root), "swap_in_bytes", "swap_out_bytes", "major_faults", "oom_kills")
    add(lambda: proc.cpu_time(root), "cpu_busy_s", "steal_s")
    add(lambda: proc.stalls(root), "cpu_stall_s", "memory_stall_s", "io_stall_s")
    add(lambda: cgroup.memory(limit), "cgroup_memory_used_bytes")
    add(lambda: cgroup.throttling(root), "cgroup_throttled_s")
    add(lambda: sysfs.cpu_temperature(root), "cpu_temperature_c")
    add(lambda: sysfs.cpu_throttling(root), "cpu_throttle_events")
    add(lambda: sysfs.battery(root), "on_battery")
    add(lambda: sysfs.power_profile(root), "low_power_mode")
    add(lambda: sysfs.rapl(root), "cpu_energy_j")
    add(lambda: gpus.source() if (gpus := find_gpus(root)) else amd_gpus(root), *GPU_READINGS)
    return sources


def mac_sources(system: LibSystem, stack: ExitStack) -> Sources:
    total_bytes = system.sysctl_number("hw.memsize")
    found = [portable_load(), system.memory_pressure(), system.swap()]
    found += tools.tools(total_bytes)
    sources = Sources(system, ("rss_bytes", "footprint_bytes", "engine_cpu_s"), found)
    # Other memory can be compressed or swapped, and shows as pressure.
    if total_bytes:
        sources.limits["wired_bytes"] = total_bytes
    sources.add(sleep_clock, "slept_s")
    sources.add(system.thermal_pressure, "thermal_pressure")
    smc, ioreport = (stack.enter_context(sensors.Worker(name)) for name in sensors.INTERFACES)
    version = system.sysctl_text("kern.osproductversion")
    sources.add(lambda: sensors.smc(smc), *sensors.SMC_GIVES)
    sources.add(lambda: sensors.ioreport(ioreport, version), *sensors.IOREPORT_GIVES)
    return sources


class Coverage(NamedTuple):
    measured: dict[str, str]  # each reading's source
    unavailable: dict[str, str]  # each reading's reason


def coverage(sources: Sources, absent: Mapping[str, str]) -> Coverage:
    measured = dict.fromkeys(sources.of_engine, "the process table")
    for source in sources.found:
        measured |= {name: source.name for name in source.gives if name not in absent}
    reasons = {**sources.reasons, **absent}
    unavailable = {
        name: reasons.get(name, ELSEWHERE) for name in LEVELS | COUNTERS if name not in measured
    }
    for name, parts in DERIVED.items():
        if found := [measured[part] for part in parts if part in measured]:
            measured[name] = ", ".join(dict.fromkeys(found))
        else:
            why = dict.fromkeys(reasons[part] for part in parts if part in reasons)
            unavailable[name] = "; ".join(why) or ELSEWHERE
    return Coverage(measured, unavailable)


def missing_readings(found: Coverage, *, has_gpu: bool) -> str | None:
    """Warn of the temperature or energy that a round on this host will lack."""
    cpu, gpu = (found.unavailable.get(f"{part}_temperature_c") for part in ("cpu", "gpu"))
    lacks: dict[str, str | None] = {}
    if cpu and gpu:
        lacks["temperature"] = gpu if has_gpu else cpu
    elif gpu and has_gpu:
        lacks["the GPU's temperature"] = gpu
    effect = " If heat slows this round, whybench cannot tell." if lacks else ""
    cpu, gpu, ram = (found.unavailable.get(f"{part}_energy_j") for part in ("cpu", "gpu", "ram"))
    if gpu and (has_gpu or cpu):
        lacks["energy"] = gpu if has_gpu else cpu
    elif ram not in (None, ELSEWHERE):  # while a model decodes, it draws nearly as much as the GPU
        lacks["the memory's energy"] = ram
    what = " or ".join(f"{name} ({why})" for name, why in lacks.items())
    return f"This host cannot measure {what}.{effect}" if lacks else None
