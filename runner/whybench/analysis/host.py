"""Whether the state of the host moved decode speed. See docs/methods/order-effects.md."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from whybench.analysis.core.speed_probes import propose_probes
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.stats.regression import (
    Floats,
    centre,
    codes,
    jackknifed_slope,
    means_by,
    slope,
)
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import Arm, Round, Trial
from whybench.units import count, format_duration, listed

TOPICS = {"thermal": "heat", "memory": "memory pressure", "load": "load", "power": "power"}
SHORTEST_S = 0.2  # the kernel's counters cannot resolve a shorter trial
TEMPERATURE = "the temperature"
LOAD = "other programs' load"
SPEED_MARGIN = 0.05
MIN_SLOWING = 0.04
SHARE_MARGIN = 0.25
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
class _SensorVerdict:
    """What one sensor says."""

    verdict: Verdict
    words: str  # a sentence, without its capital and its full stop
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def rank(self) -> tuple[int, bool]:
        return GRAVEST_FIRST.index(self.verdict), not self.evidence.get("notable")


def host_findings(record: Round, arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    """Say whether the host's state moved the speed of one arm's trials against each other."""
    cores = host.cores if (host := record.host_of(arm)) else 0
    # A shared trial's speed follows how many others ran beside it.
    trials = [trial.but(decode_tokens_per_s=None) if trial.shared else trial for trial in trials]
    findings = [*_by_topic(lambda sensor: _within(sensor, trials, cores)), _sleep(trials)]
    return [f.but(arm=arm.name, next=_intervention(record, arm, f)) for f in findings]


def host_between(a: Sequence[Trial], b: Sequence[Trial]) -> list[Finding]:
    """Say whether the host's state explains a change of decode speed from A to B."""
    sleep = _sleep(a, b)
    if sleep.verdict == "found":  # but the trials that it touched have no timing
        sleep = sleep.but(verdict="ruled-out")
    return [*_by_topic(lambda sensor: _between(sensor, a, b)), sleep]


def _by_topic(judge: Callable[[Sensor], _SensorVerdict | None]) -> list[Finding]:
    findings = []
    for topic, noun in TOPICS.items():
        own = [(s.name, read) for s in SENSORS if s.topic == topic and (read := judge(s))]
        if not own:
            findings.append(_finding(topic, "not-measured", f"{noun} was not measured."))
            continue
        name, worst = min(own, key=lambda each: each[1].rank)
        summary = f"{worst.words}."
        sensors = {name: read.verdict for name, read in own}
        evidence: Evidence = {"sensor": name, **worst.evidence, "sensors": sensors}
        if (topic, worst.verdict) == ("thermal", "ruled-out") and TEMPERATURE not in sensors:
            summary += " No temperature was read."
        if worst.verdict == "confounded":
            evidence["notable"] = True
        findings.append(_finding(topic, worst.verdict, summary).but(evidence=evidence))
    return findings


def topic_name(finding: Finding) -> str:
    """Name a host finding's topic. Heat that is ruled out comes with the sensors that did so."""
    noun, sensors = TOPICS.get(finding.subject, finding.subject), finding.evidence.get("sensors")
    if (finding.subject, finding.verdict) != ("thermal", "ruled-out") or not sensors:
        return noun
    if TEMPERATURE in sensors:
        return f"{noun} (by {listed(list(sensors))})"
    return f"{noun} (only by {listed(list(sensors))}: no temperature was read)"


def _finding(subject: str, verdict: Verdict, summary: str) -> Finding:
    summary = summary[0].upper() + summary[1:]
    return Finding.of("host", subject, verdict, summary)


def _sleep(*sides: Sequence[Trial]) -> Finding:
    trials = [trial for side in sides for trial in side]
    if naps := [t.telemetry.slept_s or 0 for t in trials if _slept(t)]:
        summary = f"the host slept for {format_duration(sum(naps))} in "
        summary += f"{count(len(naps), 'trial')}. Their timings are left out."
        evidence = {"trials": len(naps), "slept_s": sum(naps)}
        return _finding("sleep", "found", summary).but(evidence=evidence)
    if all(_covers([t for t in side if t.telemetry.slept_s is not None], side) for side in sides):
        return _finding("sleep", "ruled-out", "the host stayed awake.")
    return _finding("sleep", "not-measured", "sleep was not measured.")


