"""Dask's scheduler and worker, with one listener each and little to do while they wait."""

import asyncio
import logging
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from typing import Any

import dask.config
from distributed import Scheduler, Security, Worker

from whybench.errors import WhybenchError
from whybench.fleet.address import LOOPBACK, Endpoint
from whybench.version import __version__

JOIN_LIMIT_S = 30
VERSION_MARK = "whybench=="
CONFIG = {
    # A worker shares its host with the model, and would otherwise wake a hundred times a second.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.large-graph-warning-threshold": "1GB",  # a job holds the suites
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class _Scheduler(Scheduler):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Open no HTTP server. Dask would, even without a dashboard, and TLS does not cover it."""


class _DaskWorker(Worker):
    def start_http_server(self, *_: Any, **__: Any) -> None:
        """Open no HTTP server, as for the scheduler."""


def configure_dask() -> None:
    dask.config.set(CONFIG)
    if not os.environ.get("WHYBENCH_DEBUG"):  # it logs a traceback for every peer that goes
        for name in ("distributed", "distributed.client", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)


def security_for(endpoint: Endpoint) -> Security:
    if not (tls := endpoint.tls):
        return Security(require_encryption=False)
    own = {
        f"tls_{role}_{part}": str(path)
        for role in ("scheduler", "worker", "client")
        for part, path in (("cert", tls.cert), ("key", tls.key))
    }
    return Security(require_encryption=True, tls_ca_file=str(tls.ca), **own)


def unreachable(scheduler: Endpoint, error: BaseException) -> WhybenchError:
    why = str(error.__cause__ or error).rpartition(">: ")[2]  # without Dask's object
    return WhybenchError(
        f"No scheduler answers at {scheduler}: {why or 'it timed out'}",
        "Start one with `whybench fleet scheduler`. If it runs, check that both sides use TLS "
        "with certificates from one CA, or that neither does.",
    )


def run_scheduler(listen: Endpoint, on_ready: Callable[[Endpoint], None]) -> None:
    """Run the scheduler until it is interrupted."""

    async def serve() -> None:
        scheduler = _Scheduler(
            host=listen.host,
            port=listen.port,
            protocol=listen.scheme,
            security=security_for(listen),
            dashboard=False,
        )
        try:
            await scheduler
        except (OSError, RuntimeError) as error:
            raise WhybenchError(
                f"Nothing can listen at {listen}: {error.__cause__ or error}",
                "Choose another address or port with --listen.",
            ) from None
        host = socket.gethostname() if listen.host in ("0.0.0.0", "[::]") else listen.host
        reached_at = Endpoint(host, scheduler.port, listen.tls)
        await _until_stopped(scheduler, lambda: on_ready(reached_at))

    configure_dask()
    asyncio.run(serve())


def run_worker(scheduler: Endpoint, listen: Endpoint | None, on_ready: Callable[[], None]) -> None:
    """Run a worker until it is interrupted, or loses its scheduler."""
    if listen is None and scheduler.is_loopback:
        listen = Endpoint(LOOPBACK, 0, scheduler.tls)

    async def serve(scratch: str) -> None:
        worker = _DaskWorker(
            str(scheduler),
            host=listen.host if listen else None,  # else the interface that leads to the scheduler
            port=listen.port if listen else 0,
            protocol=scheduler.scheme,
            security=security_for(scheduler),
            resources={VERSION_MARK + __version__: 1},
            nthreads=1,
            memory_limit=0,
            dashboard=False,
            local_directory=scratch,
            death_timeout=JOIN_LIMIT_S,
        )
        try:
            await worker
        except (OSError, RuntimeError) as error:
            raise unreachable(scheduler, error) from None
        if not await _until_stopped(worker, on_ready):
            raise WhybenchError(
                f"The scheduler at {scheduler} has gone.", "Start it again, and then this worker."
            )

    configure_dask()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(serve(scratch))


async def _until_stopped(node: Scheduler | Worker, on_ready: Callable[[], None]) -> bool:
    """Whether it was asked to stop."""
    asked = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, asked.set)
    on_ready()
    ends = [asyncio.create_task(asked.wait()), asyncio.create_task(node.finished())]
    await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
    await node.close()
    return asked.is_set()
