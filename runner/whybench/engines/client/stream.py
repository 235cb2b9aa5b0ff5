"""Reading a streamed chat completion, and timing it."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from operator import add
from typing import Any

from whybench.chat.reasoning import TAG
from whybench.engines.client.dig import dig, dig_list
from whybench.engines.client.reply import CUT_OFF, Failure, ParseFailure, RawCall, Reply, refusal
from whybench.records.round import Timing
from whybench.units import whole_characters

Translate = Callable[[object], object]  # from a server's own frames to the shape of OpenAI's
# Servers' words for how a reply ended. Any other, such as a content filter's, is a failure.
FINISHED = re.compile(r"stop|^(eos|end|tool|function|complete|finish|done)", re.IGNORECASE)
MAX_LINE_BYTES = 16 << 20
MAX_COUNT = 10**15  # of tokens, bytes or milliseconds: a server that says more has not counted
MIN_TIME = 1e-9
MAX_TOKENS_PER_S = 20_000  # beyond this, a buffered reply is arriving all at once
PROMPT_DETAILS, COMPLETION_DETAILS = "prompt_tokens_details", "completion_tokens_details"


class Stream:
    """Is fed the bytes of a response as they arrive. Times are seconds since the request."""

    def __init__(self) -> None:
        self.tokens_seen = 0  # frames with text, which most servers send one to a token
        self.characters = 0
        self.failure: Failure | None = None
        self.is_done = False  # the server has said that nothing follows
        self._unfinished_line = b""
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._times_s: list[float] = []  # of each piece of a streamed reply
        self._calls: dict[int, RawCall] = {}
        self._call_keys: dict[int | None, int] = {}  # by the server's index
        self._call_ids: dict[int, str] = {}
        self._latest: dict[str, Any] = {}
        self._finish_reason: str | None = None
        self._last_token_s = self._finish_s = 0.0

    @property
    def content(self) -> str:
        return whole_characters("".join(self._content))

    @property
    def reasoning(self) -> str:
        return whole_characters("".join(self._reasoning))

    @property
    def finished_s(self) -> float | None:
        """Return when the server said how the reply ended. Only its counts may follow that."""
        return self._finish_s if self._finish_reason else None

    def feed(self, chunk: bytes, elapsed_s: float, translate: Translate | None = None) -> None:
        """Read server-sent events, or with `translate`, lines of JSON.

        Frames that arrive together share a time, so a buffered reply has no speed.
        """
        for line in self._lines(chunk):
            field, _, data = line.partition(":")
            if translate and line.strip():
                self.take(translate(parse_json(line)), elapsed_s)
            elif field == "error":
                self.failure = refusal(parse_json(data))
            elif field == "data" and data.strip() == "[DONE]":
                self.is_done = True
            elif field == "data" and data.strip():
                self.take(parse_json(data), elapsed_s)

    def take(self, frame: object, elapsed_s: float) -> None:
        """Read one frame, or the whole answer of a server that does not stream."""
        if not isinstance(frame, dict):
            self.failure = refusal(f"the server sent something that is not JSON: {frame!s:.80}")
        elif frame.get("error") or frame.get("object") == "error":
            self.failure = refusal(frame)
        else:
            self._latest |= {key: value for key, value in frame.items() if value}
            if choices := dig_list(frame, "choices"):
                self._take_choice(_object(choices[0]), elapsed_s)

    def reply(self, elapsed_s: float, *, cancelled: bool = False) -> Reply:
        finish_reason = self._finish_reason or ("cancelled" if cancelled else None)
        failure, rejected = self.failure, None
        if isinstance(failure, ParseFailure):
            failure, rejected, finish_reason = None, failure, "unparsed"
        elif not (failure or finish_reason):
            failure = Failure("error", "the stream ended before the reply was finished")
        elif not failure and (word := self._finish_reason) and not _is_ordinary(word):
            failure = Failure("error", f"the server ended the reply with '{word[:80]}'")
        usage, timings = _object(self._latest.get("usage")), _object(self._latest.get("timings"))
        cached = _count(dig(usage, PROMPT_DETAILS, "cached_tokens"), timings.get("cache_n"))
        # Some servers print zero for a count that they do not keep.
        prompt = _count(usage.get("prompt_tokens")) or None
        completion = _count(usage.get("completion_tokens"), timings.get("predicted_n"))
        if completion == 0 and self.tokens_seen:
            completion = None
        timing = Timing(total_s=elapsed_s)
        if not failure:
            timing = timing.but(
                first_token_s=next(iter(self._times_s), None),
                **(_engine_speeds(timings) or self._client_speeds(prompt, completion)),
            )
        # A cached prompt was not read, and one that may have been cached proves nothing.
        if cached != 0 and (cached or timing.speed_source != "engine"):
            timing = timing.but(prompt_tokens_per_s=None)
        calls = () if rejected else self._distinct_calls()
        return Reply(
            content=_with_rest(self.content, rejected.rest) if rejected else self.content,
            reasoning=self.reasoning,
            calls=tuple(RawCall(*map(whole_characters, call)) for call in calls),
            pieces=tuple(map(add, self._reasoning, self._content)),
            finish_reason=finish_reason,
            failure=failure,
            parse_error=rejected and rejected.message,
            prompt_tokens=prompt,
            cached_tokens=cached,
            completion_tokens=completion,
            reasoning_tokens=_count(dig(usage, COMPLETION_DETAILS, "reasoning_tokens")),
            drafted_tokens=_count(timings.get("draft_n")),
            accepted_tokens=_count(timings.get("draft_n_accepted")),
            allocator_peak_bytes=_count(timings.get("allocator_peak_bytes")),
            model=_text(self._latest.get("model")) or None,
            fingerprint=_text(self._latest.get("system_fingerprint")) or None,
            timing=timing,
            arrivals=tuple(zip(accumulate(map(len, self._content)), self._times_s, strict=False)),
        )

    def _lines(self, chunk: bytes) -> Iterator[str]:
        # Split as bytes: str.splitlines would also break at characters that JSON leaves bare.
        *lines, self._unfinished_line = (self._unfinished_line + chunk).split(b"\n")
        if len(self._unfinished_line) > MAX_LINE_BYTES:
            self.failure = Failure("error", "the server sent a line that is too long")
        return (line.decode(errors="replace") for line in lines)

    def _take_choice(self, choice: dict[str, Any], elapsed_s: float) -> None:
        delta = _object(choice.get("delta") or choice.get("message"))
        content, thinking = _text_and_thinking(delta.get("content") or choice.get("text"))
        reasoning = _text(delta.get("reasoning_content")) or _text(delta.get("reasoning"))
        reasoning = reasoning or thinking
        call_text = self._take_calls(delta.get("tool_calls"))
        if content or reasoning or call_text:
            self._content.append(content)
            self._reasoning.append(reasoning)
            self.tokens_seen += 1
            self.characters += len(content) + len(reasoning) + len(call_text)
            self._last_token_s = elapsed_s
            if "delta" in choice or "text" in choice:
                self._times_s.append(elapsed_s)
        if reason := _text(choice.get("finish_reason")):
            self._finish_reason, self._finish_s = reason, elapsed_s

    def _take_calls(self, pieces: object) -> str:
        """Read calls, which come whole or in pieces, with arguments as text or as an object."""
        taken = ""
        for piece in map(_object, dig_list(pieces)):
            function = _object(piece.get("function"))
            name, arguments = _text(function.get("name")), function.get("arguments")
            if not isinstance(arguments, str):
                arguments = "" if arguments is None else json.dumps(arguments)
            name = TAG.split(name)[0] or name  # some servers leak a channel's marker into it
            index = _count(piece.get("index"))
            # Some servers number every call 0, or none at all, so a name can begin one too.
            key = self._call_keys.get(index)
            if key is None or (name and isinstance(parse_json(self._calls[key].arguments), dict)):
                key = self._call_keys[index] = len(self._calls)
            known = self._calls.get(key, RawCall("", ""))
            self._calls[key] = RawCall(known.name or name, known.arguments + arguments)
            if call_id := _text(piece.get("id")):
                self._call_ids[key] = call_id
            taken += name + arguments
        return taken

    def _distinct_calls(self) -> Iterator[RawCall]:
        """Leave out a call that only repeats an earlier one, under the same id."""
        seen: dict[tuple[str, str], list[object]] = {}
        for key, call in self._calls.items():
            arguments, call_id = parse_json(call.arguments), self._call_ids.get(key)
            earlier = seen.setdefault((call_id, call.name), []) if call_id else []
            if not (earlier and arguments in ("", *earlier)):
                yield call
            earlier.append(arguments)

    def _client_speeds(self, prompt: int | None, completion: int | None) -> dict[str, Any]:
        first = next(iter(self._times_s), None)
        if first is None:
            return {}
        decode = None
        if completion and self._last_token_s > first:
            # The token that ends a reply is counted but has no text: the finish marks its time.
            unseen = completion > self.tokens_seen
            last = max(self._last_token_s, self._finish_s) if unseen else self._last_token_s
            decode = _rate(completion - 1, last - first)
            if decode and decode > MAX_TOKENS_PER_S:
                decode = None
        return {
            "prompt_tokens_per_s": _rate(prompt, first),
            "decode_tokens_per_s": decode,
            "speed_source": "client",
        }


def _text_and_thinking(content: object) -> tuple[str, str]:
    """Read content that is text, or a list of typed parts as Mistral's servers send it."""
    if not isinstance(content, list):
        return _text(content), ""
    text = thinking = ""
    for part in content:
        fields = _object(part)
        if fields.get("type") in ("thinking", "reasoning"):
            inner = fields.get("thinking") or fields.get("reasoning") or fields.get("text")
            pieces = inner if isinstance(inner, list) else [inner]
            thinking += "".join(_text(each) or _text(dig(each, "text")) for each in pieces)
        else:
            text += _text(part) or _text(fields.get("text"))
    return text, thinking


