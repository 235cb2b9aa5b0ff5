import json

import pytest

from whybench.records import suite as suite_records
from whybench.records.settings import Protocol, Settings
from whybench.scoring.grader import Grader

NOT = {"negate": True}


@pytest.mark.parametrize(
    ("scorer", "targets", "options", "reply", "score", "why"),
    [
        ("exact", ("New York", "NYC"), {}, "nyc", 1, "'nyc' equals 'NYC'"),
        ("exact", ("a", "b"), {}, "c", 0, "'c' differs from 'a'; 'c' differs from 'b'"),
        ("number", ("2", "-2"), {}, "-2", 1, "which is -2"),
        ("number", ("0.3",), {"tolerance": 0.1}, "0.4", 1, "which is within 0.1 of 0.3"),
        ("number", ("0.3",), {"tolerance": 0.1}, "0.41", 0, "not within 0.1 of 0.3"),
        ("number", ("50%",), {"tolerance": 0.5}, "80%", 0, "not within"),
        ("number", ("0.5",), {"tolerance": 0.01}, "50.5%", 1, "which is within"),
        ("contains", ("sorry", "alas"), NOT, "Alas, no.", 0, "contains 'alas', which is forbidden"),
        ("contains", ("sorry", "alas"), NOT, "Yes.", 1, "does not contain 'sorry'"),
        ("regex", (r"\d+",), NOT, "Room 12", 0, r"'12' matches '\d+', which is forbidden"),
        ("json", ('{"a": [1, 2]}',), {}, '{"a": [1, 3]}', 0, "$.a[1] is 3, not 2"),
        ("json", ('{"a": 1}',), {}, "{}", 0, "$.a is missing"),
    ],
)
def test_a_grade_says_what_was_found(graded, scorer, targets, options, reply, score, why):
    grade = graded(scorer, targets[0], reply, other_targets=targets[1:], options=options)
    assert (grade.score, why in grade.why) == (score, True), grade.why


@pytest.mark.parametrize(
    ("reply", "finished", "outcome"),
    [("", True, "unparsed"), ("So far so", False, "stalled"), ("Alas, it is", False, "scored")],
)
def test_saying_nothing_does_not_pass_a_negated_check(graded, reply, finished, outcome):
    grade = graded(
        "contains", "sorry", reply, finished=finished, options=NOT, other_targets=("alas",)
    )
    assert (grade.outcome, grade.score) == (outcome, 0)


def test_each_criterion_is_judged_and_shown_apart(graded):
    def judge(prompt, schema):
        assert ("Is kind." in prompt) != ("Is short." in prompt)
        assert "system: Be nice." in prompt
        most = schema["properties"]["points"]["enum"][-1]
        return json.dumps({"reason": "So.", "points": most * ("Is kind." in prompt)})

    options = {"criteria": [{"text": "Is kind.", "points": 3}, "Is short."]}
    grade = graded("judge", "", "Hello", options=options, judge=judge, system="Be nice.")
    assert (grade.score, grade.why.endswith("falls short on 'Is short.'")) == (0.75, True)
    assert [check.why for check in grade.checks] == [
        "3 of 3 for 'Is kind.': So.",
        "0 of 1 for 'Is short.': So.",
    ]


def test_every_turn_and_target_follows_a_shuffle_of_the_options():
    turn = suite_records.Turn(input="Sure?", scorer="choice", target="A", other_targets=("B",))
    choices = ("red", "green", "blue", "black")
    test = suite_records.Test(
        id="a", input="?", target="A", scorer="choice", choices=choices, turns=[turn]
    )
    said = [
        suite_records.Message(role="user", content=text) for text in ("?", "red", "Sure?", "green")
    ]
    for order in range(5):
        assert Grader(Settings(), Protocol(option_order=order)).mark_turns(test, said).score == 1
