"""A server that refuses for a while, or never lets go of a request."""

import fcntl
import json
import os
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

import whybench
from tests.scripted.server import ScriptedServer
from whybench.engines import Server
from whybench.engines.client.connection import Client
from whybench.engines.client.field_names import COMMON
from whybench.engines.client.timeouts import Timeouts
from whybench.errors import TimeUp
from whybench.execute.deadline import cut_off_at
from whybench.records.settings import Settings
from whybench.system.process import run_tool

pytestmark = pytest.mark.filterwarnings("ignore::whybench.WhybenchWarning")
JUDGED = {"input": "Q-essay", "scorer": "judge", "options": {"rubric": "Be kind."}}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr("whybench.execute.supervisor.PAUSES_S", [0])
    monkeypatch.setattr("whybench.execute.deadline.GRACE_S", 0.2)


def run(server, **config):
    plain = {"suite": ["four.jsonl"], "order": ["fixed"], "no_verify": True, "no_report": True}
    return whybench.run(url=server.url, **plain | config).to_dict()


def refuse_from(server, part, status, times):
    """Have it refuse whatever it is asked, so many times, from the first prompt with this part."""
    respond, refusals = server.respond, iter(range(times))

    def reloading(body):
        action = respond(body)
        is_down = any(part in note["prompt"] for note in server.asked)
        if is_down and next(refusals, None) is not None:
            return {"status": status, "message": "no model is loaded"}
        return action

    server.respond = reloading


def ask(script, **fields):
    with ScriptedServer(script) as scripted, Client(scripted.url) as http:
        server = Server(http, "m", COMMON, **fields)
        return server.ask(server.body("Hello.", Settings())), scripted.asked


@pytest.mark.parametrize("status", [404, 400])
def test_a_server_that_refuses_all_while_it_reloads_costs_no_trial(lab, serve, status):
    refuse_from(server := serve(), "Q-b", status, times=4)
    assert run(server)["arms"][0]["outcomes"] == {"scored": 4}


def test_a_judge_that_refuses_while_it_reloads_costs_no_grade(lab, serve):
    judge = serve(replies={"Be kind.": {"content": ['{"reason": "Kind.", "points": 20}']}})
    refuse_from(judge, "Be kind.", 404, times=4)
    suite = lab.write("judged.jsonl", json.dumps(JUDGED))
    assert run(serve(), suite=[suite], judge=judge.url)["arms"][0]["score"] == 100


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(monkeypatch, as_date):
    waits = []
    monkeypatch.setattr(Server, "_wait", lambda _, seconds: not waits.append(seconds))
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=600), usegmt=True)
    busy = {"status": 429, "message": "busy", "retry_after": later if as_date else "600"}
    reply, asked = ask({"replies": {"": busy}})
    assert (reply.failure.status, len(asked)) == (429, 5)
    assert waits == [pytest.approx(600, abs=60)] * 5


def test_retry_after_is_honoured_without_a_stream_too(monkeypatch):
    waits = []
    monkeypatch.setattr(Server, "_wait", lambda _, seconds: not waits.append(seconds))
    busy = {"status": 429, "message": "busy", "retry_after": "7"}
    with ScriptedServer({"replies": {"": busy}}) as scripted, Client(scripted.url) as http:
        server = Server(http, "m", COMMON)
        failure = server.fetch("/v1/chat/completions", server.body("Q", Settings()))
    assert (failure.status, waits) == (429, [7] * 5)


def test_a_pause_ends_at_the_limit_of_silence_or_with_a_reason_to_halt():
    script = {"replies": {"": {"status": 503, "message": "busy", "retry_after": "9" * 400}}}
    assert len(ask(script, timeouts=Timeouts(gap_s=0.3))[1]) == 1
    assert len(ask(script, reason_to_halt=lambda: "time is up")[1]) <= 1


@pytest.mark.parametrize(("ending", "gap_s"), [("data: [DONE]\n\n", 3600), ("\n", 0.5)])
def test_a_whole_reply_on_a_connection_that_stays_open_is_an_answer(ending, gap_s):
    script = {"replies": {"": {"content": ["ok"], "stays_open_after": ending}}}
    reply, _ = ask(script, timeouts=Timeouts(gap_s))
    assert (reply.failure, reply.content, reply.completion_tokens) == (None, "ok", 1)


def test_counts_and_times_beyond_reason_are_unknown():
    timings = {"predicted_n": 5, "predicted_ms": 10**400, "prompt_n": 5, "prompt_ms": 1e-320}
    action = {"content": ["ok"], "usage": {"prompt_tokens": 10**400}, "extra": {"timings": timings}}
    reply, _ = ask({"replies": {"": action}})
    assert (reply.content, reply.prompt_tokens) == ("ok", None)
    assert reply.timing.decode_tokens_per_s is reply.timing.prompt_tokens_per_s is None


@pytest.mark.parametrize("part", ["", "Invent"], ids=["first request", "probe"])
def test_until_cuts_a_request_that_hangs_before_the_trials(lab, serve, part):
    with pytest.raises(TimeUp, match="--until"):
        run(serve(replies={part: {"hang": True}}), until="1s", no_verify=False)
    assert not (lab.folder / "results").exists()


def test_until_cuts_the_wait_for_another_round(lab, serve):
    with open(os.environ["WHYBENCH_HOST_LOCK"], "w") as first:  # noqa: PTH123
        fcntl.flock(first, fcntl.LOCK_EX)
        with pytest.raises(TimeUp):
            run(serve(), until="1s")


def test_until_cuts_a_download_or_a_build_in_a_child():
    with pytest.raises(TimeUp), cut_off_at(time.time()):
        run_tool(["sleep", "600"], job="download", remedy="")
