"""A Mac's temperatures, power and GPU clock, from a long-lived `macmon pipe`."""

import contextlib
import json
import math
import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, Self

from whybench.children.child import Child
from whybench.host.energy import Meter
from whybench.host.readings import Missing, Pids, Reading, Readings, Source, Unavailable

STALE_AFTER_S = 3
FIRST_RESTART_DELAY_S = 1.0
GIVES = (
    *("cpu_temperature_c", "cpu_power_w", "cpu_energy_j", "system_power_w"),
    *("gpu_temperature_c", "gpu_power_w", "gpu_energy_j", "gpu_clock_mhz"),
)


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
        return Source("macmon", GIVES, self._probe, may_hang=True, resolution_s=2)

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
    """Every key is optional, since they differ between macmon's versions."""

    def reading(value: float | None, *, may_be_zero: bool = False) -> Reading:
        # A sensor that is not there reads 0.0 up to macmon 0.8, and null after.
        if value is None or not math.isfinite(value) or not (value or may_be_zero):
            return Missing("macmon has no such reading on this Mac")
        return round(value, 2)

    temperatures = sample.get("temp") or {}
    clock_mhz, _ = sample.get("gpu_usage") or (None, None)
    return {
        "cpu_temperature_c": reading(temperatures.get("cpu_temp_avg")),
        "gpu_temperature_c": reading(temperatures.get("gpu_temp_avg")),
        "cpu_power_w": reading(sample.get("cpu_power")),  # macOS 27 froze it at 0
        "gpu_power_w": reading(sample.get("gpu_power"), may_be_zero=True),
        # Where the sensor fails, macmon repeats the chip's power.
        "system_power_w": reading(
            None if sample.get("sys_power") == sample.get("all_power") else sample.get("sys_power")
        ),
        "gpu_clock_mhz": reading(sample.get("gpu_freq_mhz", clock_mhz), may_be_zero=True),
    }
