"""Prints results on stdout, and progress on stderr: a live line on a terminal, else plain ones."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from threading import Event, Thread
from typing import Any, TextIO

from whybench.progress import Progress, RoundProgress
from whybench.units import count, format_bytes, format_duration, harmless, one_line

LIVE_REFRESHES_A_SECOND = 4
PLAIN_INTERVAL_S = 15


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        print(harmless(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # its reader has gone, which says nothing about the work
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def emit(content: object) -> None:
    """Print a result: text as it is, and anything else as JSON."""
    say(content if isinstance(content, str) else json.dumps(content, indent=2, default=_fields))


def hanging(message: str) -> str:
    """Indent all but the first line, so that what a message quotes cannot pass for another."""
    return re.sub(r"\n(?=\S)", "\n  ", message)


def _fields(record: Any) -> object:
    return record.model_dump(mode="json")


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._lines: list[Callable[[], str]] = []  # the innermost is shown
        self._standing: RoundProgress | None = None
        self._trials = ExitStack()
        self._said: set[str] = set()

    def note(self, message: str) -> None:
        if message not in self._said:  # several arms often have the same thing to say
            self._said.add(message)
            _tell(hanging(message))

    def warn(self, message: str) -> None:
        self.note(f"Warning: {message}")

    def confirm(self, question: str) -> bool:
        if self.agrees or not (sys.stdin and sys.stdin.isatty()):
            return self.agrees
        _tell(f"{question} [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    @contextmanager
    def step(self, label: str, total_bytes: int | None = None) -> Iterator[Callable[[int], None]]:
        label, began, done = one_line(label), time.monotonic(), 0

        def advance(more: int) -> None:
            nonlocal done
            done += more

        def line() -> str:
            elapsed_s = time.monotonic() - began
            if done and total_bytes:
                left = format_duration(elapsed_s * max(0, total_bytes - done) / done)
                return f"{label}: {format_bytes(done)} of {format_bytes(total_bytes)}, {left} left"
            return f"{label}: {format_bytes(done) if done else format_duration(elapsed_s)}"

        _tell(f"{label} …")
        with self._showing(line):
            yield advance

    def stand(self, standing: RoundProgress | None) -> None:
        before, self._standing = self._standing, standing
        if standing is None:
            return self._trials.close()
        if before is None:
            self._trials.enter_context(self._showing(self._standing_line))
        if (before is None or before.where != standing.where) and not sys.stderr.isatty():
            _tell(self._standing_line())
        return None

    def _standing_line(self) -> str:
        if (now := self._standing) is None:
            return ""
        line = f"[{now.done}/{now.planned}] {now.where}: {now.doing}"
        if now.tokens:
            line += f", {count(now.tokens, 'token')}"
        if now.reply_seconds_left and now.reply_seconds_left >= 60:
            line += f" (at most {format_duration(now.reply_seconds_left)} more)"
        if now.seconds_left is not None:
            line += f"; about {format_duration(now.seconds_left)} left"
        return one_line(line)

    @contextmanager
    def _showing(self, line: Callable[[], str]) -> Iterator[None]:
        display = _live if sys.stderr.isatty() else _plain
        with ExitStack() as stack:
            self._lines.append(line)
            stack.callback(self._lines.pop)
            if len(self._lines) == 1:
                stack.enter_context(display(lambda: self._lines[-1]()))
            yield


terminal = TerminalProgress()


def _tell(message: str) -> None:
    with suppress(OSError):  # a closed terminal must not cost the round
        say(message, sys.stderr)


def _live(line: Callable[[], str]) -> AbstractContextManager[object]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    return Live(
        get_renderable=lambda: Text(line(), no_wrap=True, overflow="ellipsis"),
        console=Console(stderr=True),
        refresh_per_second=LIVE_REFRESHES_A_SECOND,
        transient=True,
        redirect_stdout=False,
    )


@contextmanager
def _plain(line: Callable[[], str]) -> Iterator[None]:
    finished = Event()

    def repeat() -> None:
        while not finished.wait(PLAIN_INTERVAL_S):
            _tell(line())

    thread = Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
