"""From readings to what is stored: a trial's telemetry, and a line of the series."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import JsonValue

from whybench.host.processes import SHORTEST_WINDOW_S, ProcessTally
from whybench.host.readings import BEHIND, Missing, Reading, Readings, differences, number
from whybench.host.sources import Sources
from whybench.records.telemetry import Telemetry

MIN_SLEEP_S = 0.5  # less may be the thread's losing its turn between two clocks
NEW_ENGINE = Missing("the engine changed during this time")
TOO_SHORT = Missing("too short a time to tell")
SLEEP_UNSEEN = Missing("this host's clocks do not show its sleep")
Sourced = tuple[Reading, str | None]
ENERGY = {"cpu_energy_j": "CPU", "ram_energy_j": "memory", "gpu_energy_j": "GPU"}


class Moment(NamedTuple):
    clock_s: float
    runner_cpu_s: float
    engine: object  # whose `engine_cpu_s` this has
    levels: Readings
    counters: Readings


class Period(NamedTuple):
    seconds: float
    runner_cpu_s: float
    slept_s: Reading
    grown: Readings

    @classmethod
    def between(cls, start: Moment, end: Moment) -> "Period":
        before = start.counters
        if start is end:  # one reading stands for both ends of a very short trial
            before = dict.fromkeys(before, TOO_SHORT)
        grown = differences(before, end.counters)
        if start.engine is not end.engine:
            grown["engine_cpu_s"] = NEW_ENGINE
        grown.pop("slept_s", None)
        seconds, runner_cpu_s = end.clock_s - start.clock_s, end.runner_cpu_s - start.runner_cpu_s
        return cls(seconds, runner_cpu_s, _slept_s(start, end), grown)

    def background_cpu_cores(self) -> Reading:
        """Return the mean number of cores kept busy by anything but the engine and the runner."""
        if isinstance(engine_s := self.grown["engine_cpu_s"], Missing):
            return engine_s
        return self.others_cpu_cores()

    def others_cpu_cores(self) -> Reading:
        """Return the background load, in which an engine that is not known counts too."""
        busy_s = self.grown.get("cpu_busy_s", Missing("this host does not count CPU time"))
        if isinstance(busy_s, Missing):
            return busy_s
        if self.seconds < SHORTEST_WINDOW_S:
            return TOO_SHORT
        engine_s = number(self.grown, "engine_cpu_s") or 0
        return round(max(0.0, busy_s - self.runner_cpu_s - engine_s) / self.seconds, 2)

    def rates(self, levels: Readings) -> Readings:
        """Return the rates of memory and heat, as far as this host has them."""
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


def _slept_s(start: Moment, end: Moment) -> Reading:
    before, after = (each.counters.get("slept_s", SLEEP_UNSEEN) for each in (start, end))
    if isinstance(before, Missing) or isinstance(after, Missing):
        return after if isinstance(after, Missing) else before
    return round(after - before, 1) if after - before >= MIN_SLEEP_S else 0


def _sum(readings: list[Reading]) -> float:
    return sum(each for each in readings if not isinstance(each, Missing))


def _first_missing(readings: list[Reading]) -> Missing | None:
    return next((each for each in readings if isinstance(each, Missing)), None)


@dataclass
class Observed:
    """A trial that is under way."""

    start: Moment
    rates: Readings  # as it began
    peaks: Readings
    others: ProcessTally


class Summariser:
    def __init__(self, sources: Sources, absent: dict[str, str]) -> None:
        self._reasons = sources.reasons
        self._absent = absent
        self._giving = {name: source for source in sources.found for name in source.gives}

    def telemetry(
        self, trial: Observed, end: Moment, tokens: int | None, allocator_peak_bytes: int | None
    ) -> Telemetry:
        span, peaks = Period.between(trial.start, end), trial.peaks
        memory, memory_source = self._memory(peaks)
        temperature, temperature_source = self.temperature(peaks)
        energy, energy_source = self._energy(span, peaks)
        flat: Readings = {
            "peak_rss_bytes": peaks["rss_bytes"],
            "peak_memory_bytes": memory,
            "temperature_c": temperature,
            "slept_s": span.slept_s,
            "background_cpu_cores": span.background_cpu_cores(),
            **energy,
        }
        if (joules := number(energy, "energy_j")) is not None:
            unknown = Missing("no tokens were counted")
            flat["joules_per_token"] = round(joules / tokens, 6) if tokens else unknown
        missing: dict[str, str] = {}
        gpus: dict[str, Any] = {}
        if (top_cpu_cores := trial.others.top_cpu_cores()) is None:
            missing["top_cpu_cores"] = missing["top_memory_bytes"] = (
                "the list of processes was not read during this trial"
            )
        return Telemetry.model_validate(
            {
                "before": _values(trial.start.levels | trial.rates, missing, {}),
                "peak": _values(peaks, missing, gpus),
                "after": _values(end.levels, missing, {}),
                "counters": _values(span.grown, missing, gpus),
                **_values(flat, missing, {}),
                "peak_memory_source": memory_source,
                "temperature_source": temperature_source,
                "energy_source": energy_source,
                "system_memory_used_bytes": number(peaks, "system_memory_used_bytes"),
                "allocator_peak_bytes": allocator_peak_bytes,
                "gpus": gpus,
                "top_cpu_cores": top_cpu_cores,
                "top_memory_bytes": trial.others.top_memory_bytes(),
                "missing": missing,
            }
        )

    def temperature(self, levels: Readings) -> Sourced:
        """Return the GPU's where there is one, unless the model is known not to run there."""
        parts = {"gpu_temperature_c": "GPU", "cpu_temperature_c": "CPU"}
        if levels.get("gpu_process_memory_bytes") == 0:
            del parts["gpu_temperature_c"]
        reasons = []
        for name, part in parts.items():
            if isinstance(reading := levels.get(name), Missing):
                reasons.append(reading.reason)
            elif reading is not None:
                source = self._giving[name].name
                return reading, f"{source} {part}" if source == "SMC" else source
        lacking = (self._reasons | self._absent).get("cpu_temperature_c", "no sensor was found")
        return Missing("; ".join(dict.fromkeys(reasons)) or lacking), None

    def _memory(self, peaks: Readings) -> Sourced:
        if isinstance(rss := peaks["rss_bytes"], Missing):
            return rss, None
        # On a Mac, RSS can miss Metal buffers and footprint misses mapped weights. They overlap.
        if (footprint := number(peaks, "footprint_bytes")) is not None:
            return max((rss, "RSS"), (footprint, "footprint"))
        if (own := number(peaks, "gpu_process_memory_bytes")) is not None:
            source = self._giving["gpu_process_memory_bytes"].name
            return rss + own, f"RSS + {source} process memory" if own else "RSS"
        match peaks.get("gpu_memory_bytes"):
            case None:
                return rss, "RSS"
            case Missing(reason):
                return rss, f"RSS without GPU memory: {reason}"
            case whole:
                source = self._giving["gpu_memory_bytes"].name
                return rss + whole, f"RSS + {source} whole-device memory"

    def _energy(self, span: Period, peaks: Readings) -> tuple[Readings, str | None]:
        """Return the energy of the parts that were measured, which the source names."""
        if not (parts := {name: span.grown[name] for name in ENERGY if name in span.grown}):
            return {}, None
        if peaks.get("gpu_process_memory_bytes") == 0:  # what the GPU used is other programs'
            parts.pop("gpu_energy_j", None)
            if not parts:
                return {"energy_j": Missing("the engine does not use the GPU")}, None
        known = {name: each for name, each in parts.items() if not isinstance(each, Missing)}
        # Without the GPU's share, the figure would pass for a frugal trial.
        if (main := list(parts)[-1]) not in known:
            return {"energy_j": parts[main]}, None
        if any(span.seconds < self._giving[name].resolution_s for name in known):
            return {"energy_j": TOO_SHORT}, None
        source = " + ".join(f"{self._giving[name].name} {ENERGY[name]}" for name in known)
        return {"energy_j": round(sum(known.values()), 3)}, source


def as_sample(readings: Readings, span: Period, others: ProcessTally) -> dict[str, JsonValue]:
    missing: dict[str, Any] = {}
    gpus: dict[str, Any] = {}
    sample: dict[str, Any] = {"time": round(time.time(), 3), "interval_s": round(span.seconds, 3)}
    sample |= _values(readings | span.grown | {"slept_s": span.slept_s}, missing, gpus)
    extras = {
        "gpus": gpus or None,
        "top_cpu_cores": others.top_cpu_cores(),
        "top_memory_bytes": others.top_memory_bytes(),
    }
    sample |= {key: each for key, each in extras.items() if each is not None}
    return {**sample, "missing": missing}


def _values(readings: Readings, missing: dict[str, str], gpus: dict[str, Any]) -> dict[str, Any]:
    """Keep numbers and nulls. The nulls' reasons go to `missing`, and each GPU's own to `gpus`."""
    values: dict[str, float | None] = {}
    for key, reading in readings.items():
        name, _, gpu = key.partition("@")
        into = gpus.setdefault(gpu, {}) if gpu else values
        if isinstance(reading, Missing):
            into[name], missing[name] = None, reading.reason
        else:
            into[name] = reading
    return values
