import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.engines import Stream

FINISH = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def frame(content):
    return f"data: {json.dumps(content)}\n\n".encode()


def token(text, field="content"):
    return {"choices": [{"delta": {field: text}}]}


def usage(**counts):
    return {"choices": [], "usage": counts}


def read(*timed):
    stream = Stream()
    for seconds, content in timed:
        stream.feed(content if isinstance(content, bytes) else frame(content), seconds)
    return stream.reply(timed[-1][0])


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_tokens_start_the_clock(field):
    tokens = [(0.5 + index * 0.05, token("x", field)) for index in range(101)]
    timing = read(*tokens, (5.6, FINISH), (5.6, usage(completion_tokens=101))).timing
    assert (timing.first_token_s, timing.first_answer_token_s) == (0.5, None)
    assert timing.decode_tokens_per_s == pytest.approx(20)


def test_the_end_token_is_timed_by_the_finish():
    reply = read((1, token("a")), (2, token("b")), (3, FINISH), (3, usage(completion_tokens=3)))
    assert reply.timing.decode_tokens_per_s == 1


def test_a_reply_that_arrives_at_once_has_no_decode_speed():
    buffered = frame(token("a")) + frame(token("b")) + frame(FINISH)
    reply = read((2, buffered), (2.001, usage(completion_tokens=9)))
    assert (reply.completion_tokens, reply.failure) == (9, None)
    assert reply.timing.decode_tokens_per_s is None


def test_a_reply_that_was_held_back_and_then_sent_frame_by_frame_has_no_decode_speed():
    frames = [(2 + index * 1e-5, token("x")) for index in range(100)]
    reply = read(*frames, (2.001, FINISH), (2.001, usage(completion_tokens=100)))
    assert reply.timing.decode_tokens_per_s is None


@pytest.mark.parametrize(("tokens", "speed"), [(1, None), (11, 100)])
def test_the_engines_clock_needs_two_tokens(tokens, speed):
    timings = {"predicted_n": tokens, "predicted_ms": 100, "predicted_per_second": 1e6}
    reply = read((1, token("a")), (1, FINISH | {"timings": timings}))
    assert reply.timing.decode_tokens_per_s == speed


@pytest.mark.parametrize(
    ("seconds", "cached", "speed"), [(2.0, 0, 500), (0.02, 999, None), (0.02, None, None)]
)
def test_only_a_prompt_known_to_be_cold_has_a_speed(seconds, cached, speed):
    counts = usage(prompt_tokens=1000, prompt_tokens_details={"cached_tokens": cached})
    reply = read((seconds, token("a")), (3, FINISH), (3, counts))
    assert (reply.timing.prompt_tokens_per_s, reply.cached_tokens) == (speed, cached)


@pytest.mark.parametrize(
    "ending",
    [
        frame({"error": {"message": "worker died"}}) + b"data: [DONE]\n\n",
        frame(FINISH) + b'error: {"message": "worker died"}\n\n',
        frame({"choices": [{"delta": {}, "finish_reason": "abort"}]}),
        frame({"choices": [{"delta": {}, "finish_reason": "content_filter"}]}),
        frame({"choices": [{"delta": {}, "finish_reason": "insufficient_system_resource"}]}),
        b"data: [DONE]\n\n",
        b'data: {"choices": [{"del\n\n' + frame(FINISH),
    ],
)
def test_a_stream_that_ends_badly_is_an_error_with_no_speed(ending):
    reply = read((1, token("The total")), (2, token(" is 4")), (3, ending))
    assert (reply.failure.kind, reply.content) == ("error", "The total is 4")
    assert (reply.timing.first_token_s, reply.timing.decode_tokens_per_s) == (None, None)


def test_counts_that_the_server_does_not_keep_are_unknown():
    reply = read((1, token("a")), (2, FINISH), (2, usage(prompt_tokens=0, completion_tokens=0)))
    assert (reply.prompt_tokens, reply.completion_tokens) == (None, None)


