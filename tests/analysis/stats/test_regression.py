import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.analysis.stats.regression import jackknifed_slope, slope

TESTS, PASSES = np.tile(np.arange(5), 6), np.repeat(np.arange(6), 5)


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_a_table_with_holes_gives_the_slope_of_least_squares(seed):
    draw = np.random.default_rng(seed)
    kept = draw.permutation(30)[:26]
    x, z, y = draw.normal(size=(3, 26))
    columns = np.column_stack([x, z, np.eye(5)[TESTS[kept]], np.eye(6)[PASSES[kept]]])
    fitted = slope(y, x, [TESTS[kept], PASSES[kept]], given=z)
    assert fitted.value == pytest.approx(np.linalg.lstsq(columns, y, rcond=None)[0][0], abs=1e-6)


def test_one_order_has_no_slope():
    assert slope(np.arange(30.0), TESTS / 4, [TESTS, PASSES]) is None


def test_two_passes_cannot_vouch_for_their_own_error():
    x = np.array([0, 1, 2, 3, 4, 4, 3, 2, 1, 0.0])
    fitted = jackknifed_slope(2 * x, x, [TESTS[:10], PASSES[:10]], PASSES[:10])
    assert (fitted.value, fitted.stderr) == (pytest.approx(2), math.inf)
