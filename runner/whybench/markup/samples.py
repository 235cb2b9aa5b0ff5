"""Renders known assistant turns through a chat template."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whybench.records import Message, ToolCall
from whybench.tags import TAG
from whybench.toolcalls import Tool, as_sent
from whybench.toolcalls.syntax import EXAMPLE, KEY, NAME, NEXT_KEY

# Given a request's messages and tools, and whether thinking is on, it returns the prompt.
Render = Callable[[list[dict[str, Any]], list[dict[str, Any]], bool], str | None]

QUESTION, REASONING, ANSWER, NEXT_TURN = "wb_question", "wb_reasoning", "wb_answer", "wb_next"
_TYPES = dict.fromkeys([KEY, "code", "word"], "string")
_TYPES |= {"flag": "boolean", "more": "object", NEXT_KEY: "integer"}
_PARAMETERS = {key: {"type": kind, "description": key} for key, kind in _TYPES.items()}
TOOLS: tuple[Tool, ...] = (
    {
        "name": NAME,
        "description": "A tool.",
        "parameters": {"type": "object", "properties": _PARAMETERS, "required": [KEY]},
    },
)
_ANSWERED = Message(role="assistant", content=ANSWER)
_ASKED_AGAIN = Message(role="user", content=NEXT_TURN)
_PIECE = re.compile(rf"{TAG.pattern}|\w+|\S")


@dataclass(frozen=True)
class TemplateSample:
    """A rendered conversation, from the end of the user's question on."""

    prompt: str  # as the model is given it
    text: str  # with the assistant's turn, up to the words of the turn after

    @cached_property
    def _shared(self) -> tuple[int, int]:
        """Return where the prompt and the text part, in each. White space does not count."""
        ends = 0, 0
        for ours, theirs in zip(*map(_PIECE.finditer, (self.prompt, self.text)), strict=False):
            if ours[0] != theirs[0]:
                break
            ends = ours.end(), theirs.end()
        return ends

    @property
    def prefill(self) -> str:
        """Return what the prompt writes for the model beyond the turn's header."""
        return self.prompt[self._shared[0] :]

    @property
    def header(self) -> str:
        return self.text[: self._shared[1]]

    @property
    def turn(self) -> str:
        """Return what the model would write."""
        return self.text[self._shared[1] :]


class TemplateSampler:
    """Renders turns that answer one question. None stands for a turn that the template refuses."""

    def __init__(self, render: Render, render_plainly: Render | None = None) -> None:
        """`render_plainly` is the template with no engine around it.

        An engine may drop a key of a message, or write a last turn in markup of its own.
        """
        self._render = render
        self._render_plainly = render_plainly
        self._prompts: dict[tuple[bool, bool], str | None] = {}

    def prompt(self, *, tools: bool = False, thinking: bool = True) -> str | None:
        """Return the whole prompt for the question."""
        if (key := (tools, thinking)) not in self._prompts:
            self._prompts[key] = self._render(*request([], TOOLS if tools else ()), thinking)
        return self._prompts[key]

    @cached_property
    def answer(self) -> TemplateSample | None:
        """Render an answer with no reasoning."""
        return self._sample([_ANSWERED, _ASKED_AGAIN], ())

    @cached_property
    def example_call(self) -> TemplateSample | None:
        return self.calls([EXAMPLE])

    @cached_property
    def reasoning(self) -> TemplateSample | None:
        """Render a turn in which the template keeps its reasoning. Most drop it from past turns."""
        samples = self._reasoning_samples()
        return next((sample for sample in samples if sample and REASONING in sample.turn), None)

    def _reasoning_samples(self) -> Iterator[TemplateSample | None]:
        thoughtful = _ANSWERED.but(reasoning=REASONING)
        yield self._sample([thoughtful, _ASKED_AGAIN], ())
        yield self.example_call
        if self._render_plainly:
            plain = TemplateSampler(self._render_plainly)
            yield plain.reasoning
            yield plain._sample([thoughtful], ())

    def calls(self, calls: Sequence[ToolCall]) -> TemplateSample | None:
        """Render reasoning and calls."""
        results = [Message(role="tool", content=NEXT_TURN)] * len(calls)
        turn = Message(role="assistant", content="", reasoning=REASONING, calls=tuple(calls))
        return self._sample([turn, *results], TOOLS)

    def _sample(self, turns: list[Message], tools: Sequence[Tool]) -> TemplateSample | None:
        messages, offered = request(turns, tools)
        if reasoning := turns[0].reasoning:  # templates differ in the key that they read
            messages[1] |= dict.fromkeys(("reasoning_content", "reasoning", "thinking"), reasoning)
        prompt = self.prompt(tools=bool(tools))
        text = prompt and self._render(messages, offered, True)
        if not (prompt and text and QUESTION in prompt and QUESTION in text):
            return None
        return TemplateSample(after_question(prompt), after_question(text).partition(NEXT_TURN)[0])


def request(
    turns: Sequence[Message], tools: Sequence[Tool]
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the messages and tools of a request in which these turns follow the question."""
    return as_sent([Message(role="user", content=QUESTION), *turns], tools, "native")


def after_question(rendered: str) -> str:
    return rendered.rpartition(QUESTION)[2]
