import pytest

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from whybench.analysis.core.replies import is_deterministic, is_greedy, reply_of
from whybench.records.settings import Settings
from whybench.records.suite import ToolCall


def test_replies_that_differ_only_in_a_tool_call_are_different():
    one, other = (BLANK_TRIAL.but(calls=(ToolCall(name="f", arguments={"x": x}),)) for x in (1, 2))
    assert reply_of(one) != reply_of(other)


@pytest.mark.parametrize(
    ("sent", "greedy", "deterministic"),
    [
        ({"temperature": 0}, True, True),
        ({"temperature": 1, "top_k": 1}, True, True),
        ({"temperature": 1, "sampler_seed": 0}, False, True),
        ({"temperature": 1}, False, False),
        ({}, False, False),
    ],
)
def test_which_arms_should_repeat_their_replies(sent, greedy, deterministic):
    arm = FIXTURE.record.arms[0].but(sent=Settings(**sent))
    assert (is_greedy(arm), is_deterministic(arm)) == (greedy, deterministic)
