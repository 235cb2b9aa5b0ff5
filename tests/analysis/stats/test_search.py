import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.analysis.stats.changes import paired_sum, sign_flip_p
from whybench.analysis.stats.search import Carriers, Search

TESTS = 8


def searched(seed, steps, guilty):
    """Each step in `guilty` makes the first two tests stall half of the time."""
    draw = np.random.default_rng(seed)
    seen = draw.normal(0, 0.2, TESTS) - 0.5 * (np.arange(TESTS) < 2) * bool(guilty)
    search = Search(Carriers(seen, seen**2 + 0.2, [3] * TESTS), range(steps + 1))

    def score(test, setup):
        stalls = 0.1 + 0.5 * (test < 2 and any(setup > step for step in guilty))
        return float(draw.random() > stalls)

    while not search.is_over:
        for test in search.pick(50):
            search.observe(test, {setup: score(test, setup) for setup in search.setups})
    return search


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_the_search_finds_the_step_that_does_harm(steps):
    found = [searched(seed, steps, [seed % steps]) for seed in range(10)]

    assert sum(s.has_found and s.chain[0] == seed % steps for seed, s in enumerate(found)) >= 9


def test_the_search_seldom_proves_what_is_not_there():
    assert sum(searched(seed, 2, []).is_proved for seed in range(50)) <= 3


@pytest.mark.parametrize("tests", [6, 13, 40])
def test_signs_that_are_drawn_by_lot_seldom_count_as_a_change(tests):
    draw = np.random.default_rng(tests)
    sizes = draw.choice([0, 0.05, 0.1, 1], (300, tests))
    changes = sizes * draw.choice([-1, 1], sizes.shape)

    assert np.mean([sign_flip_p(each, [1] * tests) < 0.05 for each in changes]) <= 0.06
    assert np.mean([paired_sum(each).p < 0.05 for each in changes]) <= 0.06


def test_flips_of_pass_or_fail_get_mcnemars_exact_p():
    assert sign_flip_p([-1] * 7 + [1] + [0] * 5, [1] * 13) == pytest.approx(2 * 9 / 256)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=20))
def test_a_rise_is_as_likely_as_the_same_fall(changes):
    weights = [1] * len(changes)

    assert sign_flip_p(changes, weights) == sign_flip_p([-each for each in changes], weights)
