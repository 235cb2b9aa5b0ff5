"""Carries a job to a worker's process over Dask, and its output back. Closing stdin stops it.

The process is the same size as a local round's, and shares no interpreter with Dask. It stops when
its standard input closes, so it also does when the worker is killed.
"""

import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial

from distributed import Client, Worker, get_worker

from whybench.errors import WhybenchError
from whybench.fleet.address import Endpoint
from whybench.fleet.daemons import VERSION_MARK, configure_dask, security_for, unreachable

CONNECT_LIMIT_S = 10
SILENCE_LIMIT_S = 60
BATCH_S = 0.25
MAX_HELD_BYTES = 8 << 20  # beyond this, the process waits
READ_BYTES = 1 << 16
LEASE_S = 120  # for a coordinator that falls silent without hanging up
WATCH_S = 0.25


class WorkerLost(WhybenchError):
    """A worker has gone, or the process that had its order."""

    def __init__(self, worker: str, why: str) -> None:
        super().__init__(f"The worker at {worker} was lost: {why}.", "Start it again.")
        self.worker = worker


class Link:
    """May be used from several threads."""

    def __init__(self, client: Client, scheduler: Endpoint) -> None:
        self._client = client
        self.scheduler = scheduler

    def workers(self) -> dict[str, str | None]:
        """Return each one's version of whybench, by address. None if whybench did not start it."""
        try:
            assert self._client.scheduler, "the connection is closed"
            fleet = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=SILENCE_LIMIT_S
            )
        except Exception as error:  # Dask has no one class for a connection that is over
            raise unreachable(self.scheduler, error) from None
        versions: dict[str, str | None] = {}
        for address, worker in sorted(fleet["workers"].items()):
            marks = [mark for mark in worker["resources"] if mark.startswith(VERSION_MARK)]
            versions[address] = marks[0].removeprefix(VERSION_MARK) if marks else None
        return versions

    def lines(
        self, worker: str, module: str, order: str, stop: threading.Event
    ) -> Generator[bytes, None, None]:
        """Run `module` on a worker, and yield its output. Leaving early, or `stop`, ends it."""
        key, rest, ended = f"order-{uuid.uuid4().hex}", b"", False
        with _or_lost(worker):
            task = self._client.submit(
                Relay, key, module, order.encode(), key=key, workers=[worker]
            )
        try:
            while not ended:
                if stop.wait(BATCH_S):
                    raise CancelledError
                with _or_lost(worker):
                    if task.status not in ("pending", "finished"):
                        task.result(timeout=BATCH_S)  # raises what became of it
                    batch, ended = self._client.run(
                        fetch, key, workers=[worker], callback_timeout=SILENCE_LIMIT_S
                    )[worker]
                *whole, rest = (rest + batch).split(b"\n")
                yield from whole
        finally:
            task.release()


@contextmanager
def connect_to_fleet(scheduler: Endpoint) -> Iterator[Link]:
    configure_dask()
    try:
        client = Client(
            str(scheduler),
            security=security_for(scheduler),
            timeout=CONNECT_LIMIT_S,
            set_as_default=False,
        )
    except OSError as error:
        raise unreachable(scheduler, error) from None
    try:
        yield Link(client, scheduler)
    finally:
        with suppress(OSError):
            client.close()


@contextmanager
def _or_lost(worker: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # as in `Link.workers`
        raise WorkerLost(worker, "it no longer answers") from error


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
        """Return the output since the last time, and whether that was the end of it."""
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
