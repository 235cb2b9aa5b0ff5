import re
from itertools import cycle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agents.harness import call, playing, run, say, task_test
from tests.agents.solvers import facts_in, rememberer
from whybench.records.suite import ToolCall

STRATEGIES = ["truncate", "summarise", "notes"]
HANDOVER = task_test("handover", max_steps=40, window=2048)
TUNNELS = task_test("tunnels", max_steps=12)
WALK = call("walk_on")
REPLIES = [
    WALK,
    say(),
    say("word " * 3000, *WALK.message.calls, finished=False),
    say("", *WALK.message.calls * 64),
    say("", ToolCall(name="x" * 9000, arguments="{" * 9000)),
    call("write_note", title="a", text="é" * 600),
    call("write_note", title="b", text="b" * 9000),
    call("search_history", query="the"),
]


@pytest.mark.parametrize("memory", STRATEGIES)
@settings(max_examples=10, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(REPLIES), min_size=1, max_size=5), st.integers(700, 2000))
def test_any_model_stays_within_the_window_and_comes_to_an_end(memory, replies, window):
    script = cycle(replies)
    result = run(TUNNELS, lambda *_: next(script), memory=memory, window=window)
    assert result.grade.outcome in ("stalled", "unparsed")
    assert len(result.requests) <= 2 * TUNNELS.task.max_steps


@pytest.mark.parametrize("memory", STRATEGIES)
def test_an_oversized_result_is_shown_shortened_and_stored_whole(memory):
    result = run(TUNNELS, playing(WALK), memory=memory, window=750)
    assert "characters left out" in result.requests[1][-1].content
    assert "shortened" in result.requests[1][0].content
    assert len(result.kept[2].content.split()) > 256


@pytest.mark.parametrize("memory", STRATEGIES)
def test_a_window_too_small_for_the_task_is_an_overflow(memory):
    result = run(TUNNELS, playing(WALK), memory=memory, window=100)
    assert (result.grade.outcome, result.requests) == ("overflow", [])


@pytest.mark.parametrize("memory", STRATEGIES)
def test_all_that_was_shown_is_kept_with_its_window(memory):
    result = run(HANDOVER, rememberer(), memory=memory)
    assert all(message in result.kept for request in result.requests for message in request)
    assert sum(message.role == "assistant" for message in result.kept) == len(result.requests)
    windows = [message.window for message in result.kept]
    assert windows == sorted(windows)
    assert set(windows) == set(range(1, windows[-1] + 1)) != {1}


def test_an_empty_summary_does_not_wipe_the_last_one():
    summaries = playing(say("All that matters."), say())
    result = run(
        HANDOVER,
        lambda messages, tools: say("OK") if tools else summaries(messages, tools),
        memory="summarise",
    )
    assert result.kept[-1].window > 2
    assert result.requests[-1][0].content.endswith("All that matters.")


def test_search_finds_what_no_note_was_taken_of():
    forgetful = rememberer("takes no notes")

    def searching(messages, tools):
        seen = "\n".join(message.content for message in messages)
        if "That is all" in seen and "oldest first" not in seen:
            return call("search_history", query="the door code")
        return forgetful(messages, tools)

    assert run(HANDOVER, forgetful, memory="notes").grade.score == 0
    assert run(HANDOVER, searching, memory="notes").grade.score == 1


def test_search_does_not_see_the_window_that_is_still_open():
    replies = playing(WALK, call("search_history", query="word"), say())
    kept = run(TUNNELS, replies, memory="notes").kept
    assert facts_in([kept[2].content])
    assert kept[4].content == "Nothing cleared matches."


def test_notes_are_replaced_deleted_and_limited():
    notes = [("a", "old"), ("b", "gone"), ("a", "new"), ("b", ""), ("c", "c" * 3000)]
    writes = [call("write_note", title=title, text=text) for title, text in notes]
    result = run(TUNNELS, playing(*writes, WALK), memory="notes", window=2048)
    assert re.match("Error: notes hold 2048 characters", result.kept[10].content)
    assert result.requests[-1][0].content.endswith("Your notes:\n- a: new")


def test_the_model_is_warned_once_before_its_window_is_cleared():
    kept = run(HANDOVER, playing(say("OK")), memory="notes", window=2048).kept
    warned = [message.window for message in kept if "soon be cleared" in message.content]
    assert warned[0] == 1
    assert len(warned) == len(set(warned))
