from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.builders import made_up
from whybench.analysis.core.scores import pass_rates, score_of


def score(grades, points):
    def fill(trial):
        return {"score": grades[int(trial.test)][trial.repeat - 1]}

    return score_of(*made_up(["fixed"], fill, repeats=2, points=points))


def test_tests_count_by_their_points_and_not_by_their_trials():
    result = score([(1, None), (1, 0), (None, None)], points=(1, 3, 4))
    assert (result.value, result.tests_left_out) == (62.5, 1)
    assert result.bounds == (31.25, 81.25)


@given(st.lists(st.sampled_from([0, 0.5, 1]), min_size=2, max_size=5))
def test_pass_rates_are_the_shares_of_all_sets_of_k_tries(marks):
    def fill(trial):
        return {"score": marks[trial.repeat - 1]}

    any_of, all_of = pass_rates(
        *made_up(["fixed", "reversed"], fill, repeats=len(marks), points=(1,))
    )
    assert max(any_of) == len(marks)  # two orders of one repeat are one try
    for k in any_of:
        sets = list(combinations(marks, k))
        assert any_of[k] == pytest.approx(100 * sum(1 in each for each in sets) / len(sets))
        assert all_of[k] == pytest.approx(100 * sum(min(each) == 1 for each in sets) / len(sets))


def test_nothing_graded_is_no_score_rather_than_zero():
    assert score([(None, None)], points=(1,)).value is None


def test_marks_have_a_narrower_interval_than_passes_with_the_same_means():
    in_marks = score([(1, 1)] * 12 + [(0.5, 0.5)], points=[20] * 13)
    in_passes = score([(1, 1)] * 12 + [(1, 0)], points=[20] * 13)
    assert in_marks.interval[0] > in_passes.interval[0] + 5


def test_257_of_260_is_surely_above_85():
    low, high = score([(1, 1)] * 10 + [(0.95, 0.95)] * 3, points=[20] * 13).interval
    assert 85 < low < 100 * 257 / 260 < high < 100


def test_one_judged_test_does_not_make_pass_fail_tests_look_certain():
    record, trials = made_up(
        ["fixed"], lambda t: {"score": 0.9 if t.test == "0" else 1}, points=[1] * 13
    )
    (suite,) = record.suites
    tests = (suite.tests[0].but(scorer="judge"), *suite.tests[1:])
    assert score_of(record.but(suites=(suite.but(tests=tests),)), trials).interval[0] < 80


GRADE = st.sampled_from([0, 0.5, 1, None])


@given(st.lists(st.tuples(st.tuples(GRADE, GRADE), st.integers(1, 20)), min_size=1, max_size=6))
def test_the_bounds_are_the_scores_with_the_missing_tests_filled_in(tests):
    grades, points = zip(*tests, strict=True)
    result = score(grades, points)
    filled = [
        score([(mark, mark) if each == (None, None) else each for each in grades], points).value
        for mark in (0, 1)
    ]
    assert list(result.bounds or [result.value] * 2) == pytest.approx(filled)