def test_a_server_that_does_not_stream_gives_an_answer_and_no_timing():
    stream = Stream()
    stream.take({"choices": [{"message": {"content": "4"}, "finish_reason": "stop"}]}, 2)
    reply = stream.reply(2)
    assert (reply.content, reply.failure, reply.timing.first_token_s) == ("4", None, None)


def call(name=None, arguments=None, **index):
    piece = {"function": {"name": name, "arguments": arguments}, **index}
    return {"choices": [{"delta": {"tool_calls": [piece]}}]}


@pytest.mark.parametrize(
    "frames",
    [
        [call("f", "", index=0), call(None, '{"n":', index=0), call(None, " 3}", index=0)],
        [call("f", '{"n":', index=0), call("f", " 3}", index=0)],
        [call("f", '{"n": 3}')],
        [call("f", {"n": 3}, index=0)],
    ],
)
@pytest.mark.parametrize("times", [1, 2])
def test_calls_are_the_same_however_a_server_sends_them(frames, times):
    assert read(*enumerate([*frames * times, FINISH])).calls == (("f", '{"n": 3}'),) * times


def test_a_character_escaped_across_two_frames_is_joined():
    assert read((1, token("\ud83d")), (2, token("\ude00")), (2, FINISH)).content == "😀"


@given(st.lists(st.text()), st.integers(1, 40), st.sampled_from(["\n", "\r\n"]))
def test_the_text_is_the_same_however_the_bytes_are_cut(pieces, size, newline):
    frames = [json.dumps(each, ensure_ascii=False) for each in [*map(token, pieces), FINISH]]
    data = "".join(f": ping{newline}data:{each}{newline * 2}" for each in frames).encode()
    reply = read(*((at, data[at : at + size]) for at in range(0, len(data), size)))
    assert (reply.content, reply.failure) == ("".join(pieces), None)


KEYS = "choices delta content usage timings finish_reason predicted_n predicted_ms prompt_tokens"
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 10**6) | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=8,
)


@given(st.lists(ANY_JSON, min_size=1, max_size=3))
def test_any_frames_give_a_finished_reply_or_a_failure(frames):
    reply = read(*enumerate(frames))
    assert reply.finish_reason or reply.failure


def call(index, call_id, arguments, name="add"):
    piece = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return {"choices": [{"delta": {"tool_calls": [piece]}}]}


@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        ([call(0, "a", '{"n":'), call(0, "a", "1}"), call(0, "a", '{"n": 1}')], ['{"n":1}']),
        ([call(0, "a", "{}"), call(1, "b", "{}")], ["{}", "{}"]),
        ([call(0, "a", '{"n":1}'), call(1, "a", '{"n":2}')], ['{"n":1}', '{"n":2}']),
        (
            [call(0, "a", '{"n":1}'), call(1, "a", ""), call(1, "a", '{"n":2}', "")],
            ['{"n":1}', '{"n":2}'],
        ),
        ([call(0, "a", '{"n":1}'), call(1, "a", ""), call(1, "a", '{"n":1}', "")], ['{"n":1}']),
    ],
)
def test_only_a_call_with_the_same_id_and_content_is_a_repeat(pieces, arguments):
    reply = read(*((1, piece) for piece in [*pieces, FINISH]))
    assert [made.arguments for made in reply.calls] == arguments


@pytest.mark.parametrize(
    "message",
    [
        "You passed 31745 input tokens. However, the model's context length is only 32768 tokens",
        "However, the model is loaded with context length of only 7866 tokens",
        "Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)",
        "Context size has been exceeded",
    ],
)
def test_other_servers_words_for_a_long_prompt_are_an_overflow(message):
    assert read((1, {"error": {"message": message}})).failure.kind == "overflow"


def test_a_part_of_the_content_is_timed_from_its_first_piece():
    pieces = ["<think>", "12", "</think>", "\n1", "2"]
    reply = read(*((at, token(piece)) for at, piece in enumerate(pieces, start=1)), (6, FINISH))
    assert (reply.time_of("12"), reply.time_of("")) == (4, None)
