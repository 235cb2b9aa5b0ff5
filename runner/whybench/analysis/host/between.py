"""Whether one sensor's readings explain a change of decode speed from A to B."""

import math
from collections.abc import Sequence

import numpy as np

from whybench.analysis.host.sensors import (
    SPEED_MARGIN,
    Sensor,
    SensorVerdict,
    log_speeds,
    readings_of,
)
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.stats.regression import (
    centre,
    codes,
    means_by,
    slope,
)
from whybench.records.finding import Evidence
from whybench.records.round import Trial

SHARE_MARGIN = 0.25


def judge_between(sensor: Sensor, a: Sequence[Trial], b: Sequence[Trial]) -> SensorVerdict | None:
    sides = [readings_of(sensor, a), readings_of(sensor, b)]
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
        return SensorVerdict("ruled-out", words, evidence)
    if not shared:
        words = f"{moved}, but there are no timings to compare"
        return SensorVerdict("undecided", words, evidence)
    if are_apart:
        words = f"{moved}, which could explain a change in speed"
        return SensorVerdict("confounded", words, evidence)
    trials = [trial for _, trial, _ in rows]
    y = means_by(passes, centre(log_speeds(trials), [codes(t.test_key for t in trials)]))
    change = float(y[in_b].mean() - y[~in_b].mean())
    # A share of next to nothing would be boundless.
    scale = (after - before) / math.copysign(max(abs(change), SPEED_MARGIN), change)
    fit = slope(y, z, [in_b.astype(np.intp)]) or Estimate(0, math.inf, 1)
    share = Estimate(fit.value * scale, fit.stderr * abs(scale), fit.df)
    evidence |= {"change": math.expm1(change), "share": share.value}
    if share.interval(1 - 2 * ALPHA)[1] < SHARE_MARGIN:
        words = f"{moved}, which explains less than a quarter of the change in speed"
        return SensorVerdict("ruled-out", words, evidence)
    if share.interval()[0] > 0:
        words = f"{moved}, which would explain {share.value:.0%} of the change in speed"
        return SensorVerdict("implicated", words, evidence)
    words = f"{moved}, but there are too few passes to see its effect"
    return SensorVerdict("undecided", words, evidence)
