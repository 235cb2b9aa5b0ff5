"""Runs a command, and ends it with all its descendants once standard input closes.

The runner holds the other end of that pipe, so this works even if the runner gets SIGKILL.
It is run as a script, on the standard library alone, to stay small.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator

GRACE_S = 5
CANNOT_RUN = 127
SECRET_VARIABLE = "WHYBENCH_GUARDIAN_SECRET"
BLOCK_BYTES = 1 << 16


def signal_group(leader: subprocess.Popen[bytes], number: int) -> None:
    # macOS answers EPERM, not ESRCH, for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, number)


def stop_at_end_of_input(child: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    signal_group(child, signal.SIGTERM)
    threading.Event().wait(GRACE_S)
    signal_group(child, signal.SIGKILL)


def masked(blocks: Iterable[bytes], secret: bytes) -> Iterator[bytes]:
    """Overwrite the secret. An end of a block that could be its start is held back."""
    held = b""
    for block in blocks:
        text = (held + block).replace(secret, b"*" * len(secret))
        starts = (secret[:length] for length in range(len(secret) - 1, 0, -1))
        held = next(filter(text.endswith, starts), b"")
        yield text.removesuffix(held)
    yield b"*" * len(held)


def copy_to_log(descriptor: int, secret: bytes) -> None:
    for block in masked(iter(lambda: os.read(descriptor, BLOCK_BYTES), b""), secret):
        with contextlib.suppress(OSError):  # a full disk must not block the command
            os.write(sys.stderr.fileno(), block)


def guard(command: list[str]) -> int:
    secret, copier = os.environ.pop(SECRET_VARIABLE, "").encode(), None
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE if secret else sys.stderr,
            stderr=subprocess.STDOUT,
            process_group=0,
            close_fds=False,  # any others are those that the runner passed on purpose
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_RUN
    if child.stdout:
        copier = threading.Thread(
            target=copy_to_log, args=[child.stdout.fileno(), secret], daemon=True
        )
        copier.start()
    threading.Thread(target=stop_at_end_of_input, args=[child], daemon=True).start()
    try:
        with contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), b"%d\n" % child.pid)
        status = child.wait()
    finally:
        signal_group(child, signal.SIGKILL)
        if copier:
            copier.join(GRACE_S)  # a descendant that has left the group may keep the pipe open
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    # `pkill python` must not take the guardian and leave its child.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(guard(sys.argv[1:]))
