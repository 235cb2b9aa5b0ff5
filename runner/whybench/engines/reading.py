"""Reads a server's replies by its template's markup, and asks so that they can be read."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from whybench.engines.reply import Reply
from whybench.engines.spelling import BUDGET_FIELD
from whybench.markup import Markup, ReadReply, TemplateSampler, learn_markup
from whybench.markup.reading import REASONING_NAME
from whybench.records import ToolCall
from whybench.settings import Settings
from whybench.toolcalls import Tool, as_sent, read_arguments

if TYPE_CHECKING:
    from whybench.engines.server import Server

Objects = list[dict[str, Any]]

COMPLETIONS = "/v1/completions"
CHAT_FIELDS = ("messages", "tools", "chat_template_kwargs", "response_format")


def sampler_for(server: "Server") -> TemplateSampler:
    """Return a sampler that renders turns on this server, or here if it shows too little."""

    def render(messages: Objects, tools: Objects, thinking: bool) -> str | None:
        body = server.body(messages, Settings(thinking=thinking))
        return server.render(body | {"tools": tools} if tools else body)

    def render_here(messages: Objects, tools: Objects, thinking: bool) -> str | None:
        from whybench.engines.local_rendering import render_template  # few rounds need Jinja

        return render_template(str(server.template), messages, tools, thinking=thinking)

    if not REASONING_NAME.search(server.template or ""):
        return TemplateSampler(render)
    return TemplateSampler(render if server.renders else render_here, render_here)


def markup_of(server: "Server") -> Markup:
    return learn_markup(sampler_for(server), server.template or "")


def read_reply(
    server: "Server",
    reply: Reply,
    rendered: str | None,
    tools: Sequence[Tool] = (),
    *,
    starts_in_reasoning: bool = False,
) -> ReadReply:
    """Split a reply into reasoning, answer and calls, whatever the server has parsed of it."""
    markup, parser = server.markup.after(rendered or ""), server.parsers.get(_part(bool(tools)))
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


def parse_in_worker(server: "Server", split: ReadReply, tools: Sequence[Tool]) -> ReadReply | None:
    """Have a Python engine's own parser take the calls out of an answer. None if it finds none."""
    request = {"text": split.answer, "tools": as_sent((), tools, "native")[1]}
    parsed: Any = server.fetch("/parse-calls", request, tokens=0)
    if not (parsed and parsed["calls"]):
        return None
    calls = (
        ToolCall(name=str(call["name"]), arguments=read_arguments(call["arguments"]))
        for call in parsed["calls"]
    )
    return split._replace(answer=parsed["text"], calls=tuple(calls))


def adapt_request(server: "Server", route: str, body: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the route and the body to send in place of these.

    Where llama-server's parser does not know the template's markup, its chat route would drop the
    special tokens that mark the parts. The rendered prompt then goes to its completions route.
    """
    parser = server.parsers.get(_part(bool(body.get("tools"))))
    wants_raw_text = parser == "whybench" and server.parses_calls and body.get("stream")
    has_budget = parser and isinstance(body.get(BUDGET_FIELD), int)
    if not (wants_raw_text or has_budget) or (prompt := server.render(body)) is None:
        return route, body
    markup = server.markup.after(prompt)
    if has_budget:
        is_chat_route = server.parses_calls and not wants_raw_text
        body = body | _budget_fields(markup, prompt, body[BUDGET_FIELD], is_chat_route)
    if not wants_raw_text:
        return route, body
    kept = {key: value for key, value in body.items() if key not in CHAT_FIELDS}
    return COMPLETIONS, kept | {"prompt": prompt, "preserved_tokens": markup.tags}


def _part(has_tools: bool) -> Literal["reasoning", "calls"]:
    return "calls" if has_tools else "reasoning"


def _budget_fields(markup: Markup, prompt: str, budget: int, is_chat_route: bool) -> dict[str, Any]:
    """Name the tags to count between, in llama-server's fields. The workers read the same."""
    if not (tags := markup.turn.reasoning):
        return {}
    opened = markup.turn.opens_reasoning(prompt)
    start = " " * markup.opens_with_space + tags.opening
    # That route counts a line break after the prompt's opening tag, and so overruns a budget of 0.
    budget += is_chat_route and opened and prompt[-1].isspace()
    return {
        BUDGET_FIELD: budget,
        "reasoning_budget_tokens": budget,
        "reasoning_budget_start_tag": start,
        "reasoning_budget_end_tag": tags.closing,
        "reasoning_budget_message": "",
        "generation_prompt": start if opened else "",
    }
