"""Reads a reply's reasoning, answer and tool calls, by what is known of its template's markup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from whybench.chat.reasoning import (
    UNKNOWN_MARKUP,
    Tags,
    TurnMarkup,
    split_reasoning,
)
from whybench.chat.toolcalls.arguments import Tool
from whybench.chat.toolcalls.native import parse_native
from whybench.chat.toolcalls.syntax import (
    CallSyntax,
)
from whybench.records.suite import ToolCall

REASONING_NAME = re.compile(r"think|thought|reason", re.IGNORECASE)
MAX_TAG_CHARS = 50
_OPENING_TAG = re.compile(r"<(\w[^<>\s/]*)>\Z")


class ReadReply(NamedTuple):
    reasoning: str
    answer: str
    calls: tuple[ToolCall, ...]
    closed: bool  # False if it ended inside reasoning


@dataclass(frozen=True)
class Markup:
    """What is known of one template's markup. With nothing known, common markup is still read."""

    turn: TurnMarkup = UNKNOWN_MARKUP
    calls: CallSyntax | None = None
    tags: tuple[str, ...] = ()  # all that a reply may hold, which an engine must not drop
    opens_with_space: bool = False  # which makes the opening tag's first token another one

    def after(self, rendered_prompt: str) -> Self:
        """Return the markup for this prompt's reply. Some templates have a tag for each effort."""
        opening = _OPENING_TAG.search(rendered_prompt.rstrip()[-MAX_TAG_CHARS:])
        is_new = opening and not self.turn.opens_reasoning(rendered_prompt)
        if not (opening and is_new and REASONING_NAME.search(opening[0])):
            return self
        tags = Tags(opening[0], f"</{opening[1]}>")
        return replace(self, turn=replace(self.turn, reasoning=tags), tags=(*self.tags, *tags))

    def read(
        self, text: str, tools: Sequence[Tool] = (), *, opened: bool = False, cut_off: bool = False
    ) -> ReadReply:
        """Split a reply. Calls are looked for only if there are tools."""
        calls: tuple[ToolCall, ...] = ()
        if tools:
            text, calls = parse_native(text, tools, self.calls, self.turn, opened=opened)
        split = split_reasoning(text, self.turn, opened=opened, cut_off=cut_off)
        return ReadReply(split.reasoning, split.answer, calls, split.closed)
