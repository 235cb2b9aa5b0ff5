"""A Python engine's worker sends raw text. Its reasoning and its calls must still be read."""

import re
import threading
from socketserver import TCPServer

import pytest

from tests.execute.test_trial import CALL
from tests.scripted.simulated import rig
from whybench.engines import Server
from whybench.engines.client.connection import Client
from whybench.engines.client.field_names import COMMON
from whybench.engines.workers.serving import Handler, Token
from whybench.execute.conversation import Conversation
from whybench.records.suite import Message, ToolCall

STREAMS = {
    "qwen": "<think>\nI should add.\n</think>\n\n"
    '<tool_call>\n{"name": "math_add", "arguments": {"n": 3}}\n</tool_call>',
    "gpt-oss": "<|channel|>analysis<|message|>I should add.<|end|><|start|>assistant"
    '<|channel|>commentary to=functions.math_add <|constrain|>json<|message|>{"n": 3}<|call|>',
}


class Replay:
    props = {"effective": {"context": 4096}}

    def __init__(self, text):
        self.pieces = re.findall(r"<[^>]*>|.{1,3}", text, re.DOTALL)

    def render(self, messages, arguments):
        return "prompt"

    def tokenize(self, text, add_special=False):
        return [1] * len(text.split())

    def reuse_cache(self, prompt, wanted):
        return 0

    def generate(self, prompt, request, budget, check):
        yield from map(Token, self.pieces)
        yield Token("", ends_reply=True)

    def peak_bytes(self):
        return None


@pytest.mark.parametrize("format", STREAMS)
def test_reasoning_and_calls_are_read_from_a_workers_stream(format):
    handler = type("Replaying", (Handler,), {"backend": Replay(STREAMS[format])})
    with TCPServer(("127.0.0.1", 0), handler) as worker:
        threading.Thread(target=worker.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{worker.server_address[1]}") as http:
            server, arm = Server(http, "model", COMMON, parses_calls=False), rig(None).arm
            conversation = Conversation(server, arm, arm.sent.but(max_tokens=99), lambda _: None)
            message, finished = conversation.ask([Message(role="user", content="?")], CALL.tools)
        worker.shutdown()

    assert (message.reasoning, message.content, finished) == ("I should add.", "", True)
    assert message.calls == (ToolCall(name="math.add", arguments={"n": 3}),)
    assert conversation.exchanges[0].reply.reasoning_tokens == 3
