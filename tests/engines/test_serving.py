import threading
import time
from socketserver import TCPServer

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.engines.client.connection import Client
from whybench.engines.client.server import CHAT, Server
from whybench.engines.client.timeouts import Timeouts
from whybench.engines.likelihood import LikelihoodFailed, continuation_logprobs
from whybench.engines.workers.serving import Handler, StopStrings, Token, shared_prefix
from whybench.records.settings import Settings

TEXT = st.text("ab\n", max_size=4)


@given(st.lists(TEXT), st.text("ab\n", min_size=1, max_size=3))
def test_a_stop_string_is_found_across_tokens_and_never_leaks(tokens, stop):
    stops, released = StopStrings([stop]), ""
    for token in tokens:
        released += stops.release(token)
        if stops.hit:
            break
    assert released + stops.held == "".join(tokens).partition(stop)[0]


def test_a_cached_prompt_still_has_its_last_token_evaluated():
    assert shared_prefix([1, 2, 3], [1, 2, 3]) == 2
    assert shared_prefix([1, 2, 3], [1, 9, 3, 4]) == 1
    assert shared_prefix([1], [1, 2, 3]) == 1


class ScriptedBackend:
    props = {"effective": {"context": 99}}

    def __init__(self):
        self.tokens, self.reading_s = [Token("a")], 0
        self.abandoned = threading.Event()

    def render(self, messages, arguments):
        return repr((messages, arguments))

    def tokenize(self, text, add_special=False):
        return list(text.encode()[:9])

    def reuse_cache(self, prompt, wanted):
        return 0

    def generate(self, prompt, request, budget, check):
        read_at = time.monotonic() + self.reading_s
        try:
            while time.monotonic() < read_at:
                check()
                time.sleep(0.005)
        except ConnectionError:
            self.abandoned.set()
            raise
        yield from self.tokens

    def logprobs(self, context, continuations, check):
        return [[-1.0] for _ in self.generate(context, {}, 1, check)]

    def peak_bytes(self):
        return 4096


@pytest.fixture
def backend():
    return ScriptedBackend()


@pytest.fixture
def server(backend):
    with TCPServer(("127.0.0.1", 0), type("Scripted", (Handler,), {"backend": backend})) as worker:
        threading.Thread(target=worker.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{worker.server_address[1]}") as http:
            yield Server(http, "model", {})
        worker.shutdown()


def test_drafts_are_reported_even_if_none_was_accepted(backend, server):
    undrafted = server.ask(server.body("Hi", Settings()))
    backend.tokens = [Token("a", drafted=2), Token("b", drafted=1)]
    drafted = server.ask(server.body("Hi", Settings()))
    assert (undrafted.drafted_tokens, undrafted.accepted_tokens) == (None, None)
    assert (drafted.drafted_tokens, drafted.accepted_tokens) == (3, 0)
    assert drafted.allocator_peak_bytes == 4096


def test_a_prompt_is_dropped_when_its_client_hangs_up(backend, server):
    backend.reading_s = 10
    with pytest.raises(httpx.ReadTimeout):
        server.http.post(CHAT, json=server.body("Hi", Settings()), timeout=0.3)
    assert backend.abandoned.wait(5)
    backend.reading_s = 0
    assert server.ask(server.body("Hi", Settings())).content == "a"


def test_arguments_that_are_not_json_are_refused(server):
    call = {"function": {"name": "f", "arguments": "{"}}
    reply = server.ask(server.body([{"role": "assistant", "tool_calls": [call]}], Settings()))
    assert reply.failure.status == 400


def test_likelihoods_that_never_come_are_a_timeout_and_are_dropped(backend, server):
    assert continuation_logprobs(server, "a", ["b"]) == [[-1.0]]
    backend.reading_s, server.timeouts = 10, Timeouts(gap_s=0.5)
    with pytest.raises(LikelihoodFailed) as raised:
        continuation_logprobs(server, "a", ["b"])
    assert raised.value.failure.kind == "timeout"
    assert backend.abandoned.wait(5)
