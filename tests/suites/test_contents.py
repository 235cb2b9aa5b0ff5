import pytest

from whybench.chat.prompts import prompt_for
from whybench.records.settings import Protocol
from whybench.suites.contents import first_tests

TEST = "- {id: a, input: Red, choices: [Venus, Mars], target: B, points: 1, max_tokens: 9}\n"


def test_options_are_lettered_below_the_question(load):
    assert prompt_for(load("a.yaml", TEST).tests[0], Protocol()) == (
        "Red\n\nA. Venus\nB. Mars\n\nAnswer with the letter of the correct option."
    )


@pytest.mark.parametrize(
    ("old", "new", "prompts_change", "scoring_changes"),
    [
        ("Red", "Hot", True, False),
        ("Venus", "Earth", True, False),
        ("max_tokens: 9", "max_tokens: 8", True, False),
        ("target: B", "target: A", False, True),
        ("points: 1", "points: 2", False, True),
        ("points: 1", "stop: x", False, True),
        ("points: 1", "dimension: space", False, False),
    ],
)
def test_prompts_and_scoring_are_hashed_apart(load, old, new, prompts_change, scoring_changes):
    before, after = load("a.yaml", TEST), load("a.yaml", TEST.replace(old, new))
    assert (before.prompts_sha256 != after.prompts_sha256) == prompts_change
    assert (before.scoring_sha256 != after.scoring_sha256) == scoring_changes


def test_the_first_tests_equal_a_suite_of_just_those(load):
    assert first_tests(load("a.yaml", TEST + "- {input: b, target: c}"), 1) == load("a.yaml", TEST)
