"""What happened between two moments: the counters' growth, and the rates that follow from it."""

from typing import NamedTuple

from whybench.host.load import background_cpu
from whybench.host.readings import Missing, Reading, Readings, differences

MIN_SLEEP_S = 0.5  # less may be the thread's losing its turn between two clocks
NEW_ENGINE = Missing("the engine changed during this time")
# The readings behind each rate. A host that has any of them has the rate.
BEHIND = {
    "background_cpu_cores": ("cpu_busy_s",),
    "memory_stall_share": ("memory_stall_s",),
    "swap_bytes_per_s": ("swap_in_bytes", "swap_out_bytes"),
    "throttled": (
        "thermal_pressure",
        "gpu_thermal_throttle",
        "gpu_thermal_throttle_s",
        "cpu_throttle_events",
    ),
}


class Moment(NamedTuple):
    clock_s: float
    runner_cpu_s: float
    asleep_s: float
    engine: object  # whose `engine_cpu_s` this has
    levels: Readings
    counters: Readings


class Period(NamedTuple):
    seconds: float
    runner_cpu_s: float
    slept_s: float
    grown: Readings

    @classmethod
    def between(cls, start: Moment, end: Moment) -> "Period":
        grown = differences(start.counters, end.counters)
        if start.engine is not end.engine:
            grown["engine_cpu_s"] = NEW_ENGINE
        slept_s = end.asleep_s - start.asleep_s
        return cls(
            end.clock_s - start.clock_s,
            end.runner_cpu_s - start.runner_cpu_s,
            round(slept_s, 1) if slept_s >= MIN_SLEEP_S else 0,
            grown,
        )

    def background_cpu_cores(self) -> Reading:
        return background_cpu(self.grown, self.seconds, self.runner_cpu_s)

    def others_cpu_cores(self) -> Reading:
        """The same, but an engine that is not known counts as background."""
        if isinstance(self.grown["engine_cpu_s"], Missing):
            return self._replace(grown=self.grown | {"engine_cpu_s": 0}).background_cpu_cores()
        return self.background_cpu_cores()

    def rates(self, levels: Readings) -> Readings:
        """Those of memory and heat, as far as this host has them."""
        known = levels | self.grown

        def parts(rate: str) -> list[Reading]:
            return [known[name] for name in BEHIND[rate] if name in known]

        rates: Readings = {}
        for rate in ("memory_stall_share", "swap_bytes_per_s"):
            if found := parts(rate):
                rates[rate] = _first_missing(found) or round(_sum(found) / self.seconds, 3)
        if found := parts("throttled"):
            rates["throttled"] = 1 if _sum(found) else _first_missing(found) or 0
        return rates


def _sum(readings: list[Reading]) -> float:
    return sum(each for each in readings if not isinstance(each, Missing))


def _first_missing(readings: list[Reading]) -> Missing | None:
    return next((each for each in readings if isinstance(each, Missing)), None)
