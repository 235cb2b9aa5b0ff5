"""Effort, thinking, budgets, stalls and tool calls, with a model that reasons, on real engines."""

import json

import pytest

from tests import real, tiny
from tests.tiny.lessons import ADD
from tests.tiny.reasoning import (
    AFTER_RESULT,
    BROKEN_CALL,
    CALL,
    EFFORTS,
    ENDLESS,
    ENDLESS_AT_HIGH,
    GARBLED,
    LOOP,
    QUESTIONS,
    answer,
    thought,
)
from tests.tiny.rounds import QUIZ, graded, on_both_engines, run_round, verdicts
from whybench.engines import Load
from whybench.execute.conversation import request_for
from whybench.records.settings import GREEDY, Protocol, Settings
from whybench.records.suite import Message, ToolCall

pytestmark = pytest.mark.real


@on_both_engines
def test_the_effort_sweep_shows_what_each_level_buys_and_where_it_stalls(lab, engine):
    tests = QUIZ | {"liar": graded(ENDLESS_AT_HIGH)}
    summary = run_round(lab, engine, tests, "--config", "effort-sweep", max_tokens=128)

    low, medium, high = summary["arms"]
    assert [arm["score"] for arm in (low, medium, high)] == [40, 80, 80]
    assert 0 < low["reasoning_tokens"] < medium["reasoning_tokens"] < high["reasoning_tokens"]
    assert (medium["outcomes"], high["outcomes"]) == ({"scored": 5}, {"scored": 4, "stalled": 1})
    proofs = [f["verdict"] for f in summary["findings"] if f["subject"] == "reasoning_effort"]
    assert proofs == 3 * ["applied"]

    trials = {(trial["arm"], trial["test"]): trial for trial in lab.lines(summary)}
    for effort in EFFORTS:
        for name, question in QUESTIONS.items():
            trial = trials[f"reasoning_effort={effort}", name]
            assert trial["reasoning"].strip() == thought(effort)
            assert trial["reply"] == answer(question, effort)
            assert trial["first_token_s"] < trial["first_answer_token_s"] <= trial["total_s"]
    stall = trials["reasoning_effort=high", "liar"]
    assert (stall["stop_reason"], stall["score"], stall["looped"]) == ("length", 0, True)
    assert (stall["reply"], stall["first_answer_token_s"]) == ("", None)
    assert stall["reasoning"].startswith(LOOP)


@on_both_engines
def test_thinking_can_be_turned_on_and_off(lab, engine):
    summary = run_round(lab, engine, QUIZ, "--vary", "thinking=true,false")

    on, off = summary["arms"]
    assert (on["score"], off["score"]) == (75, 25)
    assert on["reasoning_tokens"] > off["reasoning_tokens"] == 0
    proofs = [f["verdict"] for f in summary["findings"] if f["subject"] == "thinking"]
    assert proofs == 2 * ["applied"]
    thoughts = {(trial["arm"], trial["reasoning"].strip()) for trial in lab.lines(summary)}
    assert thoughts == {(on["name"], thought("medium")), (off["name"], "")}


@on_both_engines
@pytest.mark.parametrize("opened_by", ["model", "template"])
def test_a_budget_ends_an_endless_thought_and_spares_a_short_one(lab, engine, opened_by):
    settings = {"reasoning_budget": 30, "max_tokens": 64}
    if opened_by == "template":
        settings["chat_template"] = lab.write("opening.jinja", tiny.opening_template())
    tests = {"endless": graded(ENDLESS), "short": QUIZ["grass"]}
    summary = run_round(lab, engine, tests, **settings)

    assert verdicts(summary, "knob")["reasoning_budget"] == "applied"
    assert summary["arms"][0]["score"] == 100
    endless, short = lab.lines(summary)
    assert endless["reasoning_tokens"] == pytest.approx(30, abs=2)  # engines differ on newlines
    assert (endless["stop_reason"], endless["reply"]) == ("stop", answer(ENDLESS, "medium"))
    assert short["reasoning"].strip() == thought("medium")


