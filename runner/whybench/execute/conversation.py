"""The requests of one trial: usually one, and for an agent or a retry, many."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from whybench.agents.memory import Said
from whybench.chat.markup import ReadReply
from whybench.chat.toolcalls.arguments import Tool
from whybench.chat.toolcalls.sending import as_sent, parse_prompted, with_own_names
from whybench.engines import Failure, Reply, Server, Stream
from whybench.engines.client.reading import read_reply
from whybench.engines.client.server import PLAIN_TEXT, estimate_tokens
from whybench.engines.likelihood import LikelihoodFailed, NoLikelihoods, continuation_logprobs
from whybench.errors import BadInput
from whybench.execute.reply_checks import check_signature, cut_short, flags_of, too_long
from whybench.records.digest import digest
from whybench.records.round import Arm, Flag, StopReason, Timing
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import Message

# No token is this long, so a reply beyond it has ignored its budget.
MAX_CHARS_A_TOKEN = 64
TEMPLATE_TOKENS = 128


class NoReply(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


@dataclass(frozen=True)
class Exchange:
    """One request, and what came of it."""

    reply: Reply
    message: Message
    stop_reason: StopReason
    flags: set[Flag]
    prompt_sha256: str | None
    request_sha256: str | None

    @classmethod
    def wordless(cls, reply: Reply, prompt: str | None, request: str | None) -> Self:
        silence = Message(role="assistant", content="")
        return cls(reply, silence, _stop_reason(reply, 0), set(), prompt, request)


class Conversation:
    def __init__(
        self, server: Server, arm: Arm, settings: Settings, on_tokens: Callable[[int], None]
    ) -> None:
        self._server = server
        self._arm = arm
        self._settings = settings
        self._budget = settings.max_tokens or 0
        self._on_tokens = on_tokens
        self.exchanges: list[Exchange] = []

    def count_tokens(self, messages: Sequence[Message], tools: Sequence[Tool]) -> int:
        return self._server.count_tokens(self._body(messages, tools))

    def ask(self, messages: Sequence[Message], tools: Sequence[Tool]) -> Said:
        body = self._body(messages, tools)
        return self._send(body, self._server.render(body), tools)

    def complete(self, text: str) -> Said:
        """Have the model go on from a text, with no chat template."""
        body = self._body([Message(role="user", content=text)], ())
        return self._send(body | {PLAIN_TEXT: text}, text, ())

    def _send(self, body: dict[str, Any], rendered: str | None, tools: Sequence[Tool]) -> Said:
        server = self._server
        tokens = len(server.tokenize(rendered)) or None
        if refusal := too_long(tokens, server.context):
            reply = Reply(failure=refusal)
        else:
            reply = server.ask(self._within_context(body, tokens), self._within_bounds)
            check_signature(self._arm, reply)
            counts_all = tokens or not self.exchanges  # later, a server may count only what is new
            if counts_all and (cut := cut_short(body, tokens, server.context, reply)):
                reply = replace(reply, failure=cut)
        if PLAIN_TEXT in body:
            message = Message(role="assistant", content=reply.content)
        else:
            message = self._understood(reply, rendered, tools)
        answered_s = None if reply.failure else reply.time_of(message.content)
        exchange = Exchange(
            replace(
                reply,
                timing=reply.timing.but(first_answer_token_s=answered_s),
                prompt_tokens=reply.prompt_tokens or tokens,
                reasoning_tokens=self._reasoning_tokens(reply, message),
            ),
            message,
            _stop_reason(reply, self._budget),
            flags_of(self._arm, reply, message, self._budget),
            prompt_sha256=None if rendered is None else digest(rendered),
            request_sha256=digest({key: body[key] for key in body if key not in ("model", "seed")}),
        )
        self._note(exchange)
        return Said(message, finished=exchange.stop_reason in ("stop", "unparsed"))

    def weigh(self, prefix: str, continuations: Sequence[str]) -> list[list[float]]:
        """Return the log-probability of each token of each continuation."""
        began, logprobs, failure = time.perf_counter(), [], None
        try:
            logprobs = continuation_logprobs(self._server, prefix, continuations)
        except LikelihoodFailed as failed:
            failure = failed.failure
        except NoLikelihoods:
            raise
        except BadInput as refused:
            failure = Failure("overflow", refused.cause)  # it can never be asked: no use retrying
        timing = Timing(total_s=time.perf_counter() - began)
        reply = Reply(finish_reason="stop", failure=failure, completion_tokens=0, timing=timing)
        self._note(Exchange.wordless(reply, digest(prefix), digest([prefix, continuations])))
        return logprobs

    def _note(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        if exchange.reply.failure:
            raise NoReply(exchange.reply.failure)

    def _body(self, messages: Sequence[Message], tools: Sequence[Tool]) -> dict[str, Any]:
        # The first request leaves the cache holding this trial alone, so later ones may use it.
        settings = self._settings.but(prompt_cache=True) if self.exchanges else self._settings
        return request_for(self._server, self._arm.requested.protocol, settings, messages, tools)

    def _within_context(self, body: dict[str, Any], tokens: int | None) -> dict[str, Any]:
        """Lower the budget to what the context holds, since some servers refuse a larger one."""
        if self._arm.is_managed or not (context := self._server.context):
            return body
        room = context - (tokens or estimate_tokens(body) + TEMPLATE_TOKENS)
        if not 0 < room < self._budget:
            return body
        return body | dict.fromkeys(self._server.spelling["max_tokens"], room)

    def _within_bounds(self, stream: Stream) -> bool:
        self._on_tokens(stream.tokens_seen)
        return stream.characters <= (self._budget + 256) * MAX_CHARS_A_TOKEN

    def _understood(self, reply: Reply, rendered: str | None, tools: Sequence[Tool]) -> Message:
        native = self._arm.requested.protocol.tools == "native"
        read = separate(reply, rendered, self._server, self._arm, tools if native else ())
        answer, calls = read.answer, read.calls
        if tools and not (native or calls or reply.parse_error):
            answer, calls = parse_prompted(answer)
        calls = with_own_names(calls, tools)
        return Message(role="assistant", content=answer, reasoning=read.reasoning, calls=calls)

    def _reasoning_tokens(self, reply: Reply, message: Message) -> int | None:
        if not message.reasoning:
            return reply.reasoning_tokens or 0
        if reply.reasoning_tokens or not self._server.renders:
            return reply.reasoning_tokens or None
        return len(self._server.tokenize(message.reasoning)) or None


def request_for(
    server: Server,
    protocol: Protocol,
    settings: Settings,
    messages: Sequence[Message],
    tools: Sequence[Tool],
) -> dict[str, Any]:
    turns, offered = as_sent(messages, tools, protocol.tools)
    body = server.body(turns, settings)
    return body | {"tools": offered} if offered else body


def separate(
    reply: Reply, rendered: str | None, server: Server, arm: Arm, tools: Sequence[Tool] = ()
) -> ReadReply:
    """Tell the reasoning, the answer and the calls apart, whether or not the server did."""
    return read_reply(server, reply, rendered, tools, starts_in_reasoning=arm.starts_in_reasoning)


def _stop_reason(reply: Reply, budget: int) -> StopReason:
    if reply.failure:
        return "context" if reply.failure.kind == "overflow" else reply.failure.kind
    if reply.parse_error:
        return "unparsed"
    if reply.finish_reason == "cancelled":
        return "runaway"
    if not reply.was_cut_off:
        return "stop"
    # Servers say "length" for both. Short of the budget, it was the context that ran out.
    return "context" if (reply.completion_tokens or budget) < budget else "length"
