import pytest

from tests.agents.harness import call, playing, run, say, task_test
from tests.agents.solvers import solver
from whybench.agents.loop import check_task, prepare
from whybench.agents.worlds import WORLDS
from whybench.errors import BadTest
from whybench.records.suite import ToolCall

PARCEL, REFUNDS = task_test("parcel"), task_test("refunds")
BROKEN = say("", ToolCall(name="get_order", arguments="{order: "))


@pytest.mark.parametrize(
    ("test", "replies", "outcome", "why"),
    [
        (REFUNDS, [say("Done!")], "unparsed", "no readable tool call"),
        (REFUNDS, [BROKEN], "unparsed", "no readable tool call in 20 steps"),
        (REFUNDS, [say("Let me", finished=False)], "stalled", "cut off"),
        (REFUNDS, [call("list_orders", page=1)], "stalled", "after 20 steps; by then, A"),
        (REFUNDS, [call("list_orders", page=1), say("Done!")], "scored", "overpaid by"),
        (PARCEL, [call("track", code="C1"), say("On S12.")], "unparsed", "without giving"),
    ],
)
def test_the_kinds_of_zero_are_kept_apart(test, replies, outcome, why):
    grade = run(test, playing(*replies)).grade
    assert (grade.outcome, grade.score) == (outcome, 0)
    assert why in grade.why


def test_work_that_is_done_counts_without_a_call_of_finish():
    solve, done = solver("refunds"), False

    def agent(messages, tools):
        nonlocal done
        done = done or (said := solve(messages, tools)) == call("finish")
        return say("All refunded.") if done else said

    assert run(REFUNDS, agent).grade.score == 1


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (call("getorder"), "Did you mean 'get_order'?"),
        (call("build"), "no tool is named 'build'"),
        (BROKEN, "not a JSON object. get_order takes order (string)."),
        (call("refund", order="A1"), "'cents' is missing"),
        (call("list_orders", page=1.5), "'page' has the wrong type"),
        (call("list_orders", number=1), "no argument 'number'"),
        (call("list_orders", page="2"), "pages go from 1 to 1"),
        (call("get_order", order=7), "there is no order '7'"),
    ],
)
def test_a_bad_call_is_told_what_is_wrong(reply, error):
    result = run(REFUNDS, playing(reply, call("finish"))).kept[2]
    assert result.role == "tool"
    assert error in result.content


def test_a_hedged_answer_is_refused_and_a_second_one_is_too_late():
    hedge, first, second = (call("finish", answer=it) for it in ("S12 or S13", "s12", "S13"))
    result = run(PARCEL, playing(hedge, say("", *first.message.calls, *second.message.calls)))
    assert "give one shelf" in result.kept[2].content
    assert result.grade.answer == "S12"


def test_an_engines_failure_is_let_through():
    def failing(messages, tools):
        raise ConnectionError

    with pytest.raises(ConnectionError):
        run(PARCEL, failing)


@pytest.mark.parametrize("world", WORLDS)
def test_a_prepared_test_holds_what_the_model_is_shown(world):
    test = prepare(task_test(world))
    shown = []
    run(test, lambda messages, tools: shown.append((messages[0].content, tools)) or say())
    assert shown[0] == (test.input, test.tools)
    assert check_task(test) is None


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        (task_test("refund"), "Did you mean 'refunds'?"),
        (task_test("tunnels", size=4), "from 1 to 3"),
        (task_test("parcel", max_steps=10**6), "from 1 to 1000"),
        (task_test("parcel", window=20), "512 or more"),
        (PARCEL.but(input="Find it."), "Remove 'input'"),
        (PARCEL.but(target="S12"), "Remove 'target'"),
    ],
)
def test_a_task_that_cannot_be_run_is_refused_with_a_remedy(test, problem):
    with pytest.raises(BadTest) as refusal:
        check_task(test)
    assert problem in refusal.value.remedy
