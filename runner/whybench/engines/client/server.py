"""The client for a running engine."""

import json
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.client import HTTPResponse
from typing import Any, Literal, NamedTuple

import httpx
from pydantic import JsonValue

from whybench.chat.markup import REASONING_NAME, Markup
from whybench.chat.markup_learning import TemplateSampler, learn_markup
from whybench.engines.client.api_key import ApiKey
from whybench.engines.client.connection import (
    BROKEN,
    Client,
    retry_after_s,
    timed_blocks,
    whole_body,
)
from whybench.engines.client.dig import dig, dig_list
from whybench.engines.client.field_names import BUDGET_FIELD, Prompt, Spelling, request_body
from whybench.engines.client.reply import Failure, Reply, refusal
from whybench.engines.client.stream import Stream, Translate
from whybench.engines.client.timeouts import POLL_S, WATCHDOG, Timeouts, Watchdog
from whybench.errors import WhybenchWarning
from whybench.records.round import Parsers
from whybench.records.settings import Settings
from whybench.units import format_duration

MAX_TRIES = 5  # of a request that is answered with Retry-After
QUIET_WAIT_S = 10
DAY_S = 86_400
CHARS_A_TOKEN = 3  # fewer than in most text, so that an estimate errs high
CHAT = "/v1/chat/completions"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
STREAMING = {"stream": True, "stream_options": {"include_usage": True}}
Watcher = Callable[[Stream], bool]  # is shown the reply as it grows, and says whether to go on


class ChatCall(NamedTuple):
    """A chat request in a server's own terms."""

    route: str
    request: dict[str, Any]
    translate: Translate | None = None

    def frame(self, own: object) -> object:
        return self.translate(own) if self.translate else own


def query(http: httpx.Client, route: str, body: object = None) -> Any:
    """Return the JSON at an optional route, or None if the server does not give it."""
    with suppress(httpx.HTTPError, ValueError):
        response = http.request("GET" if body is None else "POST", route, json=body)
        if response.is_success:
            key = ApiKey(http.headers.get("Authorization", "").removeprefix("Bearer "))
            return json.loads(key.masked(response.text))  # a server may list its own flags
    return None


