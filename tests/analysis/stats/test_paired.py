import numpy as np
import pytest

from whybench.analysis.stats.paired import higher_p, within_p


@pytest.mark.parametrize("steps", [(-1, 1), (-1, 0, 0, 0, 1), (-0.9, -0.1, -0.05, 0.05, 0.1, 0.9)])
def test_looking_after_every_pair_raises_no_more_false_alarms(steps):
    draws = np.random.default_rng(0).choice(steps, (400, 200))
    assert np.mean([higher_p(pairs) < 0.05 for pairs in draws]) <= 0.05


def test_a_difference_at_the_margin_is_seldom_ruled_out():
    draws = np.random.default_rng(0).choice([1, 0, -1], (400, 200), p=[0.3, 0.65, 0.05])
    assert np.mean([within_p(pairs, 0.25) < 0.05 for pairs in draws]) <= 0.06


def test_a_few_flips_or_a_steady_loss_of_marks_are_found_and_stay_found():
    assert higher_p([]) == higher_p([-1] * 7) == 1
    assert higher_p([1] * 7) == higher_p([1] * 7 + [-1] * 7) < 0.04
    assert higher_p([0.15] * 9) < 0.04


def test_equal_scores_rule_a_gap_out_only_once_there_are_enough():
    assert within_p([0] * 15, 0.25) < 0.05 < within_p([0] * 10, 0.25)
