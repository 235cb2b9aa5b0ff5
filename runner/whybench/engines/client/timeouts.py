"""Hangs up on a server that is silent for too long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from socket import SHUT_RDWR, SocketType
from typing import Self

from whybench.engines.client.reply import Failure, Reply
from whybench.units import format_duration

POLL_S = 0.1
ASSUMED_BYTES = 100e9  # behind someone else's server
MIN_PROMPT_TOKEN_S = 0.02
SLOWDOWN = 10  # attention over a long prompt, and a hot host


def loading_limit_s(size_bytes: int | None) -> float:
    return 300 + 20e-9 * (size_bytes or ASSUMED_BYTES)  # at 50 MB/s, as from a network disk


@dataclass(frozen=True)
class Timeouts:
    """The longest silences that are no hang. A reply that keeps coming has no limit."""

    gap_s: float  # between two tokens
    prompt_token_s: float = 0  # allowed on top for each token of the prompt

    @classmethod
    def for_model(cls, size_bytes: int | None) -> Self:
        # Long enough to read all the weights back from a slow disk.
        return cls(gap_s=120 + 6e-9 * (size_bytes or ASSUMED_BYTES), prompt_token_s=1)

    def paced_by(self, reply: Reply) -> Self:
        """Return these timeouts, fitted to how fast this engine read a prompt."""
        seconds = reply.timing.first_token_s
        if not (self.prompt_token_s and seconds and reply.prompt_tokens):
            return self
        allowed = max(MIN_PROMPT_TOKEN_S, SLOWDOWN * seconds / reply.prompt_tokens)
        return replace(self, prompt_token_s=allowed)


@dataclass
class Watch:
    """One request in flight."""

    clock: Callable[[], float]
    allowed_s: float
    since: float
    reason_to_halt: Callable[[], str | None]
    failure: Failure | None = None
    socket: SocketType | None = None

    def heard(self, allowed_s: float) -> None:
        self.since = self.clock()
        self.allowed_s = allowed_s

    def check(self) -> None:
        if reason := self.reason_to_halt():
            self.failure = Failure("error", reason)
        elif (allowed_s := self.allowed_s) < self.clock() - self.since:
            silence = format_duration(allowed_s)
            self.failure = Failure("timeout", f"the server was silent for {silence}")
        if self.failure and self.socket:
            with suppress(OSError):
                self.socket.shutdown(SHUT_RDWR)


class Watchdog:
    """The default clock stops while the host sleeps, so a nap is no hang."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._watches: dict[int, Watch] = {}
        self._thread: threading.Thread | None = None

    @contextmanager
    def watching(self, allowed_s: float, halt: Callable[[], str | None]) -> Iterator[Watch]:
        if self._thread is None:
            self._thread = threading.Thread(target=self._patrol, daemon=True)
            self._thread.start()
        watch = Watch(self._clock, allowed_s, self._clock(), halt)
        self._watches[id(watch)] = watch
        try:
            yield watch
        finally:
            del self._watches[id(watch)]

    def _patrol(self) -> None:
        while True:
            time.sleep(POLL_S)
            for watch in list(self._watches.values()):
                watch.check()


WATCHDOG = Watchdog()
