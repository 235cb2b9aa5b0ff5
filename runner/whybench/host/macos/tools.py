"""What macOS's own programs, and macmon, say of memory, heat, power and the GPU."""

import contextlib
import json
import math
import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from whybench.host.readings import Meter, Missing, Pids, Reading, Readings, Source, Unavailable
from whybench.system.process import Child

Command = tuple[str, ...]
Parser = Callable[[str], Readings]
TOOL_LIMIT_S = 5
VM_STAT = ("vm_stat",)
BATTERY = ("pmset", "-g", "batt")
POWER_MODE = ("pmset", "-g")
IOREG = ("ioreg", "-r", "-d", "1", "-w", "0", "-c", "IOAccelerator")
VM_STAT_LINES = {
    "wired_bytes": "Pages wired down",
    "compressor_bytes": "Pages occupied by compressor",
    "swap_in_bytes": "Swapins",
    "swap_out_bytes": "Swapouts",
    "compressed_bytes": "Compressions",
    "decompressed_bytes": "Decompressions",
}
IOREG_KEYS = {
    "gpu_memory_bytes": "In use system memory",
    "gpu_busy_share": "Device Utilization %",
    "gpu_resets": "recoveryCount",
}
STALE_AFTER_S = 3
FIRST_RESTART_DELAY_S = 1.0
MACMON_GIVES = (
    *("cpu_temperature_c", "cpu_power_w", "cpu_energy_j", "system_power_w"),
    *("gpu_temperature_c", "gpu_power_w", "gpu_energy_j", "gpu_clock_mhz"),
)


def run(command: Command) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TOOL_LIMIT_S, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise Unavailable(f"{command[0]} failed ({type(error).__name__})") from None
    return done.stdout.decode(errors="replace")


def parse_vm_stat(text: str) -> Readings:
    page_bytes = _find(r"page size of (\d+)", text)
    return {
        name: _find(rf"^{line}: +(\d+)", text) * page_bytes for name, line in VM_STAT_LINES.items()
    }


def parse_battery(text: str) -> Readings:
    if not (supply := re.search(r"Now drawing from '(.+)'", text)):
        raise Unavailable("pmset names no power source")
    return {"on_battery": int(supply[1] != "AC Power")}


def parse_power_mode(text: str) -> Readings:
    """Read low-power mode. Macs that also have a high-power mode print `powermode`, 2 for that."""
    if not (mode := re.search(r"^ *(?:low)?powermode +(\d)", text, re.MULTILINE)):
        return {"low_power_mode": Missing("this Mac has no low-power mode", lasting=True)}
    return {"low_power_mode": int(mode[1] == "1")}


def parse_ioreg(text: str) -> Readings:
    found = {name: _find(rf'"{key}"=(\d+)', text) for name, key in IOREG_KEYS.items()}
    return {**found, "gpu_busy_share": found["gpu_busy_share"] / 100}


def tools() -> list[Source]:
    def tool(command: Command, parse: Parser, *gives: str, every_s: float | None = None) -> Source:
        return Source(command[0], gives, lambda _: parse(run(command)), True, every_s)

    return [
        tool(VM_STAT, parse_vm_stat, *VM_STAT_LINES),
        tool(BATTERY, parse_battery, "on_battery", every_s=10),
        tool(POWER_MODE, parse_power_mode, "low_power_mode", every_s=30),
        tool(IOREG, parse_ioreg, *IOREG_KEYS, every_s=10),
    ]


def _find(pattern: str, text: str) -> int:
    if not (found := re.search(pattern, text, re.MULTILINE)):
        raise Unavailable(f"the output has nothing like {pattern}")
    return int(found[1])


class Macmon:
    def __init__(self, program: str | Path) -> None:
        self._command = [program, "pipe", "-i", "1000"]
        self._child: Child | None = None
        self._restart_delay_s = FIRST_RESTART_DELAY_S
        self._restart_at = 0.0
        self._sample: dict[str, Any] = {}
        self._sampled_at = 0.0
        self._meters = {"cpu": Meter(), "gpu": Meter()}
        self._lock = threading.Lock()  # a probe must not restart it while it is being stopped

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="whybench-macmon-")
        self._log = Path(self._folder.name, "output.jsonl")
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stop()
            self._folder.cleanup()

    def source(self) -> Source:
        return Source("macmon", MACMON_GIVES, self._probe, may_hang=True, resolution_s=2)

    def _probe(self, _: Pids) -> Readings:
        with self._lock:
            self._take_output()
            status = self._keep_running()
        if time.time() - self._sampled_at > STALE_AFTER_S:
            if status is not None:
                raise Unavailable(f"macmon ended with status {status}")
            raise Unavailable(f"macmon has printed no sample in the last {STALE_AFTER_S} s")
        readings = parse_sample(self._sample)
        for part, meter in self._meters.items():
            readings[f"{part}_energy_j"] = meter.add(readings[f"{part}_power_w"])
        return readings

    def _take_output(self) -> None:
        written_at = self._log.stat().st_mtime
        output = self._log.read_bytes()
        if not output.endswith(b"\n"):
            return
        os.truncate(self._log, 0)  # or it would grow all night
        for line in output.splitlines():
            with contextlib.suppress(ValueError):  # its complaints are in the same file
                if isinstance(sample := json.loads(line), dict):
                    self._sample, self._sampled_at = sample, written_at

    def _keep_running(self) -> int | None:
        """A sensor error ends macmon, so restart it, ever less often. Returns how it ended."""
        status = self._child.exit_status() if self._child else None
        if status is not None and time.monotonic() >= self._restart_at:
            self._stop()
            self._start()
        return status

    def _start(self) -> None:
        self._child = Child(self._command, self._log)
        self._restart_at = time.monotonic() + self._restart_delay_s
        self._restart_delay_s *= 2

    def _stop(self) -> None:
        if self._child:
            self._child.__exit__()
        self._child = None


def parse_sample(sample: dict[str, Any]) -> Readings:
    """Read a macmon sample. Every key is optional, since they differ between versions."""

    def reading(value: float | None, *, may_be_zero: bool = False) -> Reading:
        # A sensor that is not there reads 0.0 up to macmon 0.8, and null after.
        if value is None or not math.isfinite(value) or not (value or may_be_zero):
            return Missing("macmon has no such reading on this Mac")
        return round(value, 2)

    temperatures, system_w = sample.get("temp") or {}, sample.get("sys_power")
    clock_mhz, _ = sample.get("gpu_usage") or (None, None)
    return {
        "cpu_temperature_c": reading(temperatures.get("cpu_temp_avg")),
        "gpu_temperature_c": reading(temperatures.get("gpu_temp_avg")),
        "cpu_power_w": reading(sample.get("cpu_power")),  # macOS 27 froze it at 0
        "gpu_power_w": reading(sample.get("gpu_power"), may_be_zero=True),
        # Where the sensor fails, macmon repeats the chip's power.
        "system_power_w": reading(None if system_w == sample.get("all_power") else system_w),
        "gpu_clock_mhz": reading(sample.get("gpu_freq_mhz", clock_mhz), may_be_zero=True),
    }
