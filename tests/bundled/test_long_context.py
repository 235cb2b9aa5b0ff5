import re

import pytest

from tests.bundled.catalogue import bundled
from tests.suites.haystacks.solver import count_tokens, numbers
from whybench.scoring.grader import grade
from whybench.suites.haystacks import check_haystack, fill
from whybench.suites.puzzles import KINDS

TESTS = bundled("long-context")
WORDINGS = {
    "fact": "According to note 12, the door code is {}.",
    "absent": "That code is not stated in the notes.",
    "facts": "1. The first door: {}\n2. The second door: {}\n3. The third door: {}",
    "latest": "After the change on 3 May 2019, the code is **{}**.",
    "chain": "The crate is on barge B123, so the gate code is {}.",
    "total": "There were 5 deliveries.\nAnswer: {} sacks",
}


@pytest.mark.parametrize("name", TESTS)
def test_a_reader_earns_full_marks_in_the_smallest_window_and_a_lookalike_none(name):
    assert check_haystack(TESTS[name]) is None
    test = fill(TESTS[name], 1024, count_tokens)
    right = numbers(test.input)
    lookalike = next(
        n for n in re.findall(r"\b\d{5}\b|\d+(?= sacks)", test.input) if int(n) not in right
    )
    wording = WORDINGS[test.haystack.kind]
    wrong = (wording if right else WORDINGS["fact"]).format(*right[:-1], lookalike)

    grades = [grade(test, reply, finished=True) for reply in (wording.format(*right), wrong)]

    assert [(one.outcome, one.score) for one in grades] == [("scored", 1), ("scored", 0)]


@pytest.mark.parametrize("name", TESTS)
def test_the_smallest_window_also_suits_a_less_frugal_tokenizer(name):
    assert fill(TESTS[name], 1024, lambda text: count_tokens(text) * 14 // 10).target


def test_the_right_codes_for_the_wrong_doors_earn_nothing():
    test = fill(TESTS["long-context/facts-short"], 1024, count_tokens)
    reply = WORDINGS["facts"].format(*reversed(numbers(test.input)))

    assert grade(test, reply, finished=True).score == 0


def test_every_kind_is_asked():
    assert {test.haystack.kind for test in TESTS.values()} == set(KINDS)
