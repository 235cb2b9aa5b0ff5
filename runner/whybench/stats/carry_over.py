"""Whether what follows one test stands out, judged against schedules that might have been drawn."""

import numpy as np
from numpy.typing import NDArray

from whybench.stats.regression import Codes, Floats

PERMUTATIONS = 999
MIN_REDRAWS = 199
MAX_CELLS = 5_000_000  # over all redraws


def after_each(residuals: Floats, successors: Codes) -> tuple[Floats, NDArray[np.int_]]:
    """For each test, the sum and the number of the residuals that came straight after it.

    Both tables are passes by tests. A residual may be NaN, and a successor -1, for none.
    """
    after = np.where(successors < 0, np.nan, np.take_along_axis(residuals, successors, axis=1))
    return np.nansum(after, axis=0), np.count_nonzero(~np.isnan(after), axis=0)


def carry_over_statistic(residuals: Floats, successors: Codes) -> Floats:
    sums, counts = after_each(residuals, successors)
    return np.abs(sums) / np.sqrt(np.maximum(1, counts))


def permutation_p(residuals: Floats, successors: Codes) -> float:
    """Of the test that stands out most.

    Whole schedules are exchangeable, and cells are not. A redraw relabels the tests and shuffles
    the passes, as the scheduler does.
    """
    draw = np.random.default_rng(0)  # the same round always gives the same finding
    passes, tests = residuals.shape
    redraws = min(PERMUTATIONS, max(MIN_REDRAWS, MAX_CELLS // residuals.size))
    # With some slack, so that rounding cannot break a tie.
    observed = carry_over_statistic(residuals, successors).max() * (1 - 1e-9)
    tables = (
        residuals[draw.permutation(passes)][:, draw.permutation(tests)] for _ in range(redraws)
    )
    as_extreme = sum(
        bool(carry_over_statistic(table, successors).max() >= observed) for table in tables
    )
    return (1 + as_extreme) / (1 + redraws)
