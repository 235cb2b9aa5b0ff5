"""Whether one sensor's readings moved decode speed among the trials of one arm."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from whybench.analysis.host.sensors import (
    LOAD,
    MIN_SLOWING,
    SENSORS,
    SPEED_MARGIN,
    TEMPERATURE,
    Sensor,
    SensorVerdict,
    log_speeds,
    readings_of,
)
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.stats.regression import (
    Floats,
    codes,
    jackknifed_slope,
)
from whybench.records.finding import Evidence
from whybench.records.round import Trial
from whybench.units import count


def judge_within(sensor: Sensor, trials: Sequence[Trial], cores: int) -> SensorVerdict | None:
    if not (read := readings_of(sensor, trials)):
        return None
    low, high = min(z for _, z in read), max(z for _, z in read)
    if is_steady := high - low < sensor.step:
        stayed = f"{sensor.name} stayed at {sensor.spelling.format(high)}"
        said = SensorVerdict("ruled-out", stayed, {"high": high})
    else:
        said = _against_speed(sensor, read, low, high)
    is_always_high = sensor.name != TEMPERATURE and low >= 2 * sensor.step
    if not is_always_high or said.verdict not in ("ruled-out", "undecided"):
        return said
    # What slows every trial cannot show in a comparison of them.
    words = said.words if is_steady else f"{sensor.name} was {sensor.span(low, high)}"
    if sensor.name == LOAD and high <= cores:
        used = f"{high:.1f}" if is_steady else f"{low:.1f} to {high:.1f}"
        words = f"other programs used {used} of {count(cores, 'core')}"
    words += " throughout, so all speeds here may be low"
    return SensorVerdict(said.verdict, words, said.evidence | {"notable": True})


def _against_speed(
    sensor: Sensor, read: Sequence[tuple[Trial, float]], low: float, high: float
) -> SensorVerdict:
    timed = [trial for trial, _ in read if trial.decode_tokens_per_s]
    z = np.array([value for trial, value in read if trial.decode_tokens_per_s], dtype=float)
    if timed and np.ptp(usual := np.percentile(z, [5, 95])) >= sensor.step:
        low, high = map(float, usual)  # so that one spike does not set the scale
    moved = f"{sensor.name} ranged from {sensor.span(low, high)}"
    evidence: Evidence = {"low": low, "high": high}
    y, x = log_speeds(timed), z / (high - low)
    tests, passes = [codes(t.test_key for t in timed)], codes(t.pass_number for t in timed)
    alone = jackknifed_slope(y, x, tests, passes)
    if alone is None or math.isinf(alone.stderr):
        words = f"{moved}, but there are too few timings to see its effect"
        return SensorVerdict("undecided", words, evidence)
    # An engine that slows with use does so while the host warms up.
    served = np.array([0 if t.order == "standalone" else (t.position or 1) - 1 for t in timed])
    apart = jackknifed_slope(y, x, tests, passes, given=served.astype(float))
    best = apart if apart and (_slows(apart) or _is_harmless(apart)) else alone
    evidence |= {"change": math.expm1(best.value), "p": best.p}
    if _is_harmless(best):
        evidence["margin"] = SPEED_MARGIN
        words = f"{moved}, and slowed decoding by less than {SPEED_MARGIN:.0%}"
        return SensorVerdict("ruled-out", words, evidence)
    if not _slows(best):
        words = f"{moved}, but timings are too noisy to see its effect"
        return SensorVerdict("undecided", words, evidence)
    fell = f"{moved}, and decode speed was {-math.expm1(best.value):.0%} lower when it was highest"
    if best is not apart:
        words = f"{fell}. It rose during each pass, so the engine may just slow down with use"
        return SensorVerdict("confounded", words, evidence | {"with": "position"})
    for rival, readings in _rivals(sensor, timed):
        held = jackknifed_slope(y, x, tests, passes, given=readings)
        if held and _is_harmless(held):
            words = f"{moved}, but {rival.name} explains the change in speed"
            return SensorVerdict("ruled-out", words, evidence)
        if not (held and _slows(held)):
            words = f"{fell}. But {rival.name} rose at the same time, so either could be the cause"
            return SensorVerdict("confounded", words, evidence | {"with": rival.topic})
    return SensorVerdict("implicated", fell, evidence)


def _rivals(sensor: Sensor, trials: Sequence[Trial]) -> Iterator[tuple[Sensor, Floats]]:
    """Return sensors of other topics that moved too. A busy host is also a warm one."""
    for rival in SENSORS:
        if rival.topic != sensor.topic and readings_of(rival, trials):
            readings = np.array([rival.read(trial) for trial in trials], dtype=float)
            readings[np.isnan(readings)] = np.nanmean(readings)
            if np.ptp(readings) >= rival.step:
                yield rival, readings


def _slows(effect: Estimate) -> bool:
    return effect.value < -MIN_SLOWING and effect.p * len(SENSORS) < ALPHA


def _is_harmless(effect: Estimate) -> bool:
    return not _slows(effect) and effect.interval(1 - 2 * ALPHA)[0] > -SPEED_MARGIN
