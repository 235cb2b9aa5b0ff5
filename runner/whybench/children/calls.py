"""Calls a function in a child process, whose libraries and memory are gone when it returns."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar, cast

from whybench.children.child import Child, log_tail
from whybench.errors import WhybenchError

T = TypeVar("T")
SERVE = f"from {__name__} import serve; serve()"


class ChildFailed(WhybenchError):
    """The child crashed, or its function raised an error that has no remedy of its own."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "Try again. If it fails again, please report it.")


def call_in_child(
    function: Callable[..., T],
    *arguments: object,
    listen: Callable[[Any], object] | None = None,
    timeout_s: float | None = None,
) -> T:
    """Return `function(*arguments)`, or raise its WhybenchError, ChildFailed or TimeoutError.

    The function should import its heavy libraries itself. With `listen`, it gets one more
    argument, a function whose every argument is handed to `listen` here. Nothing goes by the disk.
    """
    ours, theirs = Pipe()
    deadline = timeout_s and time.monotonic() + timeout_s
    command = [sys.executable, "-P", "-c", SERVE, str(theirs.fileno())]
    with ours, theirs, tempfile.NamedTemporaryFile() as output:
        log = Path(output.name)
        with Child(command, log, pass_fds=[theirs.fileno()]), suppress(EOFError, ConnectionError):
            theirs.close()
            ours.send((function, arguments, bool(listen)))
            while ours.poll(deadline and max(0, deadline - time.monotonic())):
                kind, value = ours.recv()
                if kind == "returned":
                    return cast(T, value)
                if kind == "raised":
                    raise value
                assert listen
                listen(value)
            raise TimeoutError
        raise ChildFailed(log_tail(log) or "  The process was killed.")


def serve() -> None:
    """Run one call. This is the child's whole life."""
    parent, sending = Connection(int(sys.argv[1])), threading.Lock()

    def send(kind: str, value: object) -> None:
        with sending:
            parent.send((kind, value))

    function, arguments, is_heard = parent.recv()
    try:
        send("returned", function(*arguments, *[partial(send, "reported")] * is_heard))
    except WhybenchError as error:
        send("raised", error)
    except Exception as error:
        print(str(error) or type(error).__name__, file=sys.stderr, flush=True)
    os._exit(0)  # some libraries' threads can crash or hold up an ordinary exit