@dataclass
class Server:
    http: Client
    model: str
    spelling: Spelling
    pid: int | None = None
    requests: int | None = None  # served so far; unknown for a server that we did not start
    template: str | None = None
    renders: bool = True  # can show a prompt as the model will see it
    effective: dict[str, JsonValue] = field(default_factory=dict)
    read_sampler: Callable[[], dict[str, JsonValue]] = dict
    refresh: Callable[[Reply], None] = lambda _: None  # some say what they are only once asked
    splits_reasoning: bool = False  # has been seen to set reasoning apart by itself
    parses_calls: bool = True  # False where tool calls are left in the text for us to read
    parsers: Parsers = field(default_factory=dict)
    bos_token: str | None = None
    warnings: list[str] = field(default_factory=list)  # for the user, about its present state
    mask: Callable[[str], str] = str  # a server or its model may quote our key
    last_failure: Failure | None = None
    timeouts: Timeouts = field(default_factory=lambda: Timeouts.for_model(None))
    watchdog: Watchdog = WATCHDOG
    reason_to_halt: Callable[[], str | None] = lambda: None  # asked often, on another thread

    @property
    def context(self) -> int | None:
        context = self.effective.get("context")
        return context if isinstance(context, int) else None

    @cached_property
    def markup(self) -> Markup:
        return learn_markup(sampler_for(self), self.template or "")

    @property
    def empties_cache(self) -> bool:
        """Say whether this client clears the prompt cache, for a server that has no switch."""
        return False

    def is_alive(self) -> bool:
        return query(self.http, "/v1/models") is not None

    def is_busy(self) -> bool:
        """Say whether it says that it is still at work on some request."""
        return any(dig(slot, "is_processing") for slot in dig_list(query(self.http, "/slots")))

    def body(self, prompt: Prompt, settings: Settings) -> dict[str, Any]:
        return {"model": self.model, **STREAMING, **request_body(prompt, settings, self.spelling)}

    def render(self, body: dict[str, Any]) -> str | None:
        """Return the prompt as the model will see it."""
        rendered = self.renders and dig(query(self.http, "/apply-template", body), "prompt")
        return rendered if isinstance(rendered, str) else None

    def tokenize(self, content: str | None, *, add_special: bool = True) -> list[int]:
        """Return a text's tokens. The list is empty if the server cannot tell them."""
        request = {"content": content, "add_special": add_special}
        return [] if content is None else dig_list(query(self.http, "/tokenize", request), "tokens")

    def count_tokens(self, body: dict[str, Any]) -> int:
        """Count a request's prompt tokens, or estimate them where the server cannot count."""
        return len(self.tokenize(self.render(body))) or estimate_tokens(body)

    def prepare(self, body: dict[str, Any]) -> ChatCall:
        """Do what must come before a request is timed, and put it in this server's terms."""
        return _adapt_request(self, body)

    def fetch(self, route: str, body: object, tokens: int = 0) -> dict[str, Any] | Failure:
        """Post a request that makes the model work on this many tokens before it can answer."""
        allowed_s = self.timeouts.gap_s + self.timeouts.prompt_token_s * tokens
        for _ in range(MAX_TRIES):
            with self.watchdog.watching(allowed_s, self.reason_to_halt) as watch:
                try:
                    with self.http.post_watched(route, body, watch) as response:
                        answer = whole_body(response)
                except BROKEN as error:
                    return watch.failure or Failure("error", f"{route} failed: {error}")
            if (wait_s := retry_after_s(response)) is None or not self._wait(wait_s):
                break
        if response.status == httpx.codes.OK and isinstance(answer, dict):
            return answer
        return watch.failure or refusal(answer, response.status)

    def ask_unstreamed(self, body: dict[str, Any], tokens: int) -> object:
        """Return a whole reply as the server's JSON, for what only that form is sure to hold."""
        whole = {key: value for key, value in body.items() if key not in STREAMING}
        call = self.prepare(whole | {"stream": False})
        return call.frame(self.fetch(call.route, call.request, tokens))

    def ask(self, body: dict[str, Any], watcher: Watcher = lambda _: True) -> Reply:
        """Send a request. Nothing that the server does raises: a failure is part of the reply."""
        for _ in range(MAX_TRIES):
            reply, wait_s = self._ask_once(body, watcher)
            if wait_s is None or not self._wait(wait_s):
                break
        reply = reply.masked(self.mask)
        self.splits_reasoning |= bool(reply.reasoning)
        self.last_failure = reply.failure
        return reply

    def _wait(self, seconds: float) -> bool:
        """Wait as the server asks, but no longer than it may be silent. Say whether to go on."""
        until = time.monotonic() + min(seconds, self.timeouts.gap_s)
        if seconds > QUIET_WAIT_S:
            said = f"The server asks for a pause of {format_duration(min(seconds, DAY_S))}."
            warnings.warn(said, WhybenchWarning, stacklevel=1)
        while time.monotonic() < until:
            if self.reason_to_halt():
                return False
            time.sleep(POLL_S)
        return seconds <= self.timeouts.gap_s

    def _ask_once(self, body: dict[str, Any], watcher: Watcher) -> tuple[Reply, float | None]:
        """Return the reply, and the seconds after which the server wants to be asked again."""
        if self.requests is not None:
            self.requests += 1
        stream, cancelled, heard, wait_s = Stream(), False, 0, None

        def on_data(stream: Stream) -> bool:
            nonlocal heard
            if stream.tokens_seen > heard:  # a keep-alive comment is no sign of life
                heard = stream.tokens_seen
                watch.heard(self.timeouts.gap_s)
            return watcher(stream)

        call = self.prepare(body)
        prompt_s = self.timeouts.prompt_token_s * estimate_tokens(body)
        began = time.perf_counter()
        with self.watchdog.watching(self.timeouts.gap_s + prompt_s, self.reason_to_halt) as watch:
            cut = None
            try:
                with self.http.post_watched(call.route, call.request, watch) as response:
                    wait_s = retry_after_s(response)
                    cancelled = _read(response, call, stream, began, on_data)
                    elapsed_s = time.perf_counter() - began
            except BROKEN as error:
                elapsed_s = time.perf_counter() - began
                cut = stream.failure or Failure("error", f"the connection failed: {error}")
        if cut := watch.failure or cut:
            if stream.finished_s is None:
                stream.failure = cut
            else:  # the reply is whole, whatever became of its connection
                elapsed_s = stream.finished_s
        return stream.reply(elapsed_s, cancelled=cancelled), wait_s


