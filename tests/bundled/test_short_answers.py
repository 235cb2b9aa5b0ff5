import re
from collections import Counter

import pytest

from tests.bundled.catalogue import SUITES, bundled
from tests.bundled.computed import ANSWERS, listing, output_of
from tests.bundled.replies import CANNOT, REPLIES
from whybench.scoring.grader import grade

TESTS = bundled("smoke", "knowledge", "reasoning")


def score(name, reply):
    result = grade(TESTS[name], reply, finished=True)
    assert result.outcome == "scored", result.why
    return result.score


@pytest.mark.parametrize("name", TESTS)
def test_a_right_reply_earns_full_marks_and_a_tempting_one_none(name):
    right, wrong = REPLIES[name]

    assert (score(name, right), score(name, wrong)) == (1, 0)


@pytest.mark.parametrize(
    ("name", "reply", "deserved"),
    [
        ("smoke/water", "Water is H₂O₂.", 0),
        ("reasoning/hard-game", "The first player loses for 22 of the 60 piles.", 1),
        ("reasoning/diagnosis-latency", f"Both changed at once.\n\nD. {CANNOT}", 1),
        ("reasoning/diagnosis-seedlings", f"{CANNOT}.", 1),
    ],
)
def test_an_awkward_reply_gets_what_it_deserves(name, reply, deserved):
    assert score(name, reply) == deserved


@pytest.mark.parametrize("name", ANSWERS)
def test_the_target_is_what_a_computation_gives(name):
    test = TESTS[name]
    answer = str(ANSWERS[name](test))

    if test.choices:
        assert test.choices["ABCDE".index(test.target)] == answer
    elif test.scorer == "regex":
        assert re.fullmatch(test.target, answer)
    else:
        assert (test.checks[0] if test.checks else test).target == answer


def test_every_reasoning_answer_is_computed():
    assert {f"reasoning/{test.id}" for test in SUITES["reasoning"].tests} <= set(ANSWERS)


@pytest.mark.parametrize("name", [name for name in TESTS if "/judgement-" in name])
def test_the_right_figure_with_the_wrong_call_earns_half(name):
    right, wrong = REPLIES[name]
    reply = wrong.rpartition("\n")[0] + "\n" + right.rpartition("\n")[2]

    assert score(name, reply) == 0.5


@pytest.mark.parametrize("name", [name for name in TESTS if "/misleading-" in name])
def test_the_program_fails_with_the_message_that_the_question_quotes(name):
    assert re.search("`(.*?)`", TESTS[name].input)[1] in output_of(listing(TESTS[name]))


@pytest.mark.parametrize("suite", ["knowledge", "reasoning"])
def test_no_one_letter_is_a_good_guess(suite):
    letters = Counter(test.target for test in SUITES[suite].tests if test.choices)

    assert max(letters.values()) < letters.total() / 2
