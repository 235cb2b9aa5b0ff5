"""Whole rounds on a real Ollama."""

import hashlib
import json
import shlex
from pathlib import Path

import pytest

from tests import real, tiny
from tests.engines.ollama.serving import OpenAiOnly, running_ollama
from tests.reports.written import words
from tests.tiny import reasoning
from tests.tiny.lessons import ADD
from whybench.engines import Attached, Load
from whybench.execute.conversation import request_for
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import Message, ToolCall

pytestmark = pytest.mark.real

STORY = "Describe a strange city."
QUICK = ["--order", "fixed", "--set", "threads=1"]


@pytest.fixture(scope="module")
def reasoner():
    return real.model("gguf", source=tiny.reasoner()).path


@pytest.fixture(scope="module")
def served(tmp_path_factory, reasoner):
    template = Path(__file__).with_name("reasoner.gotmpl").read_text()
    with running_ollama(tmp_path_factory.mktemp("ollama")) as ollama:
        ollama.create("small", real.model("gguf", "Q8_0").path, "PARAMETER num_thread 1")
        ollama.create("tiny", reasoner, f'TEMPLATE """{template}"""')
        ollama.create("plain", reasoner, 'TEMPLATE "{{ .Prompt }}"')
        yield ollama


@pytest.fixture
def ollama(served):
    served.unload_all()
    return served


def suite(lab, *prompts, **fields):
    tests = [{"input": prompt, "target": "x", "scorer": "contains"} | fields for prompt in prompts]
    return ["--suite", lab.write("tests.jsonl", "\n".join(map(json.dumps, tests)))]


def knob(summary, name):
    (found,) = [f for f in summary["findings"] if (f["topic"], f["subject"]) == ("knob", name)]
    return found


def test_one_file_is_one_model_on_ollama_and_on_llama_cpp_and_the_prompts_differ(lab, ollama):
    gguf = real.model("gguf", "Q8_0").path
    flags = [*suite(lab, STORY, max_tokens=48), *QUICK, "--set", "context=512", "--set", "top_k=5"]
    ours = lab.json("round", gguf, *flags, "--name", "ours", "--no-verify", "--no-report")
    theirs = lab.json("round", "small", "--url", ollama.url, *flags, "--name", "theirs")

    (arm,), (trial,) = theirs["arms"], lab.lines(theirs)
    assert arm["weights"]["sha256"] == hashlib.sha256(gguf.read_bytes()).hexdigest()
    for fact in ("quant", "bits_per_weight", "parameters", "architecture", "trained_context"):
        assert arm["weights"][fact] == ours["arms"][0]["weights"][fact]
    for setting in ("top_k", "context", "temperature", "repeat_penalty", "presence_penalty"):
        assert arm["settings"]["verified"][setting] == "applied"
    assert knob(theirs, "repeat_penalty")["evidence"]["not_likeliest"] == 0
    assert trial["speed_source"] == "engine"
    assert min(trial["prompt_tokens_per_s"], trial["decode_tokens_per_s"]) > 0
    assert ollama.loaded() == []

    greedy = {"temperature": 0, "num_predict": 48, "num_ctx": 512}
    assert trial["reply"] == ollama.chat("small", STORY, **greedy, repeat_penalty=1)
    assert trial["reply"] != ollama.chat("small", STORY, **greedy)

    explanation = lab.json("explain", "ours", "theirs")
    assert explanation["changed"] == ["engine"]
    old, new = explanation["prompts"]["tokens"]
    (passage,) = explanation["prompts"]["passages"]
    assert (old - new, passage["b"]) == (21, "")
    assert "You are a helpful AI assistant" in passage["a"]
    assert "You are a helpful AI assistant" in lab.run("explain", "ours", "theirs").stdout

    (ranking,) = lab.json("leaderboard")["rankings"]
    assert [row["model"] for row in ranking["arms"]] == [ours["arms"][0]["model"]] * 2
    assert len(list(lab.folder.glob("results/leaderboard/models/*.html"))) == 1


