import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.execute.reply_checks import ends_in_loop


@given(st.text(), st.text("abc .\n", min_size=1, max_size=300), st.integers(0, 300))
def test_a_repeated_passage_is_a_loop_wherever_it_is_cut(opening, passage, cut):
    assert ends_in_loop(opening + passage * (5 + 130 // len(passage)) + passage[:cut])


def test_a_numbered_list_of_one_item_is_a_loop():
    assert ends_in_loop("".join(f"{number}. Check the sum again.\n" for number in range(1, 30)))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "yes yes yes yes",
        "Total\n" + "-" * 80,
        " ".join(map(str, range(2000))),
        "Wait, check again. " * 50 + "No: the answer is 42.",
        " ".join(random.Random(1).choices(["the", "a", "cat", "sat", "on", "mat"], k=5000)),
    ],
)
def test_these_are_no_loops(text):
    assert not ends_in_loop(text)
