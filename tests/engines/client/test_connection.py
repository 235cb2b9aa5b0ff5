"""Servers that keep their connections open, in the ways that real ones do."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer, ThreadingTCPServer

import pytest

from tests.scripted.lab import eventually
from whybench.engines import Server
from whybench.engines.client import connection
from whybench.engines.client.connection import Client
from whybench.engines.client.field_names import COMMON
from whybench.engines.client.timeouts import Timeouts
from whybench.records.settings import Settings

pytestmark = pytest.mark.skipif(connection.QUICK_ACK is None, reason="no connection is kept here")


class KeepingAlive(BaseHTTPRequestHandler):
    """Echoes the prompt, which also says what to do with the connection."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()
        self.server.closed.append(self.client_address)

    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][-1]["content"]
        self.server.asked.append((prompt, self.client_address))
        if prompt == "drop":
            self.close_connection = True
            return
        if prompt == "hang":
            self.rfile.read()
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        while prompt == "endless":
            self.send_event({"choices": [{"delta": {"content": "again "}}]})
        last = {"choices": [{"delta": {"content": prompt}, "finish_reason": "stop"}]}
        self.send_event(last, "data: [DONE]\n\n")
        if prompt != "never end the body":
            self.wfile.write(b"0\r\n\r\n")
        if prompt == "close as the next arrives":
            self.rfile.peek(1)
        self.close_connection = prompt.startswith("close")

    def send_event(self, frame, after=""):
        text = f"data: {json.dumps(frame)}\n\n{after}"
        self.wfile.write(f"{len(text):x}\r\n{text}\r\n".encode())


@pytest.fixture
def serve(monkeypatch):
    for patience in ("IDLE_S", "ROUND_TRIP_S", "TAIL_S"):  # so that a busy machine changes nothing
        monkeypatch.setattr(connection, patience, 30)
    with ExitStack() as stack:

        def serve(kind=ThreadingTCPServer):
            listener = stack.enter_context(kind(("127.0.0.1", 0), KeepingAlive))
            listener.asked, listener.closed = [], []
            threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(listener.shutdown)
            http = stack.enter_context(Client(f"http://127.0.0.1:{listener.server_address[1]}"))
            return listener, Server(http, "m", COMMON, timeouts=Timeouts(gap_s=20))

        yield serve


def ask(server, prompt, *watcher):
    return server.ask(server.body(prompt, Settings()), *watcher)


def prompts(listener):
    return [prompt for prompt, _ in listener.asked]


def connections(listener):
    return len({address for _, address in listener.asked})


def test_requests_in_a_row_share_a_connection_unless_it_was_idle_for_long(serve, monkeypatch):
    listener, server = serve()
    assert [ask(server, prompt).content for prompt in "abc"] == ["a", "b", "c"]
    assert connections(listener) == 1
    monkeypatch.setattr(connection, "IDLE_S", 0)
    assert (ask(server, "d").content, connections(listener)) == ("d", 2)


@pytest.mark.parametrize("first", ["close", "close as the next arrives"])
def test_a_connection_that_the_server_closed_neither_fails_nor_repeats_a_request(serve, first):
    listener, server = serve()
    ask(server, first)
    if first == "close":
        eventually(lambda: listener.closed)
    assert [ask(server, prompt).content for prompt in "ab"] == ["a", "b"]
    assert (prompts(listener), connections(listener)) == ([first, "a", "b"], 3)


def test_a_request_that_the_server_had_time_to_work_on_is_not_sent_again(serve, monkeypatch):
    listener, server = serve()
    ask(server, "a")
    monkeypatch.setattr(connection, "ROUND_TRIP_S", 0)
    assert ask(server, "drop").failure.kind == "error"
    assert prompts(listener) == ["a", "drop"]


def test_a_request_on_a_new_connection_is_never_sent_again(serve):
    listener, server = serve()
    assert ask(server, "drop").failure.kind == "error"
    assert prompts(listener) == ["drop"]


def test_a_silence_on_a_kept_connection_is_hung_up_on_and_not_asked_again(serve):
    listener, server = serve()
    ask(server, "a")
    server.timeouts = Timeouts(gap_s=0.2)
    assert ask(server, "hang").failure.kind == "timeout"
    eventually(lambda: listener.closed)
    assert prompts(listener) == ["a", "hang"]


def test_a_runaway_reply_and_ctrl_c_hang_up(serve):
    def interrupt(_):
        raise KeyboardInterrupt

    listener, server = serve()
    assert ask(server, "endless", lambda _: False).finish_reason == "cancelled"
    eventually(lambda: len(listener.closed) == 1)
    with pytest.raises(KeyboardInterrupt):
        ask(server, "endless", interrupt)
    eventually(lambda: len(listener.closed) == 2)
    assert ask(server, "a").content == "a"


def test_a_body_that_never_ends_costs_only_its_connection(serve, monkeypatch):
    monkeypatch.setattr(connection, "TAIL_S", 0.001)
    listener, server = serve()
    assert ask(server, "never end the body").failure is None
    assert (ask(server, "a").content, connections(listener)) == ("a", 2)


def test_a_server_that_serves_one_connection_at_a_time_never_waits_on_an_idle_one(serve):
    _, server = serve(TCPServer)
    server.http.timeout = 20
    ask(server, "a")
    assert server.is_alive()
    with ThreadPoolExecutor(3) as pool:
        said = pool.map(lambda prompt: ask(server, prompt).content, "abcdefghi")
    assert "".join(said) == "abcdefghi"