def test_the_penalty_that_its_openai_route_hides_is_named_first(lab, ollama):
    with OpenAiOnly(ollama) as proxy:
        flags = ["--url", proxy.url, *suite(lab, STORY, max_tokens=4), "--order", "fixed"]
        shown = lab.run("round", "small", *flags).stdout.splitlines()

    assert shown[0].endswith("[repeat_penalty ignored]")
    first = shown[shown.index("Needs attention:") + 1]
    assert "repeat_penalty=1 is ignored: the server drops it, and applies a penalty" in first
    (report,) = lab.folder.glob("results/*/report.html")
    assert "applies a penalty of its own" in words(report.read_text(), "trust")


def test_a_prompt_that_does_not_fit_is_an_overflow_on_a_launched_ollama(lab, ollama):
    numbers = " ".join(str(100_003 * n) for n in range(1, 82))
    flags = [*suite(lab, numbers, "Hi", max_tokens=8), *QUICK, "--set", "context=256"]
    launch = ["--launch", shlex.join(ollama.command)]
    summary = lab.json("round", "small", *launch, *flags, "--no-verify", "--no-report")

    long, short = lab.lines(summary)
    assert (long["outcome"], long["score"]) == ("overflow", None)
    assert short["completion_tokens"] > 0


def test_other_loaded_models_are_warned_of_and_left_out_of_the_memory(lab, ollama):
    flags = ["tiny", "--url", ollama.url, *suite(lab, "Hi"), *QUICK, "--no-verify", "--no-report"]
    alone = lab.run("round", *flags, "--json")
    ollama.chat("small", "Hi", num_predict=1)
    beside = lab.run("round", *flags, "--json")

    assert "other models loaded" not in alone.stderr
    assert "Ollama has other models loaded: small:latest." in beside.stderr
    assert ollama.loaded() == ["small:latest"]
    peaks = [json.loads(run.stdout)["arms"][0]["peak_memory_bytes"] for run in (alone, beside)]
    assert peaks[1] < peaks[0] + real.model("gguf", "Q8_0").weights.size_bytes / 2


def test_the_effort_and_the_thinking_switch_reach_the_model(lab, ollama):
    question = reasoning.QUESTIONS["spiders"]
    flags = ["tiny", "--url", ollama.url, *suite(lab, question.text), *QUICK, "--no-report"]
    swept = lab.json("round", *flags, "--vary", "reasoning_effort=low,high")
    off = lab.json("round", *flags, "--set", "thinking=false")

    said = {t["arm"]: (t["reasoning"].strip(), t["reply"].strip()) for t in lab.lines(swept)}
    for arm, effort in zip(swept["arms"], ("low", "high"), strict=True):
        assert arm["settings"]["verified"]["reasoning_effort"] == "applied"
        assert said[arm["name"]] == (reasoning.thought(effort), reasoning.answer(question, effort))
    assert knob(off, "thinking")["verdict"] == "applied"
    assert lab.lines(off)[0]["reasoning"] == ""


def test_an_effort_is_ignored_by_a_model_that_cannot_think(lab, ollama):
    flags = ["--url", ollama.url, *suite(lab, "Hi"), *QUICK, "--set", "reasoning_effort=high"]
    assert "reasoning_effort=high is ignored" in lab.run("round", "plain", *flags, expect=3).stderr


def test_a_call_is_read_and_goes_back_into_the_prompt_with_its_result(ollama):
    settings = Settings(temperature=0, repeat_penalty=1, max_tokens=99, threads=1, gpu_layers=0)
    asking = Message(role="user", content=reasoning.CALL)
    call = ToolCall(name="add", arguments={"a": 2, "b": 3})
    later = [Message(role="assistant", content="", calls=[call]), Message(role="tool", content="5")]

    with Attached(ollama.url, None).start(Load("tiny"), settings, None) as server:
        reply = server.ask(request_for(server, Protocol(), settings, [asking], [ADD]))
        rendered = server.render(request_for(server, Protocol(), settings, [asking, *later], [ADD]))
        server.refresh(reply)

    calls = [(name, json.loads(raw)) for name, raw in reply.calls]
    assert calls == [("add", call.arguments)], reply
    assert '"arguments": {"a":2,"b":3}}\n</tool_call><|im_end|>\n<|im_start|>tool\n5' in rendered
    assert server.effective["gpu_layers"] == 0
