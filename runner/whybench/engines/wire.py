"""A request that makes a model work, and so has no time limit but the watchdog's.

It goes through the standard library: httpx would add a millisecond to every time to first token,
and keeps from us the socket that the watchdog has to hang up on.
"""

import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection

import httpx

from whybench.engines.watchdog import Watch

CONNECT_S = 5
BLOCK_BYTES = 1 << 16
MAX_BODY_BYTES = 64 << 20
BROKEN = (OSError, HTTPException)  # what a connection that fails raises


@contextmanager
def post(http: httpx.Client, route: str, body: object, watch: Watch) -> Iterator[HTTPResponse]:
    """To the client's server, with the client's key."""
    url = http.base_url
    kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
    headers = {"Content-Type": "application/json"}
    if key := http.headers.get("Authorization"):
        headers["Authorization"] = key
    with closing(kind(url.raw_host.decode(), url.port, timeout=CONNECT_S)) as connection:
        connection.connect()
        connection.sock.settimeout(None)
        watch.socket = connection.sock
        path = url.raw_path.decode().rstrip("/") + route
        connection.request("POST", path, json.dumps(body).encode(), headers)
        with connection.getresponse() as response:
            yield response


def timed_blocks(response: HTTPResponse, began: float) -> Iterator[tuple[bytes, float]]:
    """The body as it arrives, with the seconds since `began` by the performance counter."""
    while block := response.read1(BLOCK_BYTES):
        yield block, time.perf_counter() - began


def timed_lines(response: HTTPResponse, began: float) -> Iterator[tuple[object, float]]:
    """Parse a body of JSON lines as it arrives. Lines that arrive together share a time."""
    unfinished = b""
    for block, elapsed_s in timed_blocks(response, began):
        *lines, unfinished = (unfinished + block).split(b"\n")
        yield from ((_parsed(line), elapsed_s) for line in lines if line.strip())
        if len(unfinished) > MAX_BODY_BYTES:
            break
    if unfinished.strip():
        yield _parsed(unfinished), time.perf_counter() - began


def whole_body(response: HTTPResponse) -> object:
    return _parsed(response.read(MAX_BODY_BYTES))


def _parsed(data: bytes) -> object:
    text = data.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
