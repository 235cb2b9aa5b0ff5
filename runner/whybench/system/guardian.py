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

GRACE_S = 5
CANNOT_RUN = 127


def signal_group(leader: subprocess.Popen[bytes], number: int) -> None:
    # macOS answers EPERM, not ESRCH, for a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, number)


def stop_at_end_of_input(child: subprocess.Popen[bytes]) -> None:
    os.read(sys.stdin.fileno(), 1)
    signal_group(child, signal.SIGTERM)
    threading.Event().wait(GRACE_S)
    signal_group(child, signal.SIGKILL)


def guard(command: list[str]) -> int:
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            process_group=0,
            close_fds=False,  # any others are those that the runner passed on purpose
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}", file=sys.stderr)
        return CANNOT_RUN
    threading.Thread(target=stop_at_end_of_input, args=[child], daemon=True).start()
    try:
        with contextlib.suppress(BrokenPipeError):
            os.write(sys.stdout.fileno(), b"%d\n" % child.pid)
        status = child.wait()
    finally:
        signal_group(child, signal.SIGKILL)
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    # `pkill python` must not take the guardian and leave its child.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(guard(sys.argv[1:]))
