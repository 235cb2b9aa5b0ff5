"""Slopes with the means of groups taken out, and a permutation test of carry-over."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from whybench.analysis.stats.estimates import Estimate

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
NOTHING = 1e-9
MAX_SWEEPS = 50
MAX_REFITS = 26
PERMUTATIONS = 999
MIN_REDRAWS = 199
MAX_CELLS = 5_000_000  # over all redraws


def codes(labels: Iterable[Hashable]) -> Codes:
    """Return 0, 1, 2, … in the order of first appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels], dtype=np.intp)


def means_by(group: Codes, values: Floats) -> Floats:
    return np.bincount(group, values) / np.maximum(1, np.bincount(group))


def centre(values: Floats, groups: Sequence[Codes]) -> Floats:
    """Take out the groups' means. One sweep is exact for a full table, and holes take a few."""
    for _ in range(MAX_SWEEPS):
        for group in groups:
            means = means_by(group, values)
            values = values - means[group]
        if len(groups) == 1 or np.abs(means_by(groups[0], values)).max() < NOTHING:
            break
    return values


def slope(
    y: Floats,
    x: Floats,
    groups: Sequence[Codes],
    *,
    given: Floats | None = None,
    padding: float = 0,
) -> Estimate | None:
    """Fit a slope. None if the groups and the `given` variable leave x no variation.

    `padding` is added to the residual sum of squares, so that rare flips do not look certain.
    """
    if not y.size:
        return None
    x, y = centre(x, groups), centre(y, groups)
    df = y.size - 2 - sum(np.count_nonzero(np.bincount(group)) - 1 for group in groups)
    if given is not None and (z := centre(given, groups)) @ z > NOTHING:
        x, y, df = x - z * (x @ z) / (z @ z), y - z * (y @ z) / (z @ z), df - 1
    if (spread := float(x @ x)) < NOTHING:
        return None
    value = float(x @ y) / spread
    if df < 1:
        return Estimate(value, math.inf, 1)
    squares = float(np.sum((y - value * x) ** 2)) + padding
    return Estimate(value, math.sqrt(squares / (df * spread)), int(df))


def jackknifed_slope(
    y: Floats, x: Floats, groups: Sequence[Codes], blocks: Codes, *, given: Floats | None = None
) -> Estimate | None:
    """Fit a slope to values that are correlated within a block, as one pass's timings are.

    The error comes from leaving out one block at a time, and is never below the plain one, which
    a few blocks can undercut by luck.
    """
    if (whole := slope(y, x, groups, given=given)) is None:
        return None
    present, blocks = np.unique(blocks, return_inverse=True)
    refits = min(present.size, MAX_REFITS)
    blocks = blocks * refits // present.size  # neighbours are left out together
    values = []
    for kept in (blocks != block for block in range(refits)):
        rest = None if given is None else given[kept]
        if (part := slope(y[kept], x[kept], [g[kept] for g in groups], given=rest)) is None:
            return Estimate(whole.value, math.inf, 1)
        values.append(part.value)
    error = math.sqrt((refits - 1) * float(np.var(values)))
    return Estimate(whole.value, max(error, whole.stderr), refits - 1)


def after_each(residuals: Floats, successors: Codes) -> tuple[Floats, NDArray[np.int_]]:
    """Return for each test, the sum and the number of the residuals that came straight after it.

    Both tables are passes by tests. A residual may be NaN, and a successor -1, for none.
    """
    after = np.where(successors < 0, np.nan, np.take_along_axis(residuals, successors, axis=1))
    return np.nansum(after, axis=0), np.count_nonzero(~np.isnan(after), axis=0)


def carry_over_statistic(residuals: Floats, successors: Codes) -> Floats:
    sums, counts = after_each(residuals, successors)
    return np.abs(sums) / np.sqrt(np.maximum(1, counts))


def permutation_p(residuals: Floats, successors: Codes) -> float:
    """Return the permutation p-value of the test that stands out most.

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
