"""The measures that the order of tests may move: score, speed and memory."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean, median

from whybench.analysis.host.sensors import MIN_SLOWING, SPEED_MARGIN
from whybench.analysis.order.study import OrderedTrial, Study
from whybench.units import format_bytes

SCORE_MARGIN = 0.2
# An allocator keeps what a longer prompt once needed, so some creep is no effect of the order.
MEMORY_MARGIN = 0.05
MIN_MEMORY_MARGIN_BYTES = 8e6


@dataclass(frozen=True)
class OrderMeasure:
    subject: str
    noun: str
    values: list[tuple[OrderedTrial, float]]
    margin: float
    least: float  # a smaller change is not reported as found, however certain
    amount: Callable[[float], str]
    in_units: Callable[[float], float]  # for the evidence: points, a share, or bytes

    def change(self, value: float) -> str:
        return f"{self.amount(value)} {'higher' if value > 0 else 'lower'}"


def score(study: Study) -> OrderMeasure:
    weight = fmean([test.points for test in study.tests if test.counts] or [1]) or 1
    values = [
        (run, run.trial.score * study.tests[run.test].points / weight)
        for run in study.runs
        if run.trial.score is not None and study.tests[run.test].counts
    ]
    return OrderMeasure(
        "score",
        "the score",
        values,
        margin=SCORE_MARGIN,
        least=0,
        amount=lambda value: f"{abs(100 * value):.0f} points",
        in_units=lambda value: 100 * value,
    )


def speed(study: Study) -> OrderMeasure:
    values = [
        (run, math.log(rate)) for run in study.runs if (rate := run.trial.decode_tokens_per_s)
    ]
    return OrderMeasure(
        "speed",
        "decode speed",
        values,
        margin=SPEED_MARGIN,
        least=MIN_SLOWING,
        amount=lambda value: f"{abs(math.expm1(value)):.0%}",
        in_units=math.expm1,
    )


def memory(study: Study) -> OrderMeasure:
    """Return peak memory as a measure. Only the usual source counts, as sources differ."""
    read = [run for run in study.runs if run.trial.telemetry.peak_memory_bytes]
    sources = Counter(run.trial.telemetry.peak_memory_source for run in read)
    usual = max(sources, key=sources.__getitem__, default=None)
    values = [
        (run, float(run.trial.telemetry.peak_memory_bytes or 0))
        for run in read
        if run.trial.telemetry.peak_memory_source == usual
    ]
    level = median([value for _, value in values] or [0])
    margin = max(MEMORY_MARGIN * level, MIN_MEMORY_MARGIN_BYTES)
    return OrderMeasure(
        "memory",
        "memory use",
        values,
        margin=margin,
        least=margin * MIN_SLOWING / SPEED_MARGIN,
        amount=lambda value: format_bytes(abs(value)),
        in_units=round,
    )
