"""Learns from a chat template how its model marks reasoning, answers and tool calls.

A list of model families is always behind, but a template knows its own markup. So known turns are
rendered through it, and the text around their parts is what a reply is read by.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whybench.chat.markup import REASONING_NAME, Markup
from whybench.chat.reasoning import (
    ANALYSIS,
    CHANNEL,
    CLOSING_TAGS,
    FINAL_RESPONSE,
    KNOWN_CLOSING,
    TAG,
    Tags,
    TurnMarkup,
    first_tag,
)
from whybench.chat.toolcalls.arguments import Tool
from whybench.chat.toolcalls.native import KNOWN_EXAMPLES
from whybench.chat.toolcalls.sending import as_sent
from whybench.chat.toolcalls.syntax import (
    EXAMPLE,
    KEY,
    NAME,
    NEXT_KEY,
    NUMBER,
    learn_syntax,
)
from whybench.records.suite import Message, ToolCall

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
# Granite 3 asks for these in its system prompt, and never writes them itself.
RESPONSE = Tags("<response>", "</response>")
COMMON_MARKUP = (
    *CLOSING_TAGS,
    *KNOWN_CLOSING,
    *(example for _, example in KNOWN_EXAMPLES),
    "<|constrain|>",  # gpt-oss writes it in calls, and its template does not
)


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
        """Keep the renderers. `render_plainly` is the template with no engine around it.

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


def learn_markup(sampler: TemplateSampler, template: str) -> Markup:
    """Learn from rendered turns, and from the template's text where they show nothing."""
    answer, call, shown = sampler.answer, sampler.example_call, sampler.reasoning
    reasoning = (shown and _learn_reasoning(shown)) or _named_reasoning(sampler, template)
    end = first_tag(answer.turn.partition(ANSWER)[2]) if answer else ""
    wrapper = _learn_answer(answer, reasoning, end) if answer else None
    if not wrapper and "".join(RESPONSE) in template:
        wrapper = RESPONSE
    turn = TurnMarkup(reasoning, wrapper, end)
    syntax = learn_syntax(written_calls(call, turn)) if call else None
    texts = [template, *(sample.text for sample in (answer, call, shown) if sample), *COMMON_MARKUP]
    is_spaced = bool(shown and reasoning and shown.turn.startswith(f" {reasoning.opening}"))
    return Markup(turn, syntax, tuple(sorted(set(TAG.findall(" ".join(texts))))), is_spaced)


def written_calls(sample: TemplateSample, turn: TurnMarkup) -> str:
    """Return a sample's calls as the model would write them, after any reasoning."""
    text = _after_reasoning(sample.turn, turn.reasoning)
    calls, last_value, rest = text.rpartition(str(NUMBER))
    is_end_of_turn = turn.end and not turn.answer
    return calls + last_value + (rest.partition(turn.end)[0] if is_end_of_turn else rest)


def _learn_reasoning(sample: TemplateSample) -> Tags | None:
    before, _, after = sample.turn.partition(REASONING)
    between = after.partition(ANSWER)[0]
    closing = first_tag(between) or (between.strip() if ANSWER in after else "")
    if not closing:
        return None
    opening = before.strip()
    if not opening:  # the prompt has opened it
        opening = telling_end(sample.header if closing in sample.prefill else sample.prompt)
    # Kimi K3 closes everything with one tag, and then names what it has closed.
    named = re.search(rf"{re.escape(closing)}(\w+)(?:{TAG.pattern})", between)
    return Tags(opening, named[0] if named and named[1] in opening else closing)


def _named_reasoning(sampler: TemplateSampler, template: str) -> Tags | None:
    """Find reasoning tags in the text of a template that leaves past reasoning out."""
    if CHANNEL in template:
        return Tags(ANALYSIS, "<|end|>")
    if FINAL_RESPONSE in template and (prompt := sampler.prompt()):
        return Tags(telling_end(after_question(prompt)), FINAL_RESPONSE)
    for opening, closing in CLOSING_TAGS.items():
        if opening in template or closing in template:
            return Tags(opening, closing)
    tags = TAG.findall(template)
    pairs = [Tags(tag.replace("/", "", 1), tag) for tag in tags if "/" in tag]
    for pair in (pair for pair in pairs if pair.opening in tags):
        if REASONING_NAME.search(pair.opening) or _closes_when_off(sampler, pair.closing):
            return pair
    return None


def _closes_when_off(sampler: TemplateSampler, tag: str) -> bool:
    on, off = (after_question(sampler.prompt(thinking=value) or "") for value in (True, False))
    return tag in off and tag not in on


def _learn_answer(sample: TemplateSample, reasoning: Tags | None, end: str) -> Tags | None:
    before, found, _ = sample.turn.partition(ANSWER)
    opening = _after_reasoning(before, reasoning).lstrip()
    if not (found and opening):
        return None
    return Tags(opening.rstrip() if TAG.search(opening) else opening, end)


def _after_reasoning(text: str, reasoning: Tags | None) -> str:
    """Drop a turn's reasoning, or the empty block that a template leaves in its place."""
    if reasoning and REASONING in text:
        return text.partition(REASONING)[2].partition(reasoning.closing)[2]
    if reasoning and reasoning.closing in text:
        before, _, after = text.partition(reasoning.closing)
        return after if before.strip() in ("", reasoning.opening) else text
    return text


def telling_end(header: str) -> str:
    """Return the shortest end of a header, from a tag on, that occurs in it only once."""
    header = header.strip()
    ends = (header[tag.start() :] for tag in reversed(list(TAG.finditer(header))))
    return next((end for end in ends if header.count(end) == 1), header)
