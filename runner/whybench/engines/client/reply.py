"""What came of a request: a reply, or why there is none."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

from whybench.records.round import Timing
from whybench.units import whole_characters

CUT_OFF = re.compile(r"length|max_?tokens|^cancelled$", re.IGNORECASE)
MAX_MESSAGE_CHARS = 500
PASSING = (404, 408, 429)  # the model is being loaded again, or the server is busy
TOO_LONG = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length|prompt is too long"
    r"|(exceeds|overflows|greater than|longer than) the (\w+ ){0,2}(context|model length)"
    r"|context length (is|of) only|n_keep.{0,40}n_ctx|context size has been exceeded",
    re.IGNORECASE,
)
# How llama-server, Ollama and vLLM say that the model wrote markup that they cannot parse.
UNPARSED = re.compile(
    r"Failed to parse input at pos \d+: ?(?P<rest>.*)|output that does not match the expected"
    r"|Invalid diff: |error parsing tool call|XML syntax error|unexpected tokens remaining in",
    re.DOTALL,
)


@dataclass(frozen=True)
class Failure:
    kind: Literal["error", "timeout", "overflow"]
    message: str
    status: int | None = None  # of the HTTP response, if that is how the server refused

    @property
    def is_refusal(self) -> bool:
        """Say whether the server blames the request, which a second try would then not help."""
        return self.status is not None and self.status < 500 and self.status not in PASSING


class RawCall(NamedTuple):
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    content: str = ""
    reasoning: str = ""  # only what the server itself set apart
    calls: tuple[RawCall, ...] = ()  # likewise
    pieces: tuple[str, ...] = ()  # of the two, as they came: on most servers, the tokens
    finish_reason: str | None = None  # the server's word, or "cancelled" if we hung up
    failure: Failure | None = None
    parse_error: str | None = None  # why the engine, which is well, rejected the model's markup
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = None
    drafted_tokens: int | None = None
    accepted_tokens: int | None = None
    allocator_peak_bytes: int | None = None  # by the engine's own count
    model: str | None = None
    fingerprint: str | None = None
    timing: Timing = field(default_factory=Timing)
    arrivals: tuple[tuple[int, float], ...] = ()  # the content's length, and when it was reached

    @property
    def was_cut_off(self) -> bool:
        return bool(self.finish_reason and CUT_OFF.search(self.finish_reason))

    def time_of(self, part: str) -> float | None:
        """Return when this part of the content began to arrive, if that is known."""
        start = self.content.rfind(part.strip()) if part.strip() else -1
        times = (elapsed_s for length, elapsed_s in self.arrivals if length > start)
        return next(times, None) if start >= 0 else None

    def masked(self, mask: Callable[[str], str]) -> "Reply":
        """Return the reply with every text masked. A mask keeps a text's length."""
        said = "".join(self.pieces)
        pieces, bounds = self.pieces, pairwise(accumulate(map(len, self.pieces), initial=0))
        if (hidden := mask(said)) != said:
            pieces = tuple(hidden[start:end] for start, end in bounds)
        return replace(
            self,
            content=mask(self.content),
            reasoning=mask(self.reasoning),
            calls=tuple(RawCall(*map(mask, call)) for call in self.calls),
            pieces=pieces,
            failure=self.failure and replace(self.failure, message=mask(self.failure.message)),
            parse_error=self.parse_error and mask(self.parse_error),
            model=self.model and mask(self.model),
            fingerprint=self.fingerprint and mask(self.fingerprint),
        )

    @property
    def text(self) -> str:
        """Return all that was generated."""
        return self.reasoning + self.content


@dataclass(frozen=True)
class ParseFailure(Failure):
    """An engine's report that it could not parse a reply. The model failed, not the engine."""

    rest: str = ""  # of the reply, where the engine quotes it


def refusal(error: object, status: int | None = None) -> Failure:
    """Return a failure from an error as servers send it: text, or an object with a message."""
    too_long = TOO_LONG.search(str(error))
    while isinstance(error, dict) and (inner := error.get("error") or error.get("message")):
        error = inner
    if unparsed := UNPARSED.search(str(error)):
        message = " ".join(str(error)[unparsed.start() :].split())[:MAX_MESSAGE_CHARS]
        return ParseFailure("error", whole_characters(message), status, unparsed["rest"] or "")
    message = whole_characters(" ".join(str(error).split())[-MAX_MESSAGE_CHARS:])
    return Failure("overflow" if too_long else "error", message, status)
