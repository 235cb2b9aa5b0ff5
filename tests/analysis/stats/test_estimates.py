import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from whybench.analysis.stats.estimates import Estimate, holm
from whybench.analysis.stats.proportions import score_interval


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=30, unique=True))
def test_a_mean_has_students_interval(values):
    expected, estimate = stats.ttest_1samp(values, 0), Estimate.mean_of(values)
    assert estimate.interval() == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("size", [8, 13, 50])
def test_the_interval_of_rare_flips_covers_the_truth(size):
    draws = np.random.default_rng(0).choice([-1, 0, 1], (400, size), p=[0.07, 0.92, 0.01])
    intervals = (Estimate.of_changes(changes).interval() for changes in draws)
    assert np.mean([low <= -0.06 <= high for low, high in intervals]) >= 0.95


@pytest.mark.parametrize(
    ("value", "error", "verdict"),
    [(5, 2, "found"), (0, 2, "ruled-out"), (0, 0, "ruled-out"), (3, 2, "undecided")],
)
def test_the_verdict(value, error, verdict):
    assert Estimate(value, error).verdict(margin=5) == verdict


def test_one_value_decides_nothing():
    assert Estimate.mean_of([9]).verdict(margin=5) == "undecided"


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


@given(st.integers(0, 30), st.integers(1, 30))
def test_the_interval_of_a_score_is_wilsons(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    found = score_interval([1] * right + [0] * wrong, [20] * (right + wrong))
    assert found == pytest.approx([100 * bound for bound in expected], abs=1e-9)
