"""Real sockets, and a clock that the server moves on."""

import time

import pytest

from tests.scripted.server import ScriptedServer
from tests.scripted.simulated import said
from whybench.engines import Server
from whybench.engines.client.connection import Client
from whybench.engines.client.field_names import COMMON
from whybench.engines.client.timeouts import Timeouts, Watchdog
from whybench.records.round import Timing
from whybench.records.settings import Settings

MINUTE = 60
LARGE, SMALL = Timeouts.for_model(int(70e9)), Timeouts.for_model(int(1e8))
LONG_PROMPT = "word " * 20_000


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr("whybench.engines.client.timeouts.POLL_S", 0.002)
    now = [0]

    def tokens_after(silences):
        for seconds in silences:
            time.sleep(0.02)  # for the client to hear the last token
            now[0] += seconds
            time.sleep(0.02)  # for the watchdog to look
            yield "word "

    def ask(patience, prompt, silences, **fields):
        script = {"replies": {"": {"content": tokens_after(silences), "hang": len(silences) == 1}}}
        with ScriptedServer(script) as scripted, Client(scripted.url) as http:
            server = Server(http, "m", COMMON, timeouts=patience, **fields)
            server.watchdog = Watchdog(lambda: now[0])
            return server.ask(server.body(prompt, Settings()))

    return ask


def test_ten_silent_minutes_over_a_long_prompt_are_no_hang(ask):
    assert ask(SMALL, LONG_PROMPT, [10 * MINUTE, 1]).failure is None


def test_a_reply_may_stream_for_half_an_hour(ask):
    reply = ask(LARGE, "Hello.", [3 * MINUTE] * 10)
    assert (reply.failure, reply.completion_tokens) == (None, 10)


def test_the_same_silence_is_a_hang_after_a_short_prompt(ask):
    assert ask(SMALL, "Hello.", [10 * MINUTE]).failure.kind == "timeout"


def test_a_request_is_cut_off_when_there_is_a_reason_to_halt(ask):
    failure = ask(LARGE, "Hello.", [0], reason_to_halt=lambda: "no memory").failure
    assert (failure.kind, failure.message) == ("error", "no memory")


def test_the_limits_grow_with_the_model_and_follow_its_measured_pace():
    assert SMALL.gap_s < 3 * MINUTE < 8 * MINUTE < LARGE.gap_s
    slow = said("", prompt_tokens=20, timing=Timing(first_token_s=5))
    assert SMALL.paced_by(slow).prompt_token_s == 2.5
    assert Timeouts(gap_s=30).paced_by(slow) == Timeouts(gap_s=30), "the user's own limit stays"
