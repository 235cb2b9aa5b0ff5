"""Ollama's requests and replies, in the cases that a real one is slow to give."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scripted import impostors
from tests.scripted.impostors import Impostor
from whybench.engines import Attached, Load, Stream
from whybench.engines.ollama import LoadedModels, StoredModel
from whybench.engines.ollama_translation import chat_request, openai_frame
from whybench.execute.first_start import served_weights
from whybench.records.settings import Settings

SHA256 = "b" * 64
SHOWN = {
    "modelfile": f"# FROM m:latest\n\nFROM /blobs/sha256-{SHA256}\nFROM /blobs/sha256-{'c' * 64}\n",
    "parameters": 'temperature    0.6\nstop           "<|end|>"\nstop           "a \\"b\\""',
    "details": {"format": "gguf"},
    "model_info": {"general.architecture": "llama", "general.file_type": 2, "llama.block_count": 3},
    "tensors": [{"type": "Q4_0", "shape": [64, 2]}],
    "capabilities": ["completion", "thinking"],
}
DONE = {"done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 11}
DONE |= {"prompt_eval_duration": 10**8, "eval_duration": 10**9}


def exchange(settings, lines=None, **shown):
    """Return the request as Ollama got it, the reply, and the weights."""
    script = impostors.ollama() | {"posts": {"/api/show": SHOWN | shown}}
    with (
        Impostor(script | ({"lines": lines} if lines else {})) as posing,
        Attached(posing.url, None).start(Load(None), settings, None) as server,
    ):
        reply = server.ask(server.body("Hi", settings))
        return posing.asked[-1]["body"], reply, served_weights(server)


def test_each_setting_goes_in_its_own_option_and_nothing_is_cut():
    given = {"top_k": 5, "sampler_seed": 3, "max_tokens": 9, "context": 512, "threads": 2}
    extra = {"num_batch": 8, "keep_alive": "1h", "options": {"typical_p": 1}}
    request, *_ = exchange(Settings(**given, gpu_layers="all", stop=("\n",), extra_body=extra))

    assert request["options"] == {
        "top_k": 5,
        "seed": 3,
        "num_predict": 9,
        "num_ctx": 512,
        "num_thread": 2,
        "num_gpu": 999,
        "num_batch": 8,
        "typical_p": 1,
        "stop": ["<|end|>", 'a "b"', "\n"],
    }
    assert (request["truncate"], request["shift"], request["keep_alive"]) == (False, False, "1h")


@pytest.mark.parametrize(
    ("given", "think"),
    [
        ({}, None),
        ({"thinking": True}, True),
        ({"thinking": True, "reasoning_effort": "low"}, "low"),
        ({"thinking": False, "reasoning_effort": "low"}, False),
        ({"reasoning_effort": "none"}, False),
    ],
)
def test_one_field_carries_the_switch_and_the_effort(given, think):
    assert exchange(Settings(**given))[0].get("think") == think


def test_a_reply_is_read_whole_wherever_its_lines_are_split():
    calls = [{"function": {"name": "add", "arguments": {"a": a}}} for a in (1, 2)]
    frames = [{"message": {"thinking": "Hm\u2028"}}, {"message": {"tool_calls": calls}}, DONE]
    text = "\n".join(json.dumps(frame, ensure_ascii=False) for frame in frames)
    _, reply, _ = exchange(Settings(), [text[:9], text[9:60], text[60:]])

    assert (reply.failure, reply.reasoning, reply.completion_tokens) == (None, "Hm\u2028", 11)
    assert reply.calls == (("add", '{"a": 1}'), ("add", '{"a": 2}'))
    assert (reply.timing.decode_tokens_per_s, reply.timing.speed_source) == (10, "engine")


@pytest.mark.parametrize(
    ("emptied", "cached", "speed"),
    [(True, None, 200), (False, None, None), (False, 0, 200), (True, 5, None)],
)
def test_a_prompt_has_a_speed_only_if_none_of_it_was_cached(emptied, cached, speed):
    lines = [DONE | {"prompt_eval_cached_count": cached}]
    _, reply, _ = exchange(Settings(prompt_cache=not emptied), lines)
    assert reply.timing.prompt_tokens_per_s == speed


@pytest.mark.parametrize("ending", [[{"error": "the runner died"}], [], ["not JSON\n"]])
def test_a_reply_that_breaks_off_is_an_error_and_no_answer(ending):
    _, reply, _ = exchange(Settings(), [{"message": {"content": "4"}}, *ending])
    assert reply.failure.kind == "error"


def test_the_weights_are_those_of_the_first_file():
    weights = exchange(Settings())[2]
    assert (weights.sha256, weights.quant, weights.bits_per_weight) == (SHA256, "Q4_0", 4.5)


@pytest.mark.parametrize(
    "shown",
    [
        {"modelfile": SHOWN["modelfile"] + "ADAPTER /blobs/sha256-dd\n"},
        {"modelfile": f"FROM m:cloud\nFROM /blobs/sha256-{SHA256}\n"},
        {"details": {"format": "safetensors"}},
        {"tensors": [*SHOWN["tensors"], {"type": "Q9_9", "shape": [64]}]},
    ],
)
def test_weights_that_one_known_file_does_not_describe_stay_unknown(shown):
    assert exchange(Settings(), **shown)[2] is None


@pytest.mark.parametrize(
    ("on_gpu", "device", "layers"), [(0, "cpu", 0), (60, "cpu and gpu", None), (100, "gpu", 4)]
)
def test_the_offload_is_read_from_the_share_on_the_gpu(on_gpu, device, layers):
    effective = LoadedModels({"size": 100, "size_vram": on_gpu}, []).effective(StoredModel(SHOWN))
    assert (effective["device"], effective.get("gpu_layers")) == (device, layers)


KEYS = [*DONE, "message", "content", "thinking", "tool_calls", "function", "name", "arguments"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@settings(max_examples=100)
@given(ANY_JSON)
def test_whatever_a_line_holds_the_reply_is_finished_or_has_failed(frame):
    stream = Stream()
    stream.take(openai_frame(frame, streamed=True, cache_was_empty=True), 1)
    reply = stream.reply(1)
    assert reply.failure or reply.finish_reason


def test_a_judges_schema_becomes_the_format():
    shape = {"type": "json_schema", "json_schema": {"name": "v", "schema": {"type": "object"}}}
    request = chat_request({"messages": [], "response_format": shape})
    assert (request["format"], request["options"]) == ({"type": "object"}, {})
