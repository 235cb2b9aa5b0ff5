"""The protocol, and the checks on every reply."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.scripted.simulated import SimulatedEngine, executed, planned, rig, said
from whybench.agents.loop import prepare
from whybench.analysis.round_findings import summarise
from whybench.chat.prompts import prompt_for
from whybench.engines.client.reply import RawCall
from whybench.errors import Untrusted
from whybench.records import suite as suite_records
from whybench.records.settings import Protocol, Settings
from whybench.scoring.grader import Grader

SUM = suite_records.Test(id="sum", input="What is 2 + 2?", target="4", scorer="number")
ADD = {"name": "math.add", "description": "Adds.", "parameters": {"type": "object"}}
CALL = SUM.but(
    scorer="tool_call",
    target="",
    tools=(ADD,),
    options={"calls": [{"name": "math.add", "arguments": {"n": [3]}}]},
)


@pytest.fixture
def run(tmp_path):
    def run(test, *replies, context=None, signature=None, examples=(), **requested):
        script, run.bodies = iter(replies), []

        class Sized(SimulatedEngine):
            def start(self, *arguments):
                return with_context(super().start(*arguments), context)

        def respond(body, _):
            run.bodies.append(body)
            return next(script)

        only = rig(Sized(respond), **requested)
        arm = only.arm.but(effective={"context": context}, signature=signature or {})
        rigs = [replace(only, arm=arm)]
        run.saved = executed(planned(tmp_path, rigs, [test], examples=examples), rigs)
        return run.saved.trials()[0]

    return run


@contextmanager
def with_context(starting, context):
    with starting as server:
        server.effective = {"context": context}
        yield server


def test_examples_come_as_earlier_turns_and_share_the_template(run):
    examples = [SUM.but(input=f"What is {n} + 1?", target=str(n + 1)) for n in (5, 6, 7)]
    run(SUM, "4", examples=examples, protocol=Protocol(few_shot=2, prompt_template="Q: {prompt}"))
    turns = [turn["content"] for turn in run.bodies[0]["messages"]]
    assert turns == ["Q: What is 5 + 1?", "6", "Q: What is 6 + 1?", "7", "Q: What is 2 + 2?"]


def test_a_retry_never_hides_its_first_attempt(run):
    trial = run(SUM, "Hard to say.", "No idea.", "4", protocol=Protocol(retries=5))

    assert (trial.score, trial.first_attempt.outcome) == (1, "unparsed")
    assert [turn.content for turn in trial.turns[1::2]] == ["Hard to say.", "No idea.", "4"]
    assert trial.completion_tokens == 3
    assert [body["cache_prompt"] for body in run.bodies] == [False, True, True]
    (arm,) = summarise(run.saved.load()).arms
    assert (arm.score, arm.first_attempt_score, arm.retried) == (100, 0, 1)


def test_a_wrong_answer_is_not_retried(run):
    trial = run(SUM, "5", "4", protocol=Protocol(retries=1))
    assert (trial.score, trial.turns, trial.first_attempt) == (0, (), None)


@pytest.mark.parametrize(("extraction", "outcome"), [("lenient", "scored"), ("strict", "unparsed")])
def test_the_extraction_is_the_arms(run, extraction, outcome):
    assert run(SUM, "It comes to 4.", protocol=Protocol(extraction=extraction)).outcome == outcome


@pytest.mark.parametrize(
    ("keep", "kept", "lost"), [("head", "START", "END"), ("tail", "END", "START")]
)
def test_truncation_keeps_the_end_that_was_asked_for_and_says_so(run, keep, kept, lost):
    long = SUM.but(input=f"START {'filler ' * 2000}END", max_tokens=100)
    trial = run(long, "4", context=1000, protocol=Protocol(truncation=keep))

    sent = run.bodies[0]["messages"][0]["content"]
    assert (kept in sent, lost in sent, trial.flags) == (True, False, ("truncated",))
    assert 2800 < len(sent) < 3000  # at three characters a token


@pytest.mark.parametrize(
    ("read", "outcome"),
    [(2048, "overflow"), (2500, "overflow"), (3900, "scored"), (None, "scored")],
)
def test_a_server_that_read_implausibly_few_tokens_cut_the_prompt(run, read, outcome):
    assert run(SUM.but(input="word " * 3000), said("4", prompt_tokens=read)).outcome == outcome


@pytest.mark.parametrize(
    ("reply", "settings", "setting"),
    [
        (said("4", reasoning="Hmm. " * 120), Settings(thinking=False), "thinking"),
        (said("<think>Hmm.</think>4"), Settings(thinking=False), "thinking"),
        (said("4", completion_tokens=40), Settings(max_tokens=10), "max_tokens"),
        (said("<think>\n\n</think>4", completion_tokens=10), Settings(thinking=False), None),
    ],
)
def test_a_reply_that_breaks_a_setting_marks_it_as_ignored(run, reply, settings, setting):
    assert run(SUM, reply, settings=settings).score == 1
    assert summarise(run.saved.load()).arms[0].ignored == ((setting,) if setting else ())


@pytest.mark.parametrize("other", [{"model": "b"}, {"fingerprint": "b2"}])
def test_another_model_or_build_answering_ends_the_round(run, other):
    with pytest.raises(Untrusted, match="is answering"):
        run(SUM, said("4", **other), signature={"model": "a", "build": "b1"})


def test_a_native_call_is_graded_under_the_tools_own_name(run):
    trial = run(CALL, said("", calls=(RawCall("math_add", '{"n": 3}'),)))
    assert (trial.score, trial.calls[0].name) == (1, "math.add")
    assert run.bodies[0]["tools"][0]["function"]["name"] == "math_add"


def test_a_call_that_a_server_left_in_the_text_is_unparsed_unless_it_was_prompted(run):
    left = '<tool_call>{"name": "math_add", "arguments": {"n": 3}}</tool_call>'
    assert run(CALL, left).outcome == "unparsed"
    text = 'CALL math.add {"n": 3}'
    assert run(CALL, text, protocol=Protocol(tools="prompted")).score == 1
    assert "tools" not in run.bodies[0]


PLANET = suite_records.Test(
    id="p", input="Red?", choices=("Venus", "Mars", "Pluto", "Io"), target="Mars", scorer="choice"
)


@pytest.mark.parametrize("order", range(4))
@pytest.mark.parametrize("labels", ["letter", "bracket", "digit", "instruction"])
def test_the_right_option_scores_wherever_it_stands_and_however_it_is_labelled(run, labels, order):
    protocol = Protocol(label_format=labels, option_order=order)
    lines = prompt_for(PLANET, protocol).splitlines()
    right, wrong = (next(n.split()[0] for n in lines if n.endswith(end)) for end in ("Mars", "Io"))

    assert run(PLANET, wrong, protocol=protocol).score == 0
    trial = run(PLANET, right, protocol=protocol)
    assert Grader(Settings(), protocol).mark_again(PLANET, trial).score == trial.score == 1


@pytest.mark.parametrize("order", range(3))
def test_likelihood_picks_the_best_mean_over_tokens(run, monkeypatch, order):
    def logprobs(_, prefix, options):
        assert prefix == "Question: Red?\nAnswer:"
        return [[-1, -1, -1] if option == " Mars" else [-2] for option in options]

    monkeypatch.setattr("whybench.execute.conversation.continuation_logprobs", logprobs)
    protocol = Protocol(scoring="likelihood", option_order=order)
    trial = run(PLANET, protocol=protocol)

    assert (trial.score, len(trial.logprobs), run.bodies) == (1, 4, [])
    assert Grader(Settings(), protocol).mark_again(PLANET.but(target="A"), trial).score == 0


def test_a_speed_test_runs_to_its_own_length_and_enters_no_score(run):
    trial = run(SUM.but(measure="speed", max_tokens=64), "4", settings=Settings(max_tokens=9))
    assert (run.bodies[0]["ignore_eos"], run.bodies[0]["max_tokens"]) == (True, 64)
    assert (trial.score, summarise(run.saved.load()).arms[0].score) == (None, None)


def test_a_task_that_cannot_fit_its_window_is_an_overflow(run):
    task = prepare(SUM.but(scorer="task", task=suite_records.Task(world="refunds")))
    assert (run(task, context=128).outcome, run.bodies) == ("overflow", [])
