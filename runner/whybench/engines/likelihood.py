"""How likely a model finds each of several continuations of a text."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import httpx

from whybench.engines.client.dig import dig, dig_list
from whybench.engines.client.reply import Failure
from whybench.engines.client.server import Server, query
from whybench.errors import BadInput, WhybenchError

TokenIds = list[int]

FILLER = "~"  # one whole character in every vocabulary, and the start of no real prompt
LOWEST_LOGPROB = -1e30  # llama-server gives the lowest float for a probability that underflowed
# Added to logits: the first lifts a token above all others, the second a rival above that one.
LIFT, LEAD = 100.0, 40.0
GREEDY = {"temperature": 0, "seed": 0, "mirostat": 0}
ONE_TOKEN: dict[str, Any] = {"id_slot": 0, "cache_prompt": True, "n_predict": 1, "n_probs": 1}


class NoLikelihoods(BadInput):
    """This server has no way to give them."""


class LikelihoodFailed(WhybenchError):
    """This request failed, on a server that does give likelihoods."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(
            f"The server gave no likelihoods: {failure.message}.",
            "Use a larger context: --set context=N."
            if failure.kind == "overflow"
            else "See the engine's log.",
        )
        self.failure = failure


def continuation_logprobs(
    server: Server, prefix: str, continuations: Sequence[str]
) -> list[list[float]]:
    """Return for each continuation, the natural logarithm of the probability of each of its tokens.

    The text is taken as it is, without a chat template. If a token spans the boundary, every
    continuation is scored from where that token starts, so that their sums stay comparable.
    """
    if not continuations:
        return []
    if not all(continuations):
        raise BadInput("An empty continuation has no likelihood.", "Give every choice some text.")
    props = query(server.http, "/props")
    is_worker = dig(props, "gives_logprobs") is True
    if not (is_worker or dig(props, "default_generation_settings")):
        if not server.is_alive():
            raise LikelihoodFailed(Failure("error", "it does not answer"))
        raise NoLikelihoods(
            f"The server at {server.http.base_url} has no way to score a given text: it is not a "
            "llama-server, and servers accept `echo` without giving the prompt's probabilities.",
            "Score by generation, or use llama.cpp, llama-cpp-python or MLX.",
        )
    lead, filler = _special_lead(server)
    context, tails = split_at_boundary(
        lead + _tokenize(server, prefix),
        [lead + _tokenize(server, prefix + text) for text in continuations],
    )
    needed = len(context) + max(map(len, tails))
    if server.context and needed >= server.context:
        message = f"a text of {needed} tokens exceeds the context of {server.context}"
        raise LikelihoodFailed(Failure("overflow", message))
    if server.requests is not None:
        server.requests += 1
    if not is_worker:
        return _LlamaServer(server, filler).score(context, tails)
    request = {"context": context, "continuations": tails}
    scored = _post(server, "/logprobs", request, len(context) + sum(map(len, tails)))
    return [[_logprob(value) for value in values] for values in scored["logprobs"]]


def split_at_boundary(
    prefix: TokenIds, wholes: Sequence[TokenIds]
) -> tuple[TokenIds, list[TokenIds]]:
    """Return the tokens that all texts share with the prefix, and each one's non-empty rest."""
    columns = zip(prefix, *(whole[:-1] for whole in wholes), strict=False)
    context = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
    if not context:
        raise BadInput(
            "No token comes before the continuation, so its first has no probability.",
            "Give a longer prefix.",
        )
    return context, [whole[len(context) :] for whole in wholes]


def _special_lead(server: Server) -> tuple[TokenIds, int]:
    """Return what the model wants before a text (but not after it), and the filler's token."""
    bare, marked = _tokenize(server, FILLER), _tokenize(server, FILLER, add_special=True)
    return list(takewhile(lambda token: token not in bare, marked)), bare[-1]


def _tokenize(server: Server, text: str, **options: bool) -> TokenIds:
    request = {"content": text, "add_special": False, "untemplated": True, **options}
    tokens = dig(_post(server, "/tokenize", request), "tokens")
    if not isinstance(tokens, list) or (text == FILLER and not tokens):
        raise LikelihoodFailed(Failure("error", "it does not tokenize"))
    return tokens


