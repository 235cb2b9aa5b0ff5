import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.builders import made_up
from whybench.analysis.core.scores import score_of


def score(grades, points):
    def fill(trial):
        return {"score": grades[int(trial.test)][trial.repeat - 1]}

    return score_of(*made_up(["fixed"], fill, repeats=2, points=points))


def test_tests_count_by_their_points_and_not_by_their_trials():
    result = score([(1, None), (1, 0), (None, None)], points=(1, 3, 4))
    assert (result.value, result.tests_left_out) == (62.5, 1)
    assert result.bounds == (31.25, 81.25)


def test_nothing_graded_is_no_score_rather_than_zero():
    assert score([(None, None)], points=(1,)).value is None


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
