import json
import math
from functools import cache

import httpx
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.scripted.server import Handler, ScriptedServer
from whybench.engines import Server
from whybench.engines.client.connection import Client
from whybench.engines.likelihood import LikelihoodFailed, continuation_logprobs, split_at_boundary
from whybench.errors import BadInput, WhybenchError

BOS, EOS = 1, 2


def planted(prompt, token):
    return -(token % 7 + len(prompt)) / 4


@cache
def listener():
    class Answering(Handler):
        def do_GET(self):
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            response = self.server.answer(httpx.Request(self.command, self.path, content=content))
            self.send_json(response.status_code, json.loads(response.content or "{}"))

        do_POST = do_GET

    server = ScriptedServer({})
    server.RequestHandlerClass = Answering
    return server.__enter__()


def served(answer):
    listener().answer = answer
    return Server(Client(listener().url), "m", {})


class ScriptedLlamaServer:
    """A token to a character, between a BOS and an EOS, with planted log-probabilities."""

    def __init__(self, fault=None):
        self.fault, self.completions = fault, []

    def client(self):
        return served(self.answer)

    def answer(self, request):
        body, route = json.loads(request.content or "{}"), request.url.path
        if route == "/props":
            return httpx.Response(200, json={"default_generation_settings": {"n_ctx": 99}})
        if route == "/detokenize":
            return httpx.Response(200, json={"content": "".join(map(chr, body["tokens"]))})
        if route == "/tokenize":
            tokens = list(map(ord, body["content"]))
            tokens = [BOS, *tokens, EOS] if body["add_special"] else tokens
            return httpx.Response(200, json={"tokens": tokens})
        self.completions.append(body)
        if "grammar" in body and self.fault in (400, 500):
            return httpx.Response(self.fault, json={"error": {"message": "no grammar"}})
        return httpx.Response(200, json={"completion_probabilities": list(self.steps(body))})

    def steps(self, body):
        prompt, lifts = body["prompt"], dict(body.get("logit_bias", ()))
        if body.get("post_sampling_probs"):
            odds = {token: math.exp(planted(prompt, token) + lifts[token]) for token in lifts}
            yield {"top_probs": [{"id": t, "prob": odds[t] / sum(odds.values())} for t in odds]}
            return
        forced = [int(word[2:-2]) for word in body.get("grammar", "").split()[2:]]
        for at, token in enumerate(forced or lifts):
            if self.fault == "drafted" and at:
                yield {"id": token, "logprob": 0.0, "top_logprobs": []}
            else:
                value = planted(prompt + forced[:at], token) if self.fault != "null" else None
                yield {"id": token, "logprob": value, "top_logprobs": [{}]}


@pytest.mark.parametrize("fault", [None, 400, "drafted"])
def test_each_token_gets_its_own_value_however_the_server_must_be_asked(fault):
    scored = continuation_logprobs(ScriptedLlamaServer(fault).client(), "ab", ["c~d", "é"])
    context = [BOS, *b"ab"]
    assert scored == [
        pytest.approx([planted(context + [0] * at, ord(c)) for at, c in enumerate(text)])
        for text in ("c~d", "é")
    ]


def test_the_prefix_is_read_afresh_once_and_then_displaced():
    scripted = ScriptedLlamaServer()
    continuation_logprobs(scripted.client(), "abc", ["d", "e", "f"])
    fresh = [body["prompt"] for body in scripted.completions if not body["cache_prompt"]]
    assert fresh == [[BOS, *b"ab"], [ord("~")]]
    assert [body["cache_prompt"] for body in scripted.completions] == [False, *[True] * 3, False]


@pytest.mark.parametrize("fault", [500, "null"])
def test_a_failure_is_never_a_likelihood(fault):
    with pytest.raises(LikelihoodFailed, match=r"no grammar|None for a log"):
        continuation_logprobs(ScriptedLlamaServer(fault).client(), "ab", ["c"])


def test_a_server_that_only_accepts_echo_is_said_to_have_no_way():
    def answer(request):
        if not request.url.path.startswith("/v1/"):
            return httpx.Response(404)
        return httpx.Response(200, json={"choices": [{"logprobs": {"token_logprobs": [-0.1]}}]})

    with pytest.raises(WhybenchError, match="no way to score") as raised:
        continuation_logprobs(served(answer), "ab", ["c"])
    assert not isinstance(raised.value, LikelihoodFailed)


def test_there_must_be_something_to_score_and_something_before_it():
    with pytest.raises(BadInput, match="empty continuation"):
        continuation_logprobs(ScriptedLlamaServer().client(), "ab", ["c", ""])
    with pytest.raises(BadInput, match="No token comes before"):
        split_at_boundary([1], [[2, 3]])


def test_a_merge_in_one_continuation_moves_the_boundary_for_all():
    assert split_at_boundary([1, 2], [[1, 2, 3], [1, 9]]) == ([1], [[2, 3], [9]])


TOKENS = st.lists(st.integers(0, 1), max_size=4).map(lambda rest: [0, *rest])


@given(TOKENS, st.lists(TOKENS, min_size=1, max_size=3))
def test_a_split_loses_no_token_and_leaves_each_text_some_to_score(prefix, wholes):
    assume(all(len(whole) > 1 for whole in wholes))
    context, tails = split_at_boundary(prefix, wholes)
    assert context == prefix[: len(context)]
    assert [context + tail for tail in tails] == wholes
    assert all(tails)
