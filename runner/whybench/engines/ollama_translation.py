"""Translates requests to Ollama's own API, and its replies to OpenAI's."""

import json
from collections.abc import Sequence
from typing import Any

from whybench.engines.client.dig import dig, dig_list

# Every other field of a request is one of its `options`.
TOP_LEVEL = (
    *("model", "messages", "tools", "think", "format", "stream", "keep_alive"),
    *("truncate", "shift", "logprobs", "top_logprobs", "_debug_render_only"),
)
NOT_FOR_OLLAMA = (
    "options",
    "response_format",
    "stream_options",
    "cache_prompt",
    "chat_template_kwargs",
)
ALL_LAYERS = 999
NS_PER_MS = 1e6


def chat_request(body: dict[str, Any], own_stops: Sequence[str] = ()) -> dict[str, Any]:
    """Translate a request. `own_stops` are the model's, which a request's would replace."""
    options = {k: v for k, v in body.items() if k not in (*TOP_LEVEL, *NOT_FOR_OLLAMA)}
    options |= body.get("options") or {}
    if options.get("num_gpu") == "all":
        options["num_gpu"] = ALL_LAYERS
    if isinstance(stops := options.get("stop"), list | tuple):
        options["stop"] = [*own_stops, *stops]
    request = {"truncate": False, "shift": False} | {k: body[k] for k in TOP_LEVEL if k in body}
    if dig(body, "response_format", "type") in ("json_schema", "json_object"):
        request["format"] = dig(body, "response_format", "json_schema", "schema") or "json"
    if request.get("think") == "none":
        request["think"] = False
    return request | {"messages": [*map(_message, body["messages"])], "options": options}


def _message(message: dict[str, Any]) -> dict[str, Any]:
    renamed = {"reasoning_content": "thinking", "name": "tool_name"}
    sent = {renamed.get(key, key): value for key, value in message.items() if value is not None}
    if calls := sent.get("tool_calls"):
        sent["tool_calls"] = [*map(_past_call, calls)]
    return sent


def _past_call(call: dict[str, Any]) -> dict[str, Any]:
    """Write a past call for Ollama, which takes arguments as an object and refuses text."""
    arguments = call["function"]["arguments"]
    parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    return call | {"function": call["function"] | {"arguments": parsed}}


def openai_frame(frame: object, *, streamed: bool, cache_was_empty: bool) -> object:
    """Translate one line of a reply, or a whole reply. An error is passed on as it is."""
    if not isinstance(frame, dict) or frame.get("error"):
        return frame
    calls = dig_list(frame, "message", "tool_calls")
    said = {
        "content": dig(frame, "message", "content"),
        "reasoning_content": dig(frame, "message", "thinking"),
        "tool_calls": [{"function": dig(call, "function")} for call in calls],
    }
    choice = {
        "delta" if streamed else "message": said,
        "finish_reason": frame.get("done_reason"),
        "logprobs": {"content": frame.get("logprobs")},
    }
    counts = _counts(frame, cache_was_empty) if frame.get("done") else {}
    return {"model": frame.get("model"), "choices": [choice], **counts}


def _counts(frame: dict[str, Any], cache_was_empty: bool) -> dict[str, Any]:
    """Read Ollama's counts. It counts the whole prompt, but times only the uncached part."""
    prompt, cached = frame.get("prompt_eval_count"), frame.get("prompt_eval_cached_count")
    timings = {
        "cache_n": cached,
        "prompt_n": prompt if cached == 0 or cache_was_empty else None,
        "prompt_ms": _milliseconds(frame.get("prompt_eval_duration")),
        "predicted_n": frame.get("eval_count"),
        "predicted_ms": _milliseconds(frame.get("eval_duration")),
    }
    usage = {"prompt_tokens": prompt, "completion_tokens": frame.get("eval_count")}
    # A cloud model gives counts and no times, and is then timed by our own clock.
    return {"usage": usage, "timings": timings if timings["prompt_ms"] else {"cache_n": cached}}


def _milliseconds(nanoseconds: object) -> float | None:
    return nanoseconds / NS_PER_MS if type(nanoseconds) is int and 0 < nanoseconds < 2**63 else None
