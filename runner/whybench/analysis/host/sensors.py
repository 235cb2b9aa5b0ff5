"""The readings of the host that may move decode speed, and what one of them can say."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from whybench.analysis.stats.regression import (
    Floats,
)
from whybench.records.finding import Evidence, Verdict
from whybench.records.round import Trial

SHORTEST_S = 0.2  # the kernel's counters cannot resolve a shorter trial
TEMPERATURE = "the temperature"
LOAD = "other programs' load"
SPEED_MARGIN = 0.05
MIN_SLOWING = 0.04
MIN_COVERAGE = 0.5  # of the trials that a sensor must have read
GRAVEST_FIRST = ("implicated", "confounded", "undecided", "ruled-out")


@dataclass(frozen=True)
class Sensor:
    topic: str
    name: str
    read: Callable[[Trial], float | None]
    step: float  # readings closer than this count as the same
    spelling: str

    def span(self, first: float, second: float) -> str:
        return f"{self.spelling.format(first)} to {self.spelling.format(second)}"


def _before(name: str) -> Callable[[Trial], float | None]:
    """Read before the request, so that it cannot be the request's own doing."""
    return lambda trial: trial.telemetry.before.get(name)


def _temperature(trial: Trial) -> float | None:
    before = trial.telemetry.before
    known = [before.get("gpu_temperature_c"), before.get("cpu_temperature_c")]
    return max((each for each in known if each is not None), default=trial.telemetry.temperature_c)


def _background(trial: Trial) -> float | None:
    during = trial.telemetry.background_cpu_cores
    return trial.telemetry.before.get("background_cpu_cores") if during is None else during


def _stolen(trial: Trial) -> float | None:
    stolen, seconds = trial.telemetry.counters.get("steal_s"), trial.total_s or 0
    # No steal says nothing of other programs, so it counts only beside a reading of them.
    if stolen is None or seconds < SHORTEST_S or _background(trial) is None:
        return None
    return stolen / seconds


def _flag(topic: str, name: str, reading: str) -> Sensor:
    return Sensor(topic, name, _before(reading), 0.05, "{:.0%}")


SENSORS = (
    Sensor("thermal", TEMPERATURE, _temperature, 2, "{:.0f} °C"),
    Sensor("thermal", "thermal pressure", _before("thermal_pressure"), 0.05, "{:.1f}"),
    _flag("thermal", "throttling", "throttled"),
    Sensor("memory", "memory pressure", _before("memory_pressure"), 0.05, "{:.1f}"),
    Sensor("memory", "time stalled on memory", _before("memory_stall_share"), 0.02, "{:.0%}"),
    Sensor("memory", "swapping", _before("swap_bytes_per_s"), 1e6, "{:,.0f} B/s"),
    Sensor("load", LOAD, _background, 0.25, "{:.1f} cores"),
    Sensor("load", "time lost to the hypervisor", _stolen, 0.25, "{:.1f} cores"),
    _flag("power", "running on battery", "on_battery"),
    _flag("power", "low-power mode", "low_power_mode"),
    _flag("power", "the GPU's power cap", "gpu_power_cap"),
    _flag("power", "the GPU's hardware slowdown", "gpu_hardware_slowdown"),
)


@dataclass(frozen=True)
class SensorVerdict:
    """What one sensor says."""

    verdict: Verdict
    words: str  # a sentence, without its capital and its full stop
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def rank(self) -> tuple[int, bool]:
        return GRAVEST_FIRST.index(self.verdict), not self.evidence.get("notable")


def covers(read: Sequence[object], trials: Sequence[Trial]) -> bool:
    return len(read) > MIN_COVERAGE * len(trials)


def readings_of(sensor: Sensor, trials: Sequence[Trial]) -> list[tuple[Trial, float]]:
    read = [(trial, value) for trial in trials if (value := sensor.read(trial)) is not None]
    return read if covers(read, trials) else []


def log_speeds(trials: Sequence[Trial]) -> Floats:
    return np.log([trial.decode_tokens_per_s or math.nan for trial in trials])
