from collections import Counter
from itertools import pairwise, permutations, product

from hypothesis import given
from hypothesis import strategies as st

from whybench.plan.schedule import plan_passes, sampler_seed, sequence
from whybench.records.round import ArmSpec, Design

ORDERS = ("fixed", "reversed", "random", "standalone", "balanced")
SEEDS = st.integers(-(2**40), 2**40)


@given(st.sampled_from(ORDERS), st.integers(1, 40), SEEDS, st.integers(1, 100))
def test_every_order_runs_every_test_once(order, size, seed, repeat):
    assert sorted(sequence(order, size, seed, repeat)) == list(range(size))


@given(st.sampled_from(["balanced", "standalone"]), st.integers(2, 14), SEEDS)
def test_a_full_design_balances_position_and_predecessor(order, size, seed):
    rows = [sequence(order, size, seed, repeat) for repeat in range(1, 2 * size + 1)]
    positions = Counter(cell for row in rows for cell in enumerate(row))
    neighbours = Counter(pair for row in rows for pair in pairwise(row))
    assert positions == dict.fromkeys(product(range(size), repeat=2), 2)
    assert neighbours == dict.fromkeys(permutations(range(size), 2), 2)
    assert [row[::-1] for row in rows[::2]] == rows[1::2]


def test_the_random_order_follows_the_seed_and_the_repeat():
    orders = {sequence("random", 13, seed, repeat) for seed in (0, 1) for repeat in (1, 2)}
    assert len(orders) == 4
    assert sequence("random", 13, 0, 1) in orders


@given(st.integers(2, 5), st.lists(st.sampled_from(ORDERS), min_size=1, unique=True), SEEDS)
def test_arms_run_the_same_sequences_and_are_equally_early(arm_count, orders, seed):
    arms = [ArmSpec(name=str(number)) for number in range(arm_count)]
    passes = plan_passes(arms, Design(orders=orders, repeats=2, seed=seed), 5)
    own = [[planned for planned in passes if planned.arm == arm.name] for arm in arms]
    assert len({tuple((p.order, p.tests) for p in each) for each in own}) == 1
    for order in orders:
        assert len({sum(p.number for p in each if p.order == order) for each in own}) == 1


@given(SEEDS, st.text())
def test_a_sampler_seed_fits_every_engine_and_is_new_at_each_repeat(seed, test):
    seeds = {sampler_seed(seed, "suite", test, repeat) for repeat in range(1, 6)}
    assert len(seeds) == 5
    assert all(0 <= each < 2**31 for each in seeds)
