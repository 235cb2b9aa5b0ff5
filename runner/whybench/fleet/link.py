"""The coordinator's side of Dask: which workers there are, and an order's output as it comes."""

import threading
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress

from distributed import Client

from whybench.errors import WhybenchError
from whybench.fleet.address import Endpoint
from whybench.fleet.daemons import VERSION_MARK, configure_dask, security_for, unreachable
from whybench.fleet.relay import Relay, fetch

CONNECT_LIMIT_S = 10
SILENCE_LIMIT_S = 60
BATCH_S = 0.25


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
        """Each one's version of whybench, by address. None if whybench did not start it."""
        try:
            assert self._client.scheduler, "the connection is closed"
            fleet = self._client.sync(
                self._client.scheduler.identity, n_workers=-1, callback_timeout=SILENCE_LIMIT_S
            )
        except Exception as error:  # Dask has no one class for a connection that is over
            raise unreachable(self.scheduler, error) from None
        return {
            address: next(
                (
                    mark.removeprefix(VERSION_MARK)
                    for mark in worker["resources"]
                    if mark.startswith(VERSION_MARK)
                ),
                None,
            )
            for address, worker in sorted(fleet["workers"].items())
        }

    def lines(
        self, worker: str, module: str, order: str, stop: threading.Event
    ) -> Generator[bytes, None, None]:
        """Has the worker run `module` on the order. Leaving early, or `stop`, ends that process."""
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
