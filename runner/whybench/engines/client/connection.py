"""Sends requests to one server, and reads its responses.

Requests that make the model work go through the standard library: httpx would add a millisecond to
every time to first token, and keeps from us the socket that the watchdog has to hang up on.
"""

import json
import re
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any

import httpx

from whybench.engines.client.stream import parse_json
from whybench.engines.client.timeouts import Watch

CONNECT_S = 5
QUERY_S = 60
BLOCK_BYTES = 1 << 16
MAX_BODY_BYTES = 64 << 20
BROKEN = (OSError, HTTPException)  # what a connection that fails raises
IDLE_S = 1  # servers close an idle connection after a few seconds
ROUND_TRIP_S = 0.5  # a connection that breaks later than this was open when the request arrived
TAIL_S, TAIL_BYTES = 0.001, 64  # the end of a body may follow its last event
# On a used connection the kernel delays its acknowledgements, and many servers wait for one after
# their headers. That would add 40 ms to the first token, and only Linux lets us turn it off.
QUICK_ACK = getattr(socket, "TCP_QUICKACK", None)


class Client(httpx.Client):
    """Keeps a connection from one `post_watched` to the next, if no other request needs one.

    So a server that serves one connection at a time never waits on an idle one.
    """

    def __init__(self, url: str, api_key: str | None = None) -> None:
        address = httpx.URL(url)
        key = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._tls = ssl.create_default_context() if address.scheme == "https" else None
        super().__init__(
            base_url=address,
            headers=key,
            timeout=httpx.Timeout(QUERY_S, connect=CONNECT_S),
            limits=httpx.Limits(max_keepalive_connections=0),
            verify=self._tls or False,
            trust_env=False,  # a proxy would be timed too, and cannot reach our loopback
        )
        self._post_headers = key | {"Content-Type": "application/json"}
        self._root = address.raw_path.decode().rstrip("/")
        self._lock = threading.Lock()
        self._in_flight = 0
        self._kept: HTTPConnection | None = None
        self._kept_at = 0.0
        self._may_keep = QUICK_ACK is not None

    @contextmanager
    def post_watched(self, route: str, body: object, watch: Watch) -> Iterator[HTTPResponse]:
        """Post with no time limit but the watch's. A response that is left unread is hung up on."""
        content = json.dumps(body).encode()
        with self._in_use() as connection:
            if connection.sock and not _is_silent(connection.sock):
                self._give_up_keeping(connection)
            was_kept, began = bool(connection.sock), time.monotonic()
            try:
                response = self._post(connection, route, content, watch)
            except OSError:
                if not was_kept or watch.failure or time.monotonic() - began > ROUND_TRIP_S:
                    raise
                # The server closed it as we sent, as llama-server does after every stream.
                self._give_up_keeping(connection)
                response = self._post(connection, route, content, watch)
            with response:
                yield response
                if not (self._may_keep and _read_tail(connection, response)) or watch.failure:
                    connection.close()

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        with self._in_use() as connection:
            connection.close()
            return super().send(request, **options)

    def __exit__(self, *details: Any) -> None:
        if self._kept:
            self._kept.close()
        super().__exit__(*details)

    @contextmanager
    def _in_use(self) -> Iterator[HTTPConnection]:
        """Yield the kept connection, or one that is not open yet. Keep it if it is left open."""
        with self._lock:
            connection, self._kept = self._kept or self._unopened(), None
            self._in_flight += 1
        if time.monotonic() - self._kept_at > IDLE_S:
            connection.close()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        finally:
            with self._lock:
                self._in_flight -= 1
                if self._in_flight:
                    connection.close()
                else:
                    self._kept, self._kept_at = connection, time.monotonic()

    def _unopened(self) -> HTTPConnection:
        host, port = self.base_url.raw_host.decode(), self.base_url.port
        if self._tls:
            return HTTPSConnection(host, port, timeout=CONNECT_S, context=self._tls)
        return HTTPConnection(host, port, timeout=CONNECT_S)

    def _give_up_keeping(self, connection: HTTPConnection) -> None:
        self._may_keep = False
        connection.close()

    def _post(
        self, connection: HTTPConnection, route: str, content: bytes, watch: Watch
    ) -> HTTPResponse:
        if not connection.sock:
            connection.connect()
        connection.sock.settimeout(None)
        watch.socket = connection.sock
        connection.request("POST", self._root + route, content, self._post_headers)
        if QUICK_ACK is not None:
            connection.sock.setsockopt(socket.IPPROTO_TCP, QUICK_ACK, True)
        return connection.getresponse()


def _read_tail(connection: HTTPConnection, response: HTTPResponse) -> bool:
    """Read what little is left of a response. Say whether the connection can take another."""
    with suppress(*BROKEN):
        if connection.sock:  # else the server said that it would close
            connection.sock.settimeout(TAIL_S)
            response.read(TAIL_BYTES)
            return response.isclosed()
    return False


def _is_silent(idle: socket.socket) -> bool:
    """Say whether the server has neither closed an idle connection nor sent anything on it."""
    idle.setblocking(False)
    try:
        idle.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    return False


def retry_after_s(response: HTTPResponse) -> float | None:
    """Return how long a server that refused asks us to wait. It may give seconds or a date."""
    asked = response.getheader("Retry-After", "").strip()
    if response.status == httpx.codes.OK:
        return None
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(asked).timestamp() - time.time())
    return None


def timed_blocks(response: HTTPResponse, began: float) -> Iterator[tuple[bytes, float]]:
    """Yield the body as it arrives, with the seconds since `began` by the performance counter."""
    while block := response.read1(BLOCK_BYTES):
        yield block, time.perf_counter() - began


def whole_body(response: HTTPResponse) -> object:
    return parse_json(response.read(MAX_BODY_BYTES))
