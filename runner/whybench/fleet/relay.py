"""Inside a Dask worker: the process that carries out an order, and its output until it is fetched.

The process is the same size as a local round's, and shares no interpreter with Dask. It stops when
its standard input closes, so it also does when the worker is killed.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial

from distributed import Worker, get_worker

MAX_HELD_BYTES = 8 << 20  # beyond this, the process waits
READ_BYTES = 1 << 16
LEASE_S = 120  # for a coordinator that falls silent without hanging up
WATCH_S = 0.25


class Relay:
    """The result of a Dask task, which Dask forgets when the client that asked for it has gone."""

    def __init__(self, key: str, module: str, order: bytes) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._held = bytearray()
        self._room = threading.Condition()
        self._ended = self._abandoned = False
        self._fetched_at = time.monotonic()
        for work in (self._collect, partial(self._keep_alive, get_worker(), key, order)):
            threading.Thread(target=work, daemon=True).start()

    def fetch(self) -> tuple[bytes, bool]:
        """The output since the last time, and whether that was the end of it."""
        with self._room:
            batch, self._held = bytes(self._held), bytearray()
            self._fetched_at = time.monotonic()
            self._room.notify()
            return batch, self._ended

    def _collect(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while chunk := os.read(output.fileno(), READ_BYTES):
                with self._room:
                    self._room.wait_for(lambda: self._abandoned or len(self._held) < MAX_HELD_BYTES)
                    if not self._abandoned:
                        self._held += chunk
        self._process.wait()
        with self._room:
            self._ended = True

    def _keep_alive(self, worker: Worker, key: str, order: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError), self._process.stdin as lifeline:
            lifeline.write(order + b"\n")
            lifeline.flush()
            while key in worker.state.tasks and time.monotonic() - self._fetched_at < LEASE_S:
                time.sleep(WATCH_S)
            with self._room:
                self._abandoned = True
                self._room.notify()


def fetch(key: str, dask_worker: Worker) -> tuple[bytes, bool]:
    relay = dask_worker.data.get(key)
    return relay.fetch() if isinstance(relay, Relay) else (b"", False)
