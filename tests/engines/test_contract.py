"""What every engine must do, on the tiny reasoner or, where knowledge matters, the small model."""

import json
import shlex

import pytest

from tests import real, tiny
from tests.scripted.lab import is_gone
from tests.tiny.reasoning import QUESTIONS
from whybench.engines import Attached, Load
from whybench.engines.likelihood import LikelihoodFailed, continuation_logprobs
from whybench.records.settings import GREEDY, Settings, TextFile

pytestmark = pytest.mark.real

# Without a long system prompt, since MLX reads the small model five tokens a second on a CPU.
TEMPLATE = (
    "{% if reasoning_effort %}Effort: {{ reasoning_effort }}\n{% endif %}"
    "{% for tool in tools or [] %}Tool: {{ tool.function.name }}\n{% endfor %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}"
    "{% for call in m.tool_calls or [] %}"
    "{{ call.function.name }}({{ call.function.arguments | tojson }})"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{% if not between_turns %}<|im_start|>assistant\n<think>\n\n</think>\n\n{% endif %}"
)
SETTINGS = Settings(**GREEDY, max_tokens=6, sampler_seed=1, prompt_cache=False)
PROMPT = QUESTIONS["grass"].text
ENGINES = [
    "llama.cpp",
    "mlx",
    "launched",
    pytest.param("llama-cpp-python", marks=pytest.mark.compiled),
    pytest.param("llama.cpp@source", marks=pytest.mark.compiled),
]
on_the_small_model = pytest.mark.parametrize("server", [real.MODEL], ids=["small"], indirect=True)


def engine_and_load(name, source, scratch):
    if name != "launched":
        engine = real.engine(*name.split("@"))
        return engine, Load(str(real.model(engine.format, source=source).path))
    (scratch / "t.jinja").write_text(TEMPLATE)
    weights = real.model("gguf", source=source).path
    command = [real.engine("llama.cpp").executable, "-m", weights, "-c", 256, "-t", 1]
    command += ["-np", 1, "--chat-template-file", scratch / "t.jinja"]
    return Attached(None, shlex.join(map(str, command)) + " --port {port}"), Load(None)


