"""Cuts off, at `--until`, the work that is no trial: waits, downloads, starts and probes."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from whybench.errors import TimeUp

GRACE_S = 5  # work that is nearly done gives a round that can be resumed
POLL_S = 0.1


class _Alarm(KeyboardInterrupt):
    """Whatever cleans up after Ctrl-C does so after this, and nothing takes it for a failure."""


@contextmanager
def cut_off_at(deadline: float | None) -> Iterator[None]:
    """Raise TimeUp from the block, wherever it is, soon after the deadline.

    Python interrupts only its main thread, so in any other the block runs to its end.
    """
    if deadline is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    is_over, main = threading.Event(), threading.get_ident()
    limit = max(deadline, time.time()) + GRACE_S

    def watch() -> None:  # by the clock, since a timer would stand still while the host sleeps
        while not is_over.wait(POLL_S):
            if time.time() > limit:
                return signal.pthread_kill(main, signal.SIGUSR1)
        return None

    def interrupt(*_: object) -> None:
        if not is_over.is_set():
            raise _Alarm

    before = signal.signal(signal.SIGUSR1, interrupt)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except _Alarm:
        raise TimeUp(
            "The time of --until ran out before a trial could be run.",
            "Run again with more time. Finished downloads and checks are kept.",
        ) from None
    finally:
        is_over.set()
        watcher.join()
        signal.signal(signal.SIGUSR1, before)
