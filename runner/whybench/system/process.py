"""Child processes that cannot outlive the runner: a command, or a call of one of our functions."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from whybench.errors import WhybenchError
from whybench.system.guardian import SECRET_VARIABLE

GUARDIAN = Path(__file__).with_name("guardian.py")
TAIL_BYTES = 8192
TAIL_LINES = 8
T = TypeVar("T")
SERVE = f"from {__name__} import serve; serve()"


class Child:
    """A running command. Leaving the `with` block ends it and everything that it started."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        secret: str = "",  # is overwritten on its way to the log
    ) -> None:
        if secret:
            env = {**(os.environ if env is None else env), SECRET_VARIABLE: secret}
        with log.open("ab") as output:
            self._guardian = subprocess.Popen(
                [sys.executable, "-I", "-S", GUARDIAN, *command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=env,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        assert self._guardian.stdout
        with self._guardian.stdout as announcement:
            line = announcement.readline()
        self.pid = int(line) if line else None  # None if the command could not be run

    def exit_status(self) -> int | None:
        """Return None while it runs, and 128 + N if signal N ended it."""
        return self._guardian.poll()

    def wait(self, timeout_s: float | None = None) -> int:
        return self._guardian.wait(timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._guardian.stdin
        self._guardian.stdin.close()
        self._guardian.wait()


def log_tail(log: Path, lines: int = TAIL_LINES) -> str:
    """Return the end of a log, indented to be quoted in an error."""
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - TAIL_BYTES))
        text = file.read().decode(errors="replace")
    return "\n".join([f"  {line}" for line in text.splitlines() if line.strip()][-lines:])


def run_tool(
    command: Sequence[str | Path], *, job: str, remedy: str, env: Mapping[str, str] | None = None
) -> str:
    """Run a command to its end and return its output. `job` completes "Could not …"."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "output.log")
        with Child(command, log, env) as child:
            if child.wait() != 0:
                raise WhybenchError(f"Could not {job}:\n{log_tail(log)}", remedy)
        return log.read_text(errors="replace")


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
