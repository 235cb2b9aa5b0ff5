import json

import pytest

from tests.labelled_replies import DATA
from whybench.records.suite import ToolCall

BFCL = DATA / "benchmarks/bfcl/possible_answer"
ARGUMENTS = {"city": ["New York", "NYC"], "days": [1], "unit": ["C", ""], "at": ["-3.5", ""]}
WEATHER = {"calls": [{"name": "sky.look", "arguments": ARGUMENTS}]}


def call(name="sky.look", /, **arguments):
    return ToolCall(name=name, arguments=arguments)


@pytest.mark.parametrize(
    ("calls", "score"),
    [
        ([call(city="new-york", days=1)], 1),
        ([call("sky_look", city="NYC", days=1.0, unit="c")], 1),
        ([call("look", city="NYC", days=1)], 0),
        ([call(city="NYC")], 0),
        ([call(city="NYC", days="1")], 0),
        ([call(city="NYC", days=True)], 0),
        ([call(city="NYC", days=1, at="35")], 0),
        ([call(city="NYC", days=1, wind=True)], 0),
        ([call(city="NYC", days=1)] * 2, 0),
        ([ToolCall(name="sky.look", arguments="{city")], 0),
    ],
)
def test_a_call_must_have_acceptable_arguments_and_no_others(graded, calls, score):
    grade = graded("tool_call", "", "", options=WEATHER, calls=calls)
    assert (grade.outcome, grade.score) == ("scored", score)


def test_calls_are_paired_off_in_any_order(graded):
    wanted = [{"name": "f", "arguments": {"n": values}} for values in ([1, 2], [1])]
    for numbers, score in (((1, 2), 1), ((2, 1), 1), ((2, 2), 0)):
        calls = [call("f", n=n) for n in numbers]
        assert graded("tool_call", "", "", options={"calls": wanted}, calls=calls).score == score


def test_a_target_means_just_what_it_says(graded):
    target = '{"name": "f", "arguments": {"path": "a/b", "note": ""}}'
    assert graded("tool_call", target, "", calls=[call("f", path="a/b", note="")]).score == 1
    assert graded("tool_call", target, "", calls=[call("f", path="ab", note="")]).score == 0
    assert graded("tool_call", target, "", calls=[call("f", path="a/b")]).score == 0


@pytest.mark.parametrize("reply", ["It is sunny.", 'sky.look(city="NYC", days=1)'])
def test_no_call_where_one_is_wanted_is_unparsed(graded, reply):
    assert graded("tool_call", "", reply, options=WEATHER).outcome == "unparsed"


def test_where_no_call_is_right_any_attempt_at_one_is_not(graded):
    fields = {"options": {"calls": []}, "tools": ({"name": "f"},)}
    assert graded("tool_call", "", "No tool does that.", **fields).score == 1
    assert graded("tool_call", "", "", calls=[call("f")], **fields).score == 0
    assert graded("tool_call", "", '{"name": "f", "arguments": {', **fields).outcome == "unparsed"
    assert graded("tool_call", "", "Let me", finished=False, **fields).outcome == "stalled"


def test_a_test_that_no_call_could_pass_is_found(checked):
    assert "which call is right" in checked("tool_call")
    assert "no such tool" in checked("tool_call", options=WEATHER, tools=({"name": "f"},))


def first_choice(value):
    if isinstance(value, dict):
        return {key: first_choice(each[0]) for key, each in value.items() if each[0] != ""}
    return list(map(first_choice, value)) if isinstance(value, list) else value


@pytest.mark.skipif(not BFCL.is_dir(), reason="BFCL's answers are not here")
def test_every_published_bfcl_answer_is_accepted(graded):
    rows = [json.loads(line) for path in BFCL.iterdir() for line in path.read_text().splitlines()]
    assert len(rows) == 400
    for row in rows:
        [(name, arguments)] = row["ground_truth"][0].items()
        options = {"calls": [{"name": name, "arguments": arguments}]}
        calls = [call(name, **first_choice(arguments))]
        assert graded("tool_call", "", "", options=options, calls=calls).score == 1, row["id"]
