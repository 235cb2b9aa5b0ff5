import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.analysis.marked import TRUE_SCORE, VOLATILE_SHARE, draw_means, draw_tests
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


SIZES = pytest.mark.parametrize(("tests", "runs"), [(8, 1), (13, 1), (13, 4), (50, 1)])


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@SIZES
def test_the_interval_of_marks_with_rare_stalls_covers_neither_too_little_nor_too_much(tests, runs):
    draw = np.random.default_rng(0)
    suites = draw_means(draw, *draw_tests(draw, draw.random((2000, tests)) < VOLATILE_SHARE), runs)
    intervals = (score_interval(means, [20] * tests, 1) for means in suites.tolist())
    assert 0.93 <= coverage(intervals, TRUE_SCORE) <= 0.985


@SIZES
def test_so_does_that_of_passes_and_failures(tests, runs):
    draw = np.random.default_rng(0)
    suites = draw.binomial(runs, draw.uniform(0.5, 0.95, (2000, tests))) / runs
    intervals = (score_interval(means, [1] * tests) for means in suites.tolist())
    assert 0.93 <= coverage(intervals, 72.5) <= 0.985


def test_a_perfect_score_in_marks_is_no_less_sure_than_one_mark_less():
    perfect, near = (score_interval([1] * 12 + [last], [20] * 13, 1) for last in (1, 0.95))
    assert near[0] < perfect[0] < perfect[1] == 100


@given(st.integers(0, 30), st.integers(1, 30))
def test_the_interval_of_a_score_is_wilsons(right, wrong):
    expected = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    found = score_interval([1] * right + [0] * wrong, [20] * (right + wrong))
    assert found == pytest.approx([100 * bound for bound in expected], abs=1e-9)
