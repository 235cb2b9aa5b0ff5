"""What `whybench doctor` finds, and the raw readings that a user can send us.

Only what is known to be impersonal is let through, since new versions of a tool print new things.
"""

import contextlib
import queue
import re
import sys
from pathlib import Path
from typing import Any, Literal

from pydantic import JsonValue

from whybench.host.checks import Concern
from whybench.host.linux.proc import text_of
from whybench.host.macos import sensors, tools
from whybench.host.monitor import Monitor
from whybench.host.readings import Unavailable
from whybench.host.sources import Coverage
from whybench.records.round import Host
from whybench.records.settings import Record

SAMPLES = 3  # a Mac's energy counters may take over two seconds to move
SAMPLE_LIMIT_S = 10
NEED_AN_ENGINE = (
    "rss_bytes",
    "footprint_bytes",
    "gpu_process_memory_bytes",
    "engine_cpu_s",
    "background_cpu_cores",
)
REMOVED = "removed"
LINUX_FILES = (
    "proc/meminfo",
    "proc/vmstat",
    "proc/stat",
    "proc/pressure/*",
    "sys/class/hwmon/hwmon*/name",
    "sys/class/hwmon/hwmon*/temp*_input",
    "sys/class/thermal/thermal_zone*/type",
    "sys/class/thermal/thermal_zone*/temp",
    "sys/class/powercap/intel-rapl:*/name",
    "sys/class/powercap/intel-rapl:*/*energy*_uj",
    "sys/class/drm/card*/device/gpu_busy_percent",
    "sys/class/drm/card*/device/mem_info_*_used",
    "sys/class/drm/card*/device/hwmon/hwmon*/*1_input",
    "sys/class/drm/card*/device/hwmon/hwmon*/power1_average",
    "sys/devices/system/cpu/cpu*/thermal_throttle/package_throttle_count",
    "sys/firmware/acpi/platform_profile",
)
# A wireless device's battery or sensor may be named by its address.
ADDRESS = re.compile(r"([0-9a-f]{2}[:_-]){5}[0-9a-f]{2}", re.IGNORECASE)
SYSCTLS = ("kern.memorystatus_vm_pressure_level", "vm.swapusage", "iogpu.wired_limit_mb")
# For each command, what is kept of its output.
MAC_COMMANDS: dict[tuple[str, ...], str] = {
    tools.VM_STAT: r"^.*\d[.)]$|^Mach Virtual.*",
    tools.BATTERY: r"Now drawing from '\w+ Power'|\d+%; [\w ]+;",
    tools.POWER_MODE: r"^ [A-Za-z ]+ \d+\b",
    tools.IOREG: r'"(?:PerformanceStatistics|model|gpu-core-count)" = .*',
    ("notifyutil", "-g", "com.apple.system.thermalpressurelevel"): r".+",
    **{("sysctl", name): r".+" for name in SYSCTLS},
}
NVIDIA_SMI = ("nvidia-smi", "-q")
NVIDIA_KEYS = ("Product Name", "Driver Version", "CUDA Version", "Attached GPUs", "Process ID")
NVIDIA_VALUE = re.compile(r"-?[\d.]+ (MiB|MHz|C|W|%|us)|P\d+|(Not )?Active|(En|Dis)abled|N/A")


class SelfCheck(Record):
    name: str
    result: Literal["passed", "failed", "not-measured", "skipped"]
    detail: str
    data: dict[str, Any] = {}  # what it was judged on, for whoever reads a capture


class Checkup(Record):
    host: Host
    model_bytes: int | None
    concerns: list[Concern]
    measured: dict[str, str]  # each reading's source
    unavailable: dict[str, str]  # each reading's reason
    keeps_awake_with: str | None
    capture: Path | None
    self_test: list[SelfCheck] | None = None

    @property
    def failed(self) -> list[SelfCheck]:
        return [check for check in self.self_test or () if check.result == "failed"]


def try_probes() -> tuple[Coverage, dict[str, JsonValue]]:
    """Return what works, and the numbers it gave. A source that starts may still give nothing."""
    samples: queue.SimpleQueue[dict[str, JsonValue]] = queue.SimpleQueue()
    sample: dict[str, JsonValue] = {}
    failed: dict[str, str] = {}
    with Monitor(samples.put) as monitor, contextlib.suppress(queue.Empty):
        for _ in range(SAMPLES):
            sample = samples.get(timeout=SAMPLE_LIMIT_S)
            missing = sample["missing"]
            assert isinstance(missing, dict)
            failed = {name: str(missing[name]) for name in missing if name not in NEED_AN_ENGINE}
            if not failed:
                break
    numbers = {name: each for name, each in sample.items() if not isinstance(each, dict)}
    return monitor.coverage(failed), dict(numbers)


def capture_probes(root: Path = Path("/")) -> dict[str, dict[str, str]]:
    """Return files by their path under /, and commands' output by the command."""
    commands = {}
    if sys.platform == "darwin":
        for command, kept in MAC_COMMANDS.items():
            commands[" ".join(command)] = "\n".join(re.findall(kept, _output(command), re.M))
        commands |= sensors.raw_values()
    else:
        commands[" ".join(NVIDIA_SMI)] = _impersonal_nvidia_smi(_output(NVIDIA_SMI))
    return {
        "files": _files(root),
        "commands": {command: output for command, output in commands.items() if output},
    }


def _files(root: Path) -> dict[str, str]:
    found = [file for pattern in LINUX_FILES for file in sorted(root.glob(pattern))]
    files = {str(file.relative_to(root)): text_of(file) for file in found}
    for number, supply in enumerate(sorted(root.glob("sys/class/power_supply/*"))):
        for name in ("type", "scope", "status"):
            files[f"sys/class/power_supply/supply{number}/{name}"] = text_of(supply / name)
    return {name: ADDRESS.sub(REMOVED, text) + "\n" for name, text in files.items() if text}


def _impersonal_nvidia_smi(text: str) -> str:
    lines = []
    for line in text.splitlines():
        key, colon, value = line.partition(" : ")
        if colon and not (key.strip() in NVIDIA_KEYS or NVIDIA_VALUE.fullmatch(value.strip())):
            value = REMOVED
        lines.append(key + colon + value)
    return "\n".join(lines)


def _output(command: tuple[str, ...]) -> str:
    with contextlib.suppress(Unavailable):
        return tools.run(command)
    return ""
