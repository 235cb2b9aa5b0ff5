"""Serves a Python engine through the part of llama-server's API that whybench uses.

Requests are served one at a time on the main thread: one slot, by construction.
"""

import json
import select
import socket
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import TCPServer
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING or __package__:
    from .budget import ReasoningBudget
else:
    from budget import ReasoningBudget

JsonObject = dict[str, Any]
Validator = Callable[[], None]  # raises ConnectionError once the client has hung up

# What a request that leaves a field out gets.
NEUTRAL: JsonObject = {
    **dict.fromkeys(["temperature", "top_k", "min_p", "presence_penalty", "frequency_penalty"], 0),
    **dict.fromkeys(["top_p", "repeat_penalty", "repetition_penalty"], 1),
    **dict.fromkeys(["cache_prompt", "ignore_eos"], False),
    **dict.fromkeys(["seed", "top_logprobs"], 0),
    "stop": [],
}


@dataclass
class Token:
    text: str
    ends_reply: bool = False
    drafted: int = 0  # tokens proposed since the one before
    accepted: bool = False  # it was one of those proposed
    # If `top_logprobs` asks: ids and their log-probabilities before any sampler, this token first.
    logprobs: list[tuple[int, float]] = field(default_factory=list)


class Backend(Protocol):
    props: JsonObject  # chat_template, bos_token, and the effective launch settings

    def render(self, messages: list[JsonObject], arguments: JsonObject) -> str: ...

    def tokenize(self, text: str, *, add_special: bool = False) -> list[int]: ...

    def decode(self, tokens: Sequence[int]) -> str: ...

    def parse_calls(self, text: str, tools: list[JsonObject]) -> tuple[str, list[JsonObject]]:
        """Return the text before its calls, and the calls, by the engine's own parser if any."""

    def reuse_cache(self, prompt: list[int], wanted: bool) -> int:
        """Keep the cached prefix of this prompt if wanted, else drop it. Gives the tokens kept."""

    def generate(
        self, prompt: list[int], request: JsonObject, budget: int, check: Validator
    ) -> Iterator[Token]:
        """The text keeps its special tokens, but for the one that ends the reply."""

    def logprobs(
        self, context: list[int], continuations: list[list[int]], check: Validator
    ) -> Iterator[list[float]]:
        """Starts from an empty cache."""

    def peak_bytes(self) -> int | None:
        """The most that the engine's allocator held for the last reply."""


class StopStrings:
    """Holds back text that may be the start of a stop string."""

    def __init__(self, stops: list[str]) -> None:
        self._stops = stops
        self.held = ""
        self.hit = False

    def release(self, text: str) -> str:
        text = self.held + text
        if found := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.held, self.hit = "", True
            return text[: min(found)]
        safe = next(
            (at for at in range(len(text)) if any(s.startswith(text[at:]) for s in self._stops)),
            len(text),
        )
        self.held = text[safe:]
        return text[:safe]


def render(backend: Backend, request: JsonObject) -> str:
    tools = {"tools": request["tools"]} if request.get("tools") else {}
    messages = [as_templates_want(message) for message in request["messages"]]
    return backend.render(messages, tools | request.get("chat_template_kwargs", {}))


def as_templates_want(message: JsonObject) -> JsonObject:
    """The API has a call's arguments as a string of JSON, and allows null for no content."""
    message = message | {"content": message.get("content") or ""}
    if calls := message.pop("tool_calls", None):
        message["tool_calls"] = [
            call | {"function": _parse_arguments(call["function"])} for call in calls
        ]
    return message


def _parse_arguments(function: JsonObject) -> JsonObject:
    given = function.get("arguments") or {}
    return function | {"arguments": json.loads(given) if isinstance(given, str) else given}


def reasoning_budget(backend: Backend, request: JsonObject) -> ReasoningBudget | None:
    """Read a request's budget, which comes in the fields that llama-server reads."""
    if not (closing := request.get("reasoning_budget_end_tag")):
        return None
    return ReasoningBudget(
        tokens=request["reasoning_budget_tokens"],
        opening=request["reasoning_budget_start_tag"],
        closing=closing,
        closing_tokens=backend.tokenize(closing),
        is_opened=bool(request["generation_prompt"]),
        decode=backend.decode,
    )


def budget_of(backend: Backend, prompt: list[int], request: JsonObject) -> int:
    room = backend.props["effective"]["context"] - len(prompt)
    return int(min(request.get("max_tokens", room), room))


def frames(
    backend: Backend, prompt: list[int], request: JsonObject, check: Validator
) -> Iterator[JsonObject]:
    budget = budget_of(backend, prompt, request)
    stops = StopStrings(request["stop"])
    cached = backend.reuse_cache(prompt, request["cache_prompt"])
    began = first = last = time.perf_counter()
    count, drafted, accepted, reason = 0, 0, 0, "length"
    for count, token in enumerate(backend.generate(prompt, request, budget, check), start=1):
        last = time.perf_counter()
        first = last if count == 1 else first
        drafted += token.drafted
        accepted += token.accepted
        yield {"choices": [{"delta": {"content": stops.release(token.text)}}]}
        if token.ends_reply or stops.hit:
            reason = "stop"
            break
    yield {
        "choices": [{"delta": {"content": stops.held}, "finish_reason": reason}],
        "usage": {"prompt_tokens": len(prompt), "completion_tokens": count},
        "timings": {
            "cache_n": cached,
            "prompt_n": len(prompt) - cached,
            "prompt_ms": (first - began) * 1000,
            "predicted_n": count,
            "predicted_ms": (last - first) * 1000,
            "allocator_peak_bytes": backend.peak_bytes(),
            **({"draft_n": drafted, "draft_n_accepted": accepted} if drafted else {}),
        },
    }


