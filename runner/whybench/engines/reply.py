"""What came back from one request, before anyone has judged it."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from whybench.records import Timing

# Servers' words for how a reply ended. Any other, such as a content filter's, is a failure.
FINISHED = re.compile(r"stop|^(eos|end|tool|function|complete|finish|done)", re.IGNORECASE)
CUT_OFF = re.compile(r"length|max_?tokens|^cancelled$", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    kind: Literal["error", "timeout", "overflow"]
    message: str
    status: int | None = None  # of the HTTP response, if that is how the server refused

    @property
    def is_refusal(self) -> bool:
        """The request is at fault, so neither a restart nor a second try would help."""
        return self.status is not None and self.status < 500 and self.status not in (408, 429)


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

    @property
    def text(self) -> str:
        """All that was generated."""
        return self.reasoning + self.content
