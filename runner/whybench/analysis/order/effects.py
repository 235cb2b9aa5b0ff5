"""Fits the effects of a test's position, and of the test before it, on one measure."""

import math
from dataclasses import dataclass, replace

import numpy as np

from whybench.analysis.order.measures import OrderMeasure
from whybench.analysis.order.study import (
    ALONE,
    MIN_ORDERS,
    Study,
)
from whybench.analysis.stats.estimates import Estimate
from whybench.analysis.stats.regression import (
    Floats,
    after_each,
    carry_over_statistic,
    centre,
    codes,
    jackknifed_slope,
    permutation_p,
    slope,
)

HOPELESS_P = 0.2  # without any correction. The redraws can only raise it.


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    p: float
    reach: float  # the largest change that is still likely, with 90% confidence
    after: int | None = None


class EffectTable:
    """A measure in the passes that share an engine, or else in the standalone ones."""

    def __init__(self, study: Study, measure: OrderMeasure, *, standalone: bool = False) -> None:
        rows = [row for row in measure.values if (row[0].sequence == ALONE) == standalone]
        self._runs = [run for run, _ in rows]
        self._size = len(study.tests)
        self._measure = measure
        self._y = np.array([value for _, value in rows])
        self._x = np.array([run.slot - 1 for run in self._runs]) / max(1, self._size - 1)
        self._tests = np.array([run.test for run in self._runs], dtype=np.intp)
        self._passes = codes(run.trial.pass_number for run in self._runs)
        self.passes = len(set(self._passes))
        self.orders = len({run.sequence for run in self._runs})

    def position(self) -> Effect | None:
        """Return the change from first to last."""
        if self._measure.subject == "score":
            estimate = self._plain_slope(self._x)
        else:
            groups = [self._tests, self._passes]
            estimate = jackknifed_slope(self._y, self._x, groups, self._passes)
        return Effect(estimate, estimate.p, estimate.reach()) if estimate else None

    def carry_over(self) -> Effect | None:
        if self.orders < MIN_ORDERS or not (trend := self._plain_slope(self._x)):
            return None
        groups = [self._tests, self._passes]
        left = centre(self._y - trend.value * self._x, groups)
        before = np.array([-1 if r.predecessor is None else r.predecessor for r in self._runs])
        follows = before >= 0
        residuals = np.full((self.passes, self._size), np.nan)
        residuals[self._passes, self._tests] = left
        successors = np.full(residuals.shape, -1)
        successors[self._passes[follows], before[follows]] = self._tests[follows]
        worst = int(carry_over_statistic(residuals, successors).argmax())
        estimate = self._plain_slope((before == worst).astype(float), given=self._x)
        if estimate is None:
            return None
        is_worth_it = estimate.p < HOPELESS_P and abs(estimate.value) >= self._measure.least
        p = permutation_p(residuals, successors) if is_worth_it else 1
        # A test that few others followed is known less well than the worst.
        counts = after_each(residuals, successors)[1]
        doubt = math.sqrt(counts[worst] / counts.min()) if counts.min() else math.inf
        reach = replace(estimate, stderr=max(estimate.stderr, 1e-12) * doubt).reach()
        return Effect(estimate, p, reach, worst)

    def _plain_slope(self, x: Floats, given: Floats | None = None) -> Estimate | None:
        padding = self._measure.subject == "score"
        return slope(self._y, x, [self._tests, self._passes], given=given, padding=padding)
