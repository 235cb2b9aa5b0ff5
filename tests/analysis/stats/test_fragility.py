from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from whybench.analysis.stats.fragility import (
    Disagreement,
    correlation,
    discrimination,
    fragile_by_noise,
    split_gap,
)


def test_disagreement_is_the_mean_over_all_pairs_of_runs():
    runs = np.random.default_rng(0).choice([0, 0.5, 1], size=(1, 4, 3))
    [item] = runs
    across = [(a - b) ** 2 for x, y in combinations(item, 2) for a in x for b in y]
    within = [(a - b) ** 2 for cell in item for a, b in combinations(cell, 2)]
    found = Disagreement.of(runs)
    assert (found.across[0], found.within[0]) == pytest.approx((np.mean(across), np.mean(within)))


@pytest.mark.parametrize("items", [20, 200])
def test_noise_alone_is_seldom_an_excess(items):
    draw, alarms = np.random.default_rng(items), 0
    for _ in range(200):
        runs = (draw.random((items, 26, 2)) < draw.beta(0.2, 0.2, (items, 1, 1))).astype(float)
        runs[:, 1:, 1] = np.nan
        excess = Disagreement.of(runs).excess(np.ones(items))
        alarms += excess.p < 0.05 and excess.value > 0
    assert alarms <= 10


def test_two_percent_of_noise_makes_two_fifths_of_items_fragile():
    assert fragile_by_noise(2 * 0.02 * 0.98, 26) == pytest.approx(0.41, abs=0.005)


def test_a_gap_is_taken_on_the_cells_that_both_models_have():
    ahead, behind = np.array([[1, 1], [1, np.nan], [1, 0]]), np.array([[0, 0], [1, 0], [0, 0]])
    fragile = np.array([False, True, True])
    assert split_gap(ahead, behind, fragile, np.ones(3)) == pytest.approx((0.5, 1 / 6))


def test_discrimination_leaves_the_item_out_of_the_total():
    means = np.random.default_rng(0).random((6, 5))
    means[:, 4] = 1
    found = discrimination(means, np.ones(5))
    assert found[0] == pytest.approx(stats.pearsonr(means[:, 0], means[:, 1:].sum(1))[0])
    assert np.isnan(found[4])


def test_the_interval_of_a_correlation_is_fishers():
    x, y = np.random.default_rng(0).random((2, 30))
    value, interval, size = correlation(np.append(x, np.nan), np.append(y, 1))
    wanted = stats.pearsonr(x, y)
    assert (value, *interval, size) == pytest.approx((wanted[0], *wanted.confidence_interval(), 30))
    assert correlation(x, np.ones(30)) is None
