"""Taking turns with every other whybench on this host, whoever runs it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

from whybench.progress import Progress

# Not in the cache or under TMPDIR, which differ between users.
DEFAULT_LOCK = "/tmp/whybench-host.lock"


_is_held = ContextVar("is_held", default=False)


def host_lock_path() -> str:
    return os.environ.get("WHYBENCH_HOST_LOCK") or DEFAULT_LOCK


@contextmanager
def alone_on_host(progress: Progress) -> Iterator[None]:
    """Hold the host's lock, unless the caller already does. The kernel drops it if we die."""
    if _is_held.get():
        yield
        return
    descriptor = _open(host_lock_path())
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with progress.step("Waiting for another round on this host to finish"):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        _is_held.set(True)
        yield
    finally:
        _is_held.set(False)
        os.close(descriptor)


def _open(path: str) -> int:
    # Linux refuses O_CREAT on another user's file in /tmp, so making and opening are kept apart.
    with suppress(FileExistsError):
        made = os.open(path, os.O_CREAT | os.O_EXCL)
        os.fchmod(made, 0o444)
        os.close(made)
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
