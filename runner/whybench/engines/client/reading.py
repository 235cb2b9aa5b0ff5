"""Reads a server's replies by its template's markup."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from whybench.chat.markup import ReadReply
from whybench.chat.toolcalls.arguments import Tool, read_arguments
from whybench.chat.toolcalls.sending import as_sent
from whybench.engines.client.dig import dig
from whybench.engines.client.reply import Reply
from whybench.engines.client.server import Server, parser_key
from whybench.records.suite import ToolCall


def read_reply(
    server: Server,
    reply: Reply,
    rendered: str | None,
    tools: Sequence[Tool] = (),
    *,
    starts_in_reasoning: bool = False,
) -> ReadReply:
    """Split a reply into reasoning, answer and calls, whatever the server has parsed of it."""
    markup = server.markup.after(rendered or "")
    parser = server.parsers.get(parser_key(bool(tools)))
    is_split = server.parses_calls and (parser == "engine" if parser else server.splits_reasoning)
    opened = markup.turn.opens_reasoning(rendered or "")
    opened = (opened or (starts_in_reasoning and reply.was_cut_off)) and not is_split
    read = partial(markup.read, reply.content, opened=opened, cut_off=reply.was_cut_off)
    # Behind a server that shows no template, text that looks like a call may be a wrong one.
    knows_markup = server.template or markup.calls or not server.parses_calls
    own = read()
    if calls := [ToolCall(name=name, arguments=read_arguments(raw)) for name, raw in reply.calls]:
        own = own._replace(calls=tuple(calls))
    elif tools and knows_markup and not reply.parse_error:
        in_worker = parser == "engine" and not server.parses_calls
        own = (in_worker and parse_in_worker(server, own, tools)) or read(tools)
    reasoning = "\n\n".join(filter(None, [reply.reasoning, own.reasoning]))
    return own._replace(reasoning=reasoning)


def parse_in_worker(server: Server, split: ReadReply, tools: Sequence[Tool]) -> ReadReply | None:
    """Have a Python engine's own parser take the calls out of an answer. None if it finds none."""
    request = {"text": split.answer, "tools": as_sent((), tools, "native")[1]}
    parsed: Any = server.fetch("/parse-calls", request)
    if not dig(parsed, "calls"):
        return None
    calls = (
        ToolCall(name=str(call["name"]), arguments=read_arguments(call["arguments"]))
        for call in parsed["calls"]
    )
    return split._replace(answer=parsed["text"], calls=tuple(calls))