def _with_rest(content: str, rest: str) -> str:
    """Join what was streamed of a rejected reply to what the error quotes, which may repeat it."""
    rest = whole_characters(rest)
    return rest if content.strip() in rest else content + rest


def _is_ordinary(finish_reason: str) -> bool:
    is_known = FINISHED.search(finish_reason) or CUT_OFF.search(finish_reason)
    return bool(is_known) and finish_reason != "cancelled"  # that word is for our own hanging up


def _engine_speeds(timings: dict[str, Any]) -> dict[str, Any]:
    """Work out speeds from counts and times, as llama-server's rate gives the first token none."""
    if (predicted := _count(timings.get("predicted_n"))) is None:
        return {}
    read = _count(timings.get("prompt_n"))
    return {
        "prompt_tokens_per_s": _rate(read, timings.get("prompt_ms"), 1e3),
        "decode_tokens_per_s": _rate(predicted - 1, timings.get("predicted_ms"), 1e3),
        "speed_source": "engine",
    }


def _rate(tokens: int | None, time: object, per_second: float = 1) -> float | None:
    if tokens and tokens > 0 and isinstance(time, int | float) and MIN_TIME < time < MAX_COUNT:
        return tokens * per_second / time
    return None


def parse_json(data: str | bytes) -> object:
    """Return the value, or the text itself if it is not JSON."""
    text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text.strip()


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _count(*candidates: object) -> int | None:
    return next((n for n in candidates if type(n) is int and 0 <= n < MAX_COUNT), None)
