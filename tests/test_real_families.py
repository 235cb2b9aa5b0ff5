"""Each family's markup, as a real model writes it on real engines."""

import json

import pytest

from tests import real, tiny
from tests.chat.markup.engines import started
from tests.tiny.families import ANSWER, ARGUMENTS, FAMILIES, REASONING
from tests.tiny.lessons import ADD
from tests.tiny.rounds import CONTEXT
from whybench.engines.client.reading import read_reply
from whybench.execute.conversation import request_for
from whybench.execute.readability import check_calls, check_reasoning
from whybench.records.settings import GREEDY, Protocol, Settings
from whybench.records.suite import Message, ToolCall

pytestmark = pytest.mark.real

ENGINES = [
    "llama.cpp",
    "mlx",
    pytest.param("llama-cpp-python", marks=pytest.mark.compiled),
    pytest.param("llama.cpp@source", marks=pytest.mark.compiled),
]
THINKING = Settings(**GREEDY, thinking=True, max_tokens=100, sampler_seed=0)
BY_NAME = {family.name: family for family in FAMILIES}
# DeepSeek's template shows no tools, and Jinja's sandbox refuses Kimi's past calls.
MAY_FALL_BACK = ("DeepSeek V3.1", "Kimi K2")


def ask(server, prompt, settings, tools=()):
    body = request_for(server, Protocol(), settings, [Message(role="user", content=prompt)], tools)
    reply = server.ask(body)
    assert (reply.failure, reply.parse_error) == (None, None)
    read = read_reply(server, reply, server.render(body), tools)
    return read._replace(reasoning=read.reasoning.strip(), answer=read.answer.strip())


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
@pytest.mark.parametrize("engine", ENGINES)
def test_reasoning_answer_and_call_are_read(engine, family):
    with started(engine, tiny.template(family.template)) as server:
        reasoning = check_reasoning(server)
        calls = check_calls(server, reasoning, pinned=True)
        server.parsers = {"reasoning": reasoning.parser, "calls": calls.parser}

        assert ask(server, family.question, THINKING)[:3] == (REASONING, ANSWER, ())
        assert ask(server, family.question, THINKING.but(max_tokens=12)).answer == ""
        if family.has_switch:
            assert ask(server, family.question, THINKING.but(thinking=False))[:2] == ("", ANSWER)

        cut = ask(server, family.question, THINKING.but(reasoning_budget=4))
        assert cut.reasoning.split() == REASONING.split()[: len(cut.reasoning.split())]
        # The newest builds' raw route cannot be told that the prompt has opened the reasoning.
        is_raw_and_opened = reasoning.parser == "whybench" and not family.opening
        if not (engine == "llama.cpp@source" and is_raw_and_opened):
            assert 2 <= len(cut.reasoning.split()) <= 4

        if calls.problem:
            assert family.name in MAY_FALL_BACK
        else:
            thought = REASONING if family.reasons(calls=True) else ""
            call = ToolCall(name="add", arguments=ARGUMENTS)
            assert ask(server, family.request, THINKING, [ADD])[:3] == (thought, "", (call,))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_round_scores_a_family_whose_markup_the_engine_does_not_know(lab, engine):
    family = BY_NAME["Muse Glimmer"]
    call = json.dumps({"name": "add", "arguments": ARGUMENTS})
    tests = [
        {"id": "answer", "input": family.question, "target": ANSWER, "scorer": "exact"},
        {
            "id": "call",
            "input": family.request,
            "target": call,
            "scorer": "tool_call",
            "tools": [ADD],
        },
    ]
    lab.write("muse.jsonl", "\n".join(map(json.dumps, tests)))
    summary = lab.json(
        *("round", tiny.polyglot(), *real.quickly(engine), "--suite", "muse.jsonl", "--no-report"),
        *("--set", f"context={CONTEXT}", "--no-verify"),
        *("--order", "fixed", "--set", f"chat_template={tiny.template(family.template)}"),
    )
    trials = lab.lines(summary)
    assert [(trial["score"], trial["reasoning"]) for trial in trials] == [(1, REASONING)] * 2
    assert trials[0]["first_answer_token_s"] > trials[0]["first_token_s"]
