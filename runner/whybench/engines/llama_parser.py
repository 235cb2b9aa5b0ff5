"""Has llama-server parse a turn that we wrote, to learn whether it knows a template's markup."""

from dataclasses import dataclass
from typing import Any, Self

from whybench.engines.server import CHAT, Server, dig, query
from whybench.engines.stream import Stream
from whybench.markup.checking import KnownCalls, possible_endings
from whybench.markup.samples import ANSWER, REASONING, TOOLS, request
from whybench.records import Message, ToolCall
from whybench.settings import Settings
from whybench.toolcalls import read_arguments

PROMPT_TOKENS = 2048  # more than any template needs for the sample
CERTAIN = 1000  # a logit bias that no other token can beat


@dataclass(frozen=True)
class LlamaParser:
    """The turn is sent as the start of a reply, and the model is made to end it at once."""

    server: Server
    end_token: int

    @classmethod
    def of(cls, server: Server) -> Self | None:
        """Return None for a server that is not llama-server."""
        end = dig(query(server.http, "/props"), "eos_token") if server.parses_calls else None
        token = isinstance(end, str) and dig(
            query(server.http, "/tokenize", {"content": end}), "tokens", -1
        )
        return cls(server, token) if type(token) is int else None

    def reads_reasoning(self) -> bool:
        reply = self._parse({"reasoning_content": REASONING, "content": ANSWER}, tools=False)
        return (reply.reasoning.strip(), reply.content.strip()) == (REASONING, ANSWER)

    def reads_calls(self, known: KnownCalls) -> bool:
        turns = [{"content": text} for text in possible_endings(known.text)]
        if known.after_reasoning:
            endings = possible_endings(known.after_reasoning)
            turns = [{"reasoning_content": REASONING + text} for text in endings] + turns
        for turn in turns:
            parsed = self._parse(turn, tools=True).reply(0).calls
            calls = (ToolCall(name=name, arguments=read_arguments(raw)) for name, raw in parsed)
            if tuple(calls) == known.calls:
                return True
        return False

    def _parse(self, turn: dict[str, str], *, tools: bool) -> Stream:
        messages, offered = request([Message(role="assistant", content="")], TOOLS * tools)
        messages[-1] |= turn
        settings = Settings(thinking=True, temperature=0, max_tokens=1, prompt_cache=True)
        body: dict[str, Any] = self.server.body(messages, settings) | {"stream": False}
        body |= {"echo": True, "logit_bias": [[self.end_token, CERTAIN]]}
        stream = Stream()
        stream.take(
            self.server.fetch(CHAT, body | {"tools": offered} if tools else body, PROMPT_TOKENS), 0
        )
        return stream
