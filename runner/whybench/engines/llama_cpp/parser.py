"""Has llama-server parse turns that we wrote, to learn whether it knows a template's markup."""

import json
from dataclasses import dataclass
from typing import Any, Self

from whybench.chat.markup_checks import KnownAnswer, KnownCalls, possible_endings
from whybench.chat.markup_learning import QUESTION, REASONING, TOOLS, request
from whybench.chat.reasoning import TAG
from whybench.chat.toolcalls.arguments import read_arguments
from whybench.engines.client.dig import dig, dig_list, dig_text
from whybench.engines.client.server import CHAT, Server, query
from whybench.records.settings import Settings
from whybench.records.suite import Message, ToolCall

PROMPT_TOKENS = 2048  # more than any template needs for these turns
CERTAIN = 1000  # a logit bias that no other token can beat
PROBING = Settings(thinking=True, temperature=0, prompt_cache=True)


@dataclass(frozen=True)
class LlamaParser:
    server: Server
    end_token: int

    @classmethod
    def of(cls, server: Server) -> Self | None:
        """Return None for a server that is not llama-server."""
        end = dig_text(query(server.http, "/props"), "eos_token") if server.renders else None
        tokens = server.tokenize(end, add_special=False)
        return cls(server, tokens[-1]) if tokens else None

    def reads_answer(self, known: KnownAnswer) -> bool:
        """Make the model write the reply, by a grammar that allows nothing else."""
        settings = PROBING.but(max_tokens=len(known.text.encode()) + 1)
        grammar = f"root ::= {json.dumps(known.text, ensure_ascii=False)}"
        # Parsers know a tag by its token, so the model must not spell it out.
        tags = set(TAG.findall(known.text))
        spelt = (self.server.tokenize(tag, add_special=False) for tag in tags)
        bias = [[tokens[0], CERTAIN] for tokens in spelt if len(tokens) == 1]
        body = self.server.body(QUESTION, settings)
        message = self._ask(body | {"grammar": grammar, "logit_bias": bias})
        reasoning, content = (dig(message, key) or "" for key in ("reasoning_content", "content"))
        left = self.server.markup.read(str(content))
        return not left.reasoning and known.is_split_into(str(reasoning), left.answer)

    def reads_calls(self, known: KnownCalls) -> bool:
        """Send the calls as the start of a reply, since a request with tools takes no grammar.

        Builds that do not parse such a start fail this, and so are not relied on.
        """
        turns = [{"content": each} for each in possible_endings(known.text)]
        if known.after_reasoning:
            endings = possible_endings(known.after_reasoning)
            turns = [{"reasoning_content": REASONING + each} for each in endings] + turns
        return any(self._calls_in(turn) == known.calls for turn in turns)

    def _calls_in(self, turn: dict[str, str]) -> tuple[ToolCall, ...]:
        messages, tools = request([Message(role="assistant", content="")], TOOLS)
        messages[-1] |= turn
        body = self.server.body(messages, PROBING.but(max_tokens=1))
        ending_at_once = {"echo": True, "logit_bias": [[self.end_token, CERTAIN]]}
        calls = dig_list(self._ask(body | {"tools": tools} | ending_at_once), "tool_calls")
        functions = [dig(call, "function") for call in calls]
        return tuple(
            ToolCall(name=str(dig(each, "name")), arguments=read_arguments(dig(each, "arguments")))
            for each in functions
        )

    def _ask(self, body: dict[str, Any]) -> Any:
        answer = self.server.fetch(CHAT, body | {"stream": False}, PROMPT_TOKENS)
        return dig(answer, "choices", 0, "message")
