"""Start a command under a guardian, with its output in a log."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from whybench.errors import WhybenchError

GUARDIAN = Path(__file__).with_name("guardian.py")
TAIL_BYTES = 8192


class Child:
    """A running command. Leaving the `with` block ends it and everything that it started."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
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
        """None while it runs; 128 + N if signal N ended it."""
        return self._guardian.poll()

    def wait(self) -> int:
        return self._guardian.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self._guardian.stdin
        self._guardian.stdin.close()
        self._guardian.wait()


def log_tail(log: Path, lines: int = 8) -> str:
    """The end of a log, indented to be quoted in an error."""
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
