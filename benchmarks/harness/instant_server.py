"""An OpenAI-compatible server that answers at once, and notes when each test was asked.

GET /tally gives those times and forgets them. It prints its port, and then serves.
"""

import json
import time
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer

MARK = b"crates"  # in every test, and in no warm-up or probe
PIECES = ["The", " answer", " is", " 42", ".\n", "####", " 42"]
USAGE = {"prompt_tokens": 40, "completion_tokens": len(PIECES), "total_tokens": 40 + len(PIECES)}
HEAD = {"id": "1", "model": "instant", "created": 0}


def response(content, status="200 OK", kind="application/json"):
    body = (content if isinstance(content, str) else json.dumps(content)).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def completion(kind, finish_reason=None, usage=None, **choice):
    choices = [{"index": 0, "finish_reason": finish_reason, **choice}]
    return {**HEAD, "object": kind, "choices": choices, "usage": usage}


FRAMES = [completion("chat.completion.chunk", delta={"content": piece}) for piece in PIECES]
FRAMES.append(completion("chat.completion.chunk", "stop", USAGE, delta={}))
EVENTS = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, FRAMES), "[DONE]"])
MESSAGE = {"role": "assistant", "content": "".join(PIECES)}
STREAMED = response(EVENTS, kind="text/event-stream")
WHOLE = response(completion("chat.completion", "stop", USAGE, message=MESSAGE))
MODELS = response({"object": "list", "data": [{"id": "instant", "object": "model"}]})
MISSING = response({}, "404 Not Found")


class Handler(StreamRequestHandler):
    disable_nagle_algorithm = True
    asked = []

    def handle(self):
        with suppress(ConnectionError, ValueError):  # the harness was killed mid-request
            self.serve()

    def serve(self):
        while request := self.rfile.readline():
            size = 0
            while (line := self.rfile.readline().lower()).strip():
                if line.startswith(b"content-length:"):
                    size = int(line.partition(b":")[2])
            self.wfile.write(self.answer(request.split()[1], self.rfile.read(size)))

    def answer(self, route, body):
        if route.endswith(b"/chat/completions"):
            if MARK in body:
                self.asked.append(time.time())
            return STREAMED if json.loads(body).get("stream") else WHOLE
        if route == b"/tally":
            tally = response(self.asked)
            self.asked.clear()
            return tally
        return MODELS if route == b"/v1/models" else MISSING


if __name__ == "__main__":
    ThreadingTCPServer.daemon_threads = True
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