def weighed_reply(
    backend: Backend, prompt: list[int], request: JsonObject, check: Validator
) -> JsonObject:
    """Return a whole reply's tokens, each with the probabilities of its likeliest rivals."""
    lead = backend.tokenize("a")  # a tokenizer may strip the space from the start of a text
    cut = len(backend.decode(lead))
    backend.reuse_cache(prompt, wanted=False)
    steps = []
    for token in backend.generate(prompt, request, budget_of(backend, prompt, request), check):
        check()
        taken, *top = (
            {"token": backend.decode([*lead, each])[cut:], "logprob": logprob}
            for each, logprob in token.logprobs
        )
        steps.append(taken | {"top_logprobs": top})
        if token.ends_reply:
            break
    return {"choices": [{"logprobs": {"content": steps}}], "usage": {"prompt_tokens": len(prompt)}}


class Handler(BaseHTTPRequestHandler):
    backend: Backend
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        routes = {
            "/v1/models": {"data": [{"id": "model"}]},
            "/props": self.backend.props | {"gives_logprobs": True},
        }
        self.send_json(200 if self.path in routes else 404, routes.get(self.path, {}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        routes = {
            "/tokenize": self.tokenize,
            "/logprobs": self.logprobs,
            "/parse-calls": self.parse_calls,
            "/apply-template": self.chat,
            "/v1/chat/completions": self.chat,
            "/v1/completions": self.chat,
        }
        if self.path not in routes:
            return self.send_json(404, {})
        try:
            self.check_client()  # it may have tired of waiting for its turn
            routes[self.path](request)
        except ConnectionError:
            pass  # hanging up is how a request is cancelled
        except Exception as error:
            self.send_json(500, logged(error))

    def tokenize(self, request: JsonObject) -> None:
        # As transformers has it, a chat template supplies every special token itself.
        add_special = bool(request.get("add_special") and request.get("untemplated"))
        tokens = self.backend.tokenize(request["content"], add_special=add_special)
        self.send_json(200, {"tokens": tokens})

    def logprobs(self, request: JsonObject) -> None:
        context, continuations = request["context"], request["continuations"]
        self.backend.reuse_cache(context, wanted=False)
        try:
            values = list(self.backend.logprobs(context, continuations, self.check_client))
        finally:
            self.backend.reuse_cache(context, wanted=False)
        self.send_json(200, {"logprobs": values})

    def parse_calls(self, request: JsonObject) -> None:
        text, calls = self.backend.parse_calls(request["text"], request["tools"])
        self.send_json(200, {"text": text, "calls": calls})

    def chat(self, request: JsonObject) -> None:
        try:
            rendered = request.get("prompt") or render(self.backend, request)
        except Exception as error:  # a template may raise anything
            return self.send_json(400, {"error": {"message": f"the chat template said: {error}"}})
        if self.path == "/apply-template":
            return self.send_json(200, {"prompt": rendered})
        prompt = self.backend.tokenize(rendered)
        if len(prompt) >= (context := self.backend.props["effective"]["context"]):
            message = f"a prompt of {len(prompt)} tokens exceeds the context of {context}"
            return self.send_json(400, {"error": {"message": message}})
        work = self.backend, prompt, NEUTRAL | request, self.check_client
        if request.get("top_logprobs") and not request.get("stream"):
            return self.send_json(200, weighed_reply(*work))
        return self.send_stream(frames(*work))

    def check_client(self) -> None:
        readable, _, _ = select.select([self.connection], [], [], 0)
        if readable and not self.connection.recv(1, socket.MSG_PEEK):
            raise ConnectionAbortedError

    def send_json(self, status: int, content: object) -> None:
        self.begin(status, "application/json")
        self.wfile.write(json.dumps(content).encode())

    def send_stream(self, stream: Iterator[JsonObject]) -> None:
        self.begin(200, "text/event-stream")
        try:
            for frame in stream:
                self.check_client()
                self.send_frame(frame)
        except ConnectionError:
            raise
        except Exception as error:
            self.send_frame(logged(error))

    def send_frame(self, frame: JsonObject) -> None:
        self.wfile.write(f"data: {json.dumps(frame)}\n\n".encode())

    def begin(self, status: int, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.end_headers()


def logged(error: Exception) -> JsonObject:
    traceback.print_exception(error)
    return {"error": {"message": f"{type(error).__name__}: {error}"}}


def shared_prefix(cached: list[int], prompt: list[int]) -> int:
    """The prompt's last token is always evaluated, since its logits are needed."""
    pairs = zip(cached, prompt[:-1], strict=False)
    differing = (at for at, (old, new) in enumerate(pairs) if old != new)
    return next(differing, min(len(cached), len(prompt) - 1))


def flag(launch: JsonObject, name: str, default: float) -> float:
    """Read one of llama-server's flags, in which a placebo comes."""
    words = launch["engine_args"] or []
    return float(words[words.index(name) + 1]) if name in words else default


def serve(load: Callable[[JsonObject], Backend]) -> None:
    """The command line is: PORT, then a file of JSON with what to load and how."""
    port, launch_file = sys.argv[1:]
    Handler.backend = load(json.loads(Path(launch_file).read_bytes()))
    # Not HTTPServer, which looks up the host's name and can hang on that on a Mac.
    TCPServer(("127.0.0.1", int(port)), Handler).serve_forever()
