import math

import pytest

from whybench.analysis.stats.changes import change_of, contrast, differ_p
from whybench.analysis.stats.estimates import Estimate


def runs(*scores):
    return dict(enumerate(scores))


def test_fishers_test_gives_the_known_value_for_the_tea_tasting():
    assert differ_p(runs(1, 1, 1, 0), runs(0, 0, 0, 1)) == pytest.approx(34 / 70)
    assert differ_p(runs(1, 1), runs(1, 1)) == 1


def test_one_run_a_side_takes_its_noise_from_the_flips():
    estimate = change_of(-0.25, [runs(1)] * 4, [runs(0), *[runs(1)] * 3], [0.25] * 4)
    assert estimate.stderr == pytest.approx(math.sqrt(1 + 2) / 4)


def test_a_shock_to_a_whole_run_widens_the_interval():
    steady, weights = [runs(1, 1, 1)] * 30, [1 / 30] * 30
    scattered = [runs(0, 1, 1), runs(1, 0, 1), runs(1, 1, 0)] * 10
    shocked = [runs(0, 1, 1)] * 30

    assert change_of(0, steady, shocked, weights).stderr == pytest.approx(1 / 3)
    assert change_of(0, steady, scattered, weights).stderr < 0.1


def test_a_contrast_of_two_means_is_welchs():
    welch = contrast([(1, Estimate(5, 3, 4)), (-1, Estimate(2, 4, 9))])
    assert (welch.value, welch.stderr) == (3, 5)
    assert welch.df == pytest.approx(625 / (81 / 4 + 256 / 9))
