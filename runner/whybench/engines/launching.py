"""Starting a server as our child, on a port that is provably its own."""

import re
import signal
import socket
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from whybench.engines.client.api_key import ApiKey
from whybench.engines.client.connection import Client
from whybench.engines.client.dig import dig, dig_text
from whybench.engines.client.field_names import Spelling
from whybench.engines.client.server import Server, query
from whybench.engines.client.timeouts import loading_limit_s
from whybench.engines.protocol import Load
from whybench.errors import Untrusted, WhybenchError
from whybench.system.process import TAIL_LINES, Child, log_tail
from whybench.system.process_table import holds_port
from whybench.units import format_duration

HOST = "127.0.0.1"
POLL_S = 0.02
ERROR_LINE = re.compile(r"^[\d.]+ E |^error\b|error loading model|GGML_ASSERT|what\(\):")
MAX_EARLIER_ERRORS = 4
NO_MEMORY = re.compile(
    r"(failed|unable) to allocate|out of memory|(insufficient|cannot allocate) memory|bad_alloc"
    r"|MemoryError|metal::malloc|stopped while loading: .*(memory|swap)",
    re.IGNORECASE,
)
NO_KEY = ApiKey("")
KILLED = f"status {128 + signal.SIGKILL}"


class StartFailed(WhybenchError):
    """The engine ended, or never answered. `output` is what it printed."""

    def __init__(self, what: str, log: Path, output: str) -> None:
        # The first error is usually the reason, and can be far from the end.
        # No more than this start printed: an earlier one may have logged a private prompt.
        own_lines = sum(bool(line.strip()) for line in output.splitlines())
        tail = log_tail(log, min(own_lines, TAIL_LINES)) if own_lines else ""
        errors = [line for line in output.splitlines() if ERROR_LINE.search(line)]
        earlier = [f"  {line}" for line in errors if line not in tail][:MAX_EARLIER_ERRORS]
        said = ["Its first errors:", *earlier] if earlier else []
        cause = f"The engine {what}. " + "\n".join([*said, "The end of its output:", tail])
        self.output = output
        self.lacks_memory = NO_MEMORY.search(cause) is not None
        smaller = "Free some memory, or use a smaller quant or context."
        if self.lacks_memory:
            remedy = f"The host or its GPU ran out of memory. {smaller}"
        elif KILLED in what:
            remedy = f"It was killed, which the system does when memory runs out. {smaller}"
        else:
            remedy = "The engine's own reason, if it gave one, is in those lines."
        super().__init__(cause, remedy)


@dataclass(frozen=True)
class Launched:
    http: Client
    child: Child
    output: str  # what it had printed by the time it was ready

    def server(self, spelling: Spelling) -> tuple[Server, Any]:
        """Return a client for a managed engine, and what the engine says at /props."""
        props = query(self.http, "/props") or {}
        server = Server(self.http, "model", spelling, pid=self.child.pid, requests=0)
        server.template, server.bos_token = (
            dig(props, "chat_template"),
            dig_text(props, "bos_token"),
        )
        return server, props


@contextmanager
def launch(
    command: Callable[[int], Sequence[str | Path]],
    load: Load,
    log: Path,
    *,
    ready_route: str = "/v1/models",
    env: Mapping[str, str] | None = None,
    api_key: ApiKey = NO_KEY,
) -> Iterator[Launched]:
    """Run the command that is made for a free port, until the block ends."""
    port = free_port()
    earlier = log.stat().st_size if log.exists() else 0

    def output() -> str:
        with log.open("rb") as file:
            file.seek(earlier)
            return file.read().decode(errors="replace")

    with (
        Child(command(port), log, env, secret=api_key.secret) as child,  # some log their key
        Client(f"http://{HOST}:{port}", api_key.value) as http,
    ):
        load.on_process(child.pid)
        limit_s = loading_limit_s(load.size_bytes)
        deadline = time.monotonic() + limit_s
        while not _is_ready(http, ready_route):
            if (status := child.exit_status()) is not None:
                raise StartFailed(f"ended with status {status} before it was ready", log, output())
            if time.monotonic() > deadline:
                what = f"did not answer on its port in {format_duration(limit_s)}"
                raise StartFailed(what, log, output())
            if reason := load.reason_to_halt():
                raise StartFailed(f"was stopped while loading: {reason}", log, output())
            time.sleep(POLL_S)
        if not holds_port(child.pid, port):
            raise Untrusted(
                f"Port {port} is answered by a process that whybench did not start.",
                "Run again. A server that detaches or runs in a container is reached with --url.",
            )
        yield Launched(http, child, output())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def _is_ready(http: Client, route: str) -> bool:
    with suppress(httpx.HTTPError):
        # A server that wants a key has answered too; the first request will say so.
        return http.get(route).status_code in (200, 401, 403)
    return False