def _slept(trial: Trial) -> bool:
    return bool(trial.telemetry.slept_s) or "slept" in trial.flags


def _covers(read: Sequence[object], trials: Sequence[Trial]) -> bool:
    return len(read) > MIN_COVERAGE * len(trials)


def _read(sensor: Sensor, trials: Sequence[Trial]) -> list[tuple[Trial, float]]:
    read = [(trial, value) for trial in trials if (value := sensor.read(trial)) is not None]
    return read if _covers(read, trials) else []


def _log_speeds(trials: Sequence[Trial]) -> Floats:
    return np.log([trial.decode_tokens_per_s or math.nan for trial in trials])


def _within(sensor: Sensor, trials: Sequence[Trial], cores: int) -> _SensorVerdict | None:
    if not (read := _read(sensor, trials)):
        return None
    low, high = min(z for _, z in read), max(z for _, z in read)
    if high - low < sensor.step:
        words = f"{sensor.name} stayed at {sensor.spelling.format(high)}"
        if sensor.name == TEMPERATURE or low < 2 * sensor.step:
            return _SensorVerdict("ruled-out", words, {"high": high})
        if sensor.name == LOAD and high <= cores:
            words = f"other programs used {high:.1f} of {count(cores, 'core')}"
        words += " throughout, so all speeds here may be low"
        return _SensorVerdict("ruled-out", words, {"high": high, "notable": True})
    return _against_speed(sensor, read, low, high)


def _against_speed(
    sensor: Sensor, read: Sequence[tuple[Trial, float]], low: float, high: float
) -> _SensorVerdict:
    timed = [trial for trial, _ in read if trial.decode_tokens_per_s]
    z = np.array([value for trial, value in read if trial.decode_tokens_per_s], dtype=float)
    if timed and np.ptp(usual := np.percentile(z, [5, 95])) >= sensor.step:
        low, high = map(float, usual)  # so that one spike does not set the scale
    moved = f"{sensor.name} ranged from {sensor.span(low, high)}"
    evidence: Evidence = {"low": low, "high": high}
    y, x = _log_speeds(timed), z / (high - low)
    tests, passes = [codes(t.test_key for t in timed)], codes(t.pass_number for t in timed)
    alone = jackknifed_slope(y, x, tests, passes)
    if alone is None or math.isinf(alone.stderr):
        words = f"{moved}, but there are too few timings to see its effect"
        return _SensorVerdict("undecided", words, evidence)
    # An engine that slows with use does so while the host warms up.
    served = np.array([0 if t.order == "standalone" else (t.position or 1) - 1 for t in timed])
    apart = jackknifed_slope(y, x, tests, passes, given=served.astype(float))
    best = apart if apart and (_slows(apart) or _is_harmless(apart)) else alone
    evidence |= {"change": math.expm1(best.value), "p": best.p}
    if _is_harmless(best):
        evidence["margin"] = SPEED_MARGIN
        words = f"{moved}, and slowed decoding by less than {SPEED_MARGIN:.0%}"
        return _SensorVerdict("ruled-out", words, evidence)
    if not _slows(best):
        words = f"{moved}, but timings are too noisy to see its effect"
        return _SensorVerdict("undecided", words, evidence)
    fell = f"{moved}, and decode speed was {-math.expm1(best.value):.0%} lower when it was highest"
    if best is not apart:
        words = f"{fell}. It rose during each pass, so the engine may just slow down with use"
        return _SensorVerdict("confounded", words, evidence | {"with": "position"})
    for rival, readings in _rivals(sensor, timed):
        held = jackknifed_slope(y, x, tests, passes, given=readings)
        if held and _is_harmless(held):
            words = f"{moved}, but {rival.name} explains the change in speed"
            return _SensorVerdict("ruled-out", words, evidence)
        if not (held and _slows(held)):
            words = f"{fell}. But {rival.name} rose at the same time, so either could be the cause"
            return _SensorVerdict("confounded", words, evidence | {"with": rival.topic})
    return _SensorVerdict("implicated", fell, evidence)