@dataclass
class _LlamaServer:
    """It gives probabilities only for tokens that it generates, so it is made to generate ours."""

    server: Server
    filler: int

    def score(self, context: TokenIds, tails: list[TokenIds]) -> list[list[float]]:
        try:
            # Without its last token, which a cached prompt reads again. Read in a batch, that token
            # would give the first continuation slightly other values than the rest.
            self._replace_cache(context[:-1] or [self.filler])
            return [self._forced(context, tail) or self._stepwise(context, tail) for tail in tails]
        finally:
            with suppress(LikelihoodFailed):
                self._replace_cache([self.filler])

    def _forced(self, context: TokenIds, tail: TokenIds) -> list[float] | None:
        """Weigh forced tokens in one request, if it works. Drafted ones may lack a figure."""
        if not self._suits_grammar(tail):
            return None
        grammar = "root ::= " + " ".join(f"<[{token}]>" for token in tail)
        try:
            steps = self._complete(context, n_predict=len(tail), grammar=grammar)
        except LikelihoodFailed as failed:
            if failed.failure.status == httpx.codes.BAD_REQUEST:  # too old for tokens in a grammar
                return None
            raise
        if [dig(step, "id") for step in steps if dig(step, "top_logprobs")] != tail:
            return None
        return [_logprob(dig(step, "logprob")) for step in steps]

    def _suits_grammar(self, tail: TokenIds) -> bool:
        """Say if a grammar is safe. Part of a character or an end of text, kills the server."""
        text = dig(_post(self.server, "/detokenize", {"tokens": tail}), "content")
        if not (isinstance(text, str) and text.isascii() and "\0" not in text):
            return False
        return _tokenize(self.server, text) == _tokenize(self.server, text, parse_special=False)

    def _stepwise(self, context: TokenIds, tail: TokenIds) -> list[float]:
        return [self._beside_filler(context + tail[:at], token) for at, token in enumerate(tail)]

    def _beside_filler(self, context: TokenIds, token: int) -> float:
        """Weigh a token by the filler's probability, and its odds when both are lifted."""
        steps = self._complete(context, logit_bias=[[self.filler, LIFT]])
        filler = _logprob(dig(steps, 0, "logprob") if dig(steps, 0, "id") == self.filler else None)
        if token == self.filler:
            return filler
        steps = self._complete(
            context,
            logit_bias=[[self.filler, LIFT + LEAD], [token, LIFT]],
            samplers=["top_k"],
            top_k=2,
            temperature=1,
            n_probs=2,
            post_sampling_probs=True,
        )
        shares = {dig(top, "id"): dig(top, "prob") for top in dig(steps, 0, "top_probs") or ()}
        if not (shares.get(token) and shares.get(self.filler)):
            raise LikelihoodFailed(Failure("error", f"it left out token {token}"))
        return min(0.0, filler + math.log(shares[token] / shares[self.filler]) + LEAD)

    def _replace_cache(self, tokens: TokenIds) -> None:
        self._complete(tokens, cache_prompt=False, n_probs=0, logit_bias=[[self.filler, LIFT]])

    def _complete(self, prompt: TokenIds, **changes: Any) -> list[Any]:
        request: dict[str, Any] = ONE_TOKEN | GREEDY | {"prompt": prompt} | changes
        answer = _post(self.server, "/completion", request, len(prompt) + request["n_predict"])
        return dig_list(answer, "completion_probabilities")


def _logprob(value: object) -> float:
    if isinstance(value, int | float) and LOWEST_LOGPROB < value <= 0:
        return float(value)
    raise LikelihoodFailed(Failure("error", f"it gave {value!s:.40} for a log-probability"))


def _post(server: Server, route: str, body: object, tokens: int = 0) -> dict[str, Any]:
    if isinstance(answer := server.fetch(route, body, tokens), Failure):
        raise LikelihoodFailed(answer)
    return answer
