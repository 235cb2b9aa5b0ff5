"""Whether the host's readings respond to a model at work. A stuck sensor still gives numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from whybench.host.doctor import SelfCheck
from whybench.records.round import Host
from whybench.units import format_bytes

Sample = Mapping[str, Any]
MIN_RISE_C = 1.0
MIN_RISE_W = 1.0
MIN_SHARE_OF_WEIGHTS = 0.5  # a token's embedding is not read until the token is used
MIN_CORES = 0.01


@dataclass(frozen=True)
class Response:
    """Samples from before an engine started, and from while it worked without a pause."""

    host: Host
    unavailable: Mapping[str, str]  # the reason for each reading that the host lacks
    weights_bytes: int
    idle: Sequence[Sample]
    loaded: Sequence[Sample]

    def checks(self) -> Iterator[SelfCheck]:
        part = "cpu" if self.host.accelerator == "cpu" else "gpu"
        yield self._check("CPU time", "engine_cpu_s", self._cpu_time)
        if self.host.accelerator != "metal":  # whose GPU has no memory of its own
            yield self._check("GPU memory", "gpu_memory_bytes", self._gpu_memory)
        yield self._check("temperature", f"{part}_temperature_c", self._temperature)
        # Some cards tell their power, and have no counter of energy.
        power, energy = f"{part}_power_w", f"{part}_energy_j"
        only_power = energy in self.unavailable and power not in self.unavailable
        yield self._check("power", power if only_power else energy, self._power)

    def _check(
        self, name: str, reading: str, judge: Callable[[list[float], list[float]], tuple[bool, str]]
    ) -> SelfCheck:
        if reading in self.unavailable:
            return SelfCheck(name=name, result="not-measured", detail=self.unavailable[reading])
        if name == "GPU memory" and self.host.accelerator == "cpu":
            return SelfCheck(name=name, result="not-measured", detail="no engine uses this GPU")
        if not (loaded := _series(self.loaded, reading)):
            why = self.loaded[-1]["missing"].get(reading) if self.loaded else "nothing was sampled"
            return SelfCheck(name=name, result="failed", detail=f"{reading} has no value: {why}")
        passed, detail = judge(_series(self.idle, reading), loaded)
        return SelfCheck(name=name, result="passed" if passed else "failed", detail=detail)

    def _cpu_time(self, _: list[float], loaded: list[float]) -> tuple[bool, str]:
        """Catch a counter that stands still, or whose unit is far too large."""
        cores = fmean(loaded)
        # Twice for hyperthreads, and twice again for efficiency cores and rounding.
        return MIN_CORES <= cores <= 4 * self.host.cores, f"the engine kept {cores:.2f} cores busy"

    def _gpu_memory(self, idle: list[float], loaded: list[float]) -> tuple[bool, str]:
        rise = max(loaded) - min(idle or loaded)
        detail = f"rose by {format_bytes(max(0, rise))}, for weights of "
        enough = rise >= MIN_SHARE_OF_WEIGHTS * self.weights_bytes
        return enough, detail + format_bytes(self.weights_bytes)

    def _temperature(self, idle: list[float], loaded: list[float]) -> tuple[bool, str]:
        # An idle Apple GPU has no temperature, so the first under load counts as a start too.
        start, top = min([*idle, loaded[0]]), max(loaded)
        return top - start >= MIN_RISE_C, f"went from {start:.1f} to {top:.1f} °C under load"

    def _power(self, idle: list[float], loaded: list[float]) -> tuple[bool, str]:
        if not idle:
            return False, "had no value before the load"
        start, working = min(idle), fmean(loaded)
        return working - start >= MIN_RISE_W, f"went from {start:.1f} to {working:.1f} W under load"


def _series(samples: Sequence[Sample], reading: str) -> list[float]:
    """Return a reading's values. Those of a counter are given per second."""
    is_counter = reading.endswith(("_j", "_s"))
    known = [each for each in samples if each.get(reading) is not None]
    return [each[reading] / (each["interval_s"] if is_counter else 1) for each in known]