def _rivals(sensor: Sensor, trials: Sequence[Trial]) -> Iterator[tuple[Sensor, Floats]]:
    """Return sensors of other topics that moved too. A busy host is also a warm one."""
    for rival in SENSORS:
        if rival.topic != sensor.topic and _read(rival, trials):
            readings = np.array([rival.read(trial) for trial in trials], dtype=float)
            readings[np.isnan(readings)] = np.nanmean(readings)
            if np.ptp(readings) >= rival.step:
                yield rival, readings


def _slows(effect: Estimate) -> bool:
    return effect.value < -MIN_SLOWING and effect.p * len(SENSORS) < ALPHA


def _is_harmless(effect: Estimate) -> bool:
    return not _slows(effect) and effect.interval(1 - 2 * ALPHA)[0] > -SPEED_MARGIN


def _intervention(record: Round, arm: Arm, finding: Finding) -> Command | None:
    """Propose a round that holds the reading down. Only that can show it to be the cause."""
    if finding.verdict not in ("implicated", "confounded"):
        return None
    if finding.evidence.get("with") == "position" and not arm.requested.url:
        return propose_probes(record, arm, standalone=True)
    low = finding.evidence["low"]
    limits = {
        TEMPERATURE: ("--max-temperature", math.ceil(low) + 2),
        LOAD: ("--max-load", f"{low + 0.25:.2f}"),
    }
    return record.repeat_command(arm, *limits.get(finding.evidence["sensor"], ()))


def _between(sensor: Sensor, a: Sequence[Trial], b: Sequence[Trial]) -> _SensorVerdict | None:
    sides = [_read(sensor, a), _read(sensor, b)]
    if not all(sides):
        return None
    shared = set.intersection(
        *({t.test_key for t, _ in side if t.decode_tokens_per_s} for side in sides)
    )
    rows = [
        (is_b, trial, value)
        for is_b, side in enumerate(sides)
        for trial, value in side
        if not shared or (trial.test_key in shared and trial.decode_tokens_per_s)
    ]
    passes = codes((is_b, trial.pass_number) for is_b, trial, _ in rows)
    in_b = means_by(passes, np.array([is_b for is_b, _, _ in rows], dtype=float)) > 0
    z = means_by(passes, np.array([value for _, _, value in rows], dtype=float))
    before, after = float(z[~in_b].mean()), float(z[in_b].mean())
    evidence: Evidence = {"a": before, "b": after}
    moved = f"{sensor.name} went from {sensor.span(before, after)}"
    are_apart = z[in_b].min() > z[~in_b].max() or z[in_b].max() < z[~in_b].min()
    is_close = abs(after - before) < sensor.step and (are_apart or not shared)
    if is_close or np.ptp(z) < sensor.step or math.isclose(before, after):
        words = f"{sensor.name} was about {sensor.spelling.format(after)} in both"
        return _SensorVerdict("ruled-out", words, evidence)
    if not shared:
        words = f"{moved}, but there are no timings to compare"
        return _SensorVerdict("undecided", words, evidence)
    if are_apart:
        words = f"{moved}, which could explain a change in speed"
        return _SensorVerdict("confounded", words, evidence)
    trials = [trial for _, trial, _ in rows]
    y = means_by(passes, centre(_log_speeds(trials), [codes(t.test_key for t in trials)]))
    change = float(y[in_b].mean() - y[~in_b].mean())
    # A share of next to nothing would be boundless.
    scale = (after - before) / math.copysign(max(abs(change), SPEED_MARGIN), change)
    fit = slope(y, z, [in_b.astype(np.intp)]) or Estimate(0, math.inf, 1)
    share = Estimate(fit.value * scale, fit.stderr * abs(scale), fit.df)
    evidence |= {"change": math.expm1(change), "share": share.value}
    if share.interval(1 - 2 * ALPHA)[1] < SHARE_MARGIN:
        words = f"{moved}, which explains less than a quarter of the change in speed"
        return _SensorVerdict("ruled-out", words, evidence)
    if share.interval()[0] > 0:
        words = f"{moved}, which would explain {share.value:.0%} of the change in speed"
        return _SensorVerdict("implicated", words, evidence)
    words = f"{moved}, but there are too few passes to see its effect"
    return _SensorVerdict("undecided", words, evidence)
