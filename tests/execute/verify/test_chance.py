import itertools
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.execute.verify import behaviour
from whybench.execute.verify.behaviour import first_to_part

texts = st.lists(st.text("ab", max_size=4), min_size=3, max_size=3)


def test_the_tail_is_the_binomial_one():
    assert behaviour.binomial_tail(4, 4) == pytest.approx(1 / 81)
    assert behaviour.binomial_tail(2, 3) == pytest.approx(7 / 27)
    assert behaviour.binomial_tail(0, 12) == 1


def test_all_the_looks_and_the_length_test_together_stay_under_three_percent():
    undecided, alarms = Counter({(0, 0): 1.0}), 0
    for _ in range(2 * behaviour.MAX_LOOKS):
        before, undecided = undecided, Counter()
        for (hits, misses), share in before.items():
            undecided[hits, misses + 1] += share * 2 / 3
            if behaviour.is_decisive(hits + 1, misses):
                alarms += share / 3
            else:
                undecided[hits + 1, misses] += share / 3
    assert alarms == pytest.approx(0.023, abs=0.0005)
    assert alarms + 0.005 < 0.03


def test_equal_lengths_are_no_evidence():
    assert not behaviour.is_positive([0.0] * 12)
    assert not behaviour.is_positive([1.0, -0.8] * 6)
    assert behaviour.is_positive([1.0, 0.5] * 6)


@given(texts)
def test_which_reply_is_odd_does_not_depend_on_their_order(replies):
    odd = sorted(replies[at] for at in first_to_part(replies))
    for order in itertools.permutations(replies):
        assert sorted(order[at] for at in first_to_part(order)) == odd


@given(texts)
def test_hanging_up_at_the_first_divergence_changes_no_verdict(replies):
    heard = []
    for reply in replies:
        prefixes = (reply[:end] for end in range(len(reply) + 1))
        parted = (text for text in prefixes if any(not other.startswith(text) for other in heard))
        heard.append(next(parted, reply))
    assert first_to_part(heard) == first_to_part(replies)