def estimate_tokens(body: dict[str, Any]) -> int:
    shown = json.dumps([body["messages"], body.get("tools")], ensure_ascii=False)
    return len(shown.encode(errors="replace")) // CHARS_A_TOKEN


def _read(
    response: HTTPResponse, call: ChatCall, stream: Stream, began: float, watcher: Watcher
) -> bool:
    """Read a response into the stream. Return True if the watcher cut the reply short."""
    content_type = response.getheader("content-type", "")
    if response.status != httpx.codes.OK:
        stream.failure = refusal(whole_body(response) or response.reason, response.status)
    elif content_type.startswith("application/json"):
        stream.take(call.frame(whole_body(response)), time.perf_counter() - began)
    else:
        translate = call.translate if content_type.startswith("application/x-ndjson") else None
        for block, elapsed_s in timed_blocks(response, began):
            stream.feed(block, elapsed_s, translate)
            if stream.failure or not watcher(stream):
                return not stream.failure
            if stream.is_done or (
                translate and stream.finished_s is not None
            ):  # Ollama's last line
                break
        stream.feed(b"\n", time.perf_counter() - began, translate)
    return False


Objects = list[dict[str, Any]]
COMPLETIONS = "/v1/completions"
PLAIN_TEXT = "prompt"  # a request with this field is completed, and its messages are not sent
CHAT_FIELDS = ("messages", "tools", "chat_template_kwargs", "response_format")


def sampler_for(server: Server) -> TemplateSampler:
    """Return a sampler that renders turns on this server, or here if it shows too little."""

    def render(messages: Objects, tools: Objects, thinking: bool) -> str | None:
        body = server.body(messages, Settings(thinking=thinking))
        return server.render(body | {"tools": tools} if tools else body)

    def render_here(messages: Objects, tools: Objects, thinking: bool) -> str | None:
        from whybench.engines.client.local_rendering import render_template  # few rounds need Jinja

        return render_template(str(server.template), messages, tools, thinking=thinking)

    if not REASONING_NAME.search(server.template or ""):
        return TemplateSampler(render)
    return TemplateSampler(render if server.renders else render_here, render_here)


def _adapt_request(server: Server, body: dict[str, Any]) -> ChatCall:
    """Choose the route and the body to send for a chat request.

    Where llama-server's parser does not know the template's markup, its chat route would drop the
    special tokens that mark the parts. The rendered prompt then goes to its completions route.
    """
    if PLAIN_TEXT in body:
        return ChatCall(COMPLETIONS, {k: v for k, v in body.items() if k not in CHAT_FIELDS})
    parser = server.parsers.get(parser_key(bool(body.get("tools"))))
    wants_raw_text = parser == "whybench" and server.parses_calls and body.get("stream")
    has_budget = parser and isinstance(body.get(BUDGET_FIELD), int)
    if not (wants_raw_text or has_budget) or (prompt := server.render(body)) is None:
        return ChatCall(CHAT, body)
    markup = server.markup.after(prompt)
    if has_budget:
        is_chat_route = server.parses_calls and not wants_raw_text
        body = body | _budget_fields(markup, prompt, body[BUDGET_FIELD], is_chat_route)
    if not wants_raw_text:
        return ChatCall(CHAT, body)
    kept = {key: value for key, value in body.items() if key not in CHAT_FIELDS}
    return ChatCall(COMPLETIONS, kept | {"prompt": prompt, "preserved_tokens": markup.tags})


def parser_key(has_tools: bool) -> Literal["reasoning", "calls"]:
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