@pytest.fixture(scope="module", params=ENGINES)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def server(request, name, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("engine")
    engine, load = engine_and_load(name, getattr(request, "param", tiny.reasoner()), scratch)
    threads = None if name in ("mlx", "launched") else 1  # two spin if anything else wants a core
    launch = Settings(context=256, threads=threads, chat_template=TextFile(name="t", text=TEMPLATE))
    with engine.start(load, engine.complete(load, launch), scratch / "log") as running:
        yield running
    assert is_gone(running.pid)


def ask(server, prompt=PROMPT, **changes):
    reply = server.ask(server.body(prompt, SETTINGS.but(**changes)))
    assert reply.failure is None
    return reply


def test_it_reports_how_it_was_started(server):
    assert (server.context, server.effective["slots"]) == (256, 1)
    assert server.template.strip() == TEMPLATE.strip()


def test_it_answers_with_counts_and_speeds(server):
    reply = ask(server, max_tokens=12)
    assert QUESTIONS["grass"].right in reply.content
    assert reply.prompt_tokens == len(server.tokenize(server.render(server.body(PROMPT, SETTINGS))))
    assert 2 <= reply.completion_tokens <= 12
    assert 0 < reply.timing.first_token_s < reply.timing.total_s
    assert reply.timing.prompt_tokens_per_s > 0
    assert reply.timing.decode_tokens_per_s > 0


def test_a_request_leaves_nothing_behind_for_the_next(server):
    first, again = ask(server), ask(server)
    assert (again.content, again.cached_tokens) == (first.content, 0)


def test_the_prompt_cache_serves_when_asked_to(server):
    ask(server, max_tokens=2, prompt_cache=True)
    assert ask(server, max_tokens=2, prompt_cache=True).cached_tokens > 0


def test_the_budget_and_a_stop_string_end_a_reply(server):
    cut = ask(server, max_tokens=3)
    assert (cut.finish_reason, cut.completion_tokens) == ("length", 3)
    stop = cut.content.split()[1]
    stopped = ask(server, stop=(stop,))
    assert (stopped.finish_reason, stopped.content) == ("stop", cut.content.partition(stop)[0])


def test_the_seed_decides_a_sampled_reply(server):
    one, same, other = (ask(server, "Hi", temperature=3, sampler_seed=s).text for s in (1, 1, 2))
    assert one == same != other


def test_template_settings_reach_the_rendered_prompt(server):
    body = server.body(PROMPT, SETTINGS.but(reasoning_effort="high", system_prompt="Be brief."))
    assert server.render(body).startswith("Effort: high\n<|im_start|>system\nBe brief.")


def test_a_prompt_that_does_not_fit_is_an_overflow(server):
    assert server.ask(server.body("word " * 300, SETTINGS)).failure.kind == "overflow"


def test_it_serves_again_after_a_cancelled_request(server):
    body = server.body(PROMPT, SETTINGS.but(max_tokens=200, extra_body={"ignore_eos": True}))
    assert server.ask(body, lambda stream: stream.tokens_seen < 2).finish_reason == "cancelled"
    assert ask(server, max_tokens=1).completion_tokens == 1


def test_a_managed_engine_says_what_it_runs_on(name, server):
    if name != "launched":
        assert server.bos_token == "<|im_start|>"
        assert server.effective["device"]
        assert ("cpu_features" in server.effective) == (name != "mlx")
        assert bool(ask(server, max_tokens=1).allocator_peak_bytes) == (name == "mlx")


def test_a_reply_runs_past_its_end_when_told_to(server):
    prompt = "Say only: Hi"
    ended = ask(server, prompt, max_tokens=24)
    budget = ended.completion_tokens + 2
    longer = ask(server, prompt, max_tokens=budget, extra_body={"ignore_eos": True})
    assert ended.finish_reason == "stop"
    assert (longer.finish_reason, longer.completion_tokens) == ("length", budget)


def test_tools_and_past_calls_reach_the_rendered_prompt(server):
    function = {"name": "weather", "arguments": json.dumps({"city": "Oslo"})}
    call = {"id": "call00001", "type": "function", "function": function}
    conversation = [
        {"role": "user", "content": "Rain?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "dry", "tool_call_id": "call00001"},
    ]
    declared = {"name": "weather", "description": "", "parameters": {"type": "object"}}
    tools = [{"type": "function", "function": declared}]
    rendered = server.render(server.body(conversation, SETTINGS) | {"tools": tools})
    assert rendered.startswith("Tool: weather\n")
    assert 'assistant\nweather({"city": "Oslo"})<|im_end|>\n<|im_start|>tool\ndry' in rendered


def test_a_token_that_spans_the_boundary_is_scored_whole(server):
    merged = continuation_logprobs(server, "It is ", ["Paris"])
    assert merged == continuation_logprobs(server, "It is", [" Paris"])


def test_likelihoods_leave_nothing_in_the_cache(server):
    continuation_logprobs(server, server.render(server.body("Why", SETTINGS)), ["Hello"])
    assert ask(server, "Why", max_tokens=1, prompt_cache=True).cached_tokens == 0


def test_a_text_that_does_not_fit_has_no_likelihood(server):
    with pytest.raises(LikelihoodFailed) as raised:
        continuation_logprobs(server, "word " * 300, ["word"])
    assert raised.value.failure.kind == "overflow"


@on_the_small_model
def test_an_engine_that_parses_no_calls_leaves_special_tokens_in_the_text(name, server):
    assert server.parses_calls == (name not in ("mlx", "llama-cpp-python"))
    if not server.parses_calls:
        reply = ask(server, "Hi", max_tokens=2, template_args={"between_turns": True})
        assert reply.content.startswith("<|im_start|>")


@on_the_small_model
def test_the_likelier_continuation_scores_higher_in_either_order(server):
    prefix, choices = "France's capital is", [" Paris.", " Oslo, Norway."]
    paris, oslo = continuation_logprobs(server, prefix, choices)
    assert len(paris) == 2 < len(oslo)
    assert 0 > paris[0] > oslo[0] + 2
    assert continuation_logprobs(server, prefix, choices[::-1]) == [oslo, paris]


@on_the_small_model
def test_parts_of_characters_and_special_tokens_are_scored(server):
    crab, end = continuation_logprobs(server, "A crab:", ["🦀", "<|im_end|>"])
    assert len(crab) == len(server.tokenize("🦀")) > len(end) == 1
    assert all(-30 < value < 0 for value in crab + end)