@on_both_engines
def test_a_budget_of_zero_allows_no_thought_although_the_template_opens_one(lab, engine):
    opening = lab.write("opening.jinja", tiny.opening_template())
    settings = {"reasoning_budget": 0, "max_tokens": 64, "chat_template": opening}
    (trial,) = lab.lines(
        run_round(lab, engine, {"endless": graded(ENDLESS)}, "--no-verify", **settings)
    )

    assert (trial["outcome"], trial["score"]) == ("scored", 1)
    assert trial["reasoning_tokens"] <= 1


def test_a_reply_has_room_for_a_budget_above_the_usual_allowance(lab):
    tests = {"grass": QUIZ["grass"] | {"max_tokens": 32}}
    settings = {"reasoning_budget": 30_000, "context": None}
    summary = run_round(lab, "llama.cpp", tests, "--no-verify", **settings)

    (trial,) = lab.lines(summary)
    assert trial["max_tokens"] == 30_032
    assert summary["arms"][0]["settings"]["effective"]["context"] > 30_032


def calling(prompt):
    target = json.dumps({"name": "add", "arguments": {"a": 2, "b": 3}})
    return {"input": prompt, "tools": [ADD], "scorer": "tool_call", "target": target}


@on_both_engines
def test_a_call_after_reasoning_is_read_and_a_botched_one_does_no_harm_to_the_round(lab, engine):
    tests = {"botched": calling(BROKEN_CALL), "right": calling(CALL)}
    summary = run_round(lab, engine, tests, "--no-verify")

    botched, right = lab.lines(summary)
    assert right["calls"] == [{"name": "add", "arguments": {"a": 2, "b": 3}}]
    assert (right["score"], right["reply"]) == (1, "")
    assert right["reasoning"].strip() == thought("medium")
    assert right["unbroken"]
    if engine == "mlx":
        assert botched["score"] == 0
    else:  # llama-server's grammar does not let the model write arguments that are not JSON
        assert [set(call["arguments"]) for call in botched["calls"]] == [{"a", "b"}]


@on_both_engines
def test_the_model_answers_by_the_result_of_its_call(engine, tmp_path):
    runner = real.engine(engine)
    load = Load(str(real.model(runner.format, source=tiny.reasoner()).path))
    settings = Settings(**GREEDY, max_tokens=16, sampler_seed=1, thinking=False, context=512)
    call = ToolCall(name="add", arguments={"a": 2, "b": 3})
    turns = [
        Message(role="user", content=CALL),
        Message(role="assistant", content="", calls=[call]),
    ]

    with runner.start(load, runner.complete(load, settings), tmp_path / "log") as server:
        for result, expected in AFTER_RESULT.items():
            messages = [*turns, Message(role="tool", content=result)]
            body = request_for(server, Protocol(), settings, messages, [ADD])
            assert server.ask(body).content == expected


def test_a_reply_that_llama_server_cannot_parse_is_the_models_failure_and_costs_no_restart(lab):
    tests = {"garbled": {"input": GARBLED, "target": "comes", "scorer": "contains"}}
    summary = run_round(lab, "llama.cpp@9222", tests | {"next": QUIZ["grass"]}, "--no-verify")

    garbled, following = lab.lines(summary)
    assert (garbled["outcome"], garbled["score"]) == ("unparsed", 0)
    assert garbled["reasoning"].strip() == thought("medium")
    assert (summary["status"], summary["arms"][0]["score"]) == ("complete", 50)
    assert following["unbroken"]
    assert following["requests_since_start"] == garbled["requests_since_start"] + 1


def test_four_requests_in_flight_each_get_a_whole_context_on_llama_cpp(lab):
    flags = ["--vary", "concurrency=1,4"]
    summary = run_round(lab, "llama.cpp", QUIZ, *flags, context=1024, max_tokens=128)

    alone, together = summary["arms"]
    assert (alone["shared_trials"], together["shared_trials"]) == (0, len(QUIZ))
    assert alone["score"] == together["score"] > 0
    effective, verified = (together["settings"][state] for state in ("effective", "verified"))
    assert (effective["slots"], effective["context"]) == (4, 1024)
    assert (verified["concurrency"], verified["context"]) == ("applied", "applied")
    assert lab.json("explain", "latest:1", "latest:2")["changed"] == ["settings.concurrency"]
