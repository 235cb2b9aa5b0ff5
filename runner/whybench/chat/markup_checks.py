"""Writes known turns as a template's model would, to check that a parser reads them back."""

from collections.abc import Iterator
from dataclasses import dataclass

from whybench.chat.markup import Markup, ReadReply
from whybench.chat.markup_learning import (
    ANSWER,
    REASONING,
    TemplateSampler,
    after_question,
    telling_end,
    written_calls,
)
from whybench.chat.reasoning import TAG, TurnMarkup
from whybench.chat.toolcalls.native import KNOWN_EXAMPLES
from whybench.chat.toolcalls.syntax import EXAMPLE, KEY, NAME, NEXT_KEY, NUMBER
from whybench.records.suite import ToolCall

MAX_ENDINGS = 4
# It differs from the call that the syntax was learnt from, and has values that parsers get wrong.
VARIED_CALL = ToolCall(
    name=NAME,
    arguments={
        KEY: "007",
        "code": "  if a < b:\n    c",
        "word": "null",
        "flag": True,
        "more": {"list": [1.5, "a, b"]},
        NEXT_KEY: NUMBER,
    },
)


@dataclass(frozen=True)
class KnownAnswer:
    text: str  # as the model writes it
    opened: bool  # whether the prompt has opened the reasoning

    def is_split_into(self, reasoning: str, answer: str) -> bool:
        expected = REASONING if REASONING in self.text else ""
        return (reasoning.strip(), answer.strip()) == (expected, ANSWER)


@dataclass(frozen=True)
class KnownCalls:
    text: str  # as the model writes them, after any reasoning
    calls: tuple[ToolCall, ...]
    after_reasoning: str | None  # the same, with what closes reasoning, if the template shows that
    is_rendered: bool = True  # False where the template only names the tag that starts a call

    def are_in(self, reply: ReadReply | None) -> bool:
        return reply is not None and reply.calls == self.calls


def write_known_answer(sampler: TemplateSampler, turn: TurnMarkup) -> KnownAnswer:
    """Return a reply with reasoning, as closely as the template shows how one is written."""
    prompt, sample = sampler.prompt() or "", sampler.reasoning
    opened = turn.opens_reasoning(prompt)
    answer = (turn.answer.opening if turn.answer else "") + ANSWER
    if sample and ANSWER in sample.turn:
        text = sample.turn.partition(ANSWER)[0] + ANSWER
    elif sample and turn.reasoning:  # it keeps reasoning only before a call
        thought, closing, rest = sample.turn.partition(turn.reasoning.closing)
        header = telling_end(after_question(prompt))
        text = thought + closing + header * rest.startswith(header) + answer
    elif turn.reasoning:
        text = turn.reasoning.opening * (not opened) + REASONING + turn.reasoning.closing + answer
    else:
        text = (sample.turn if sample else "") + answer
    if sample and turn.reasoning and not opened and turn.reasoning.opening not in text:
        text = turn.reasoning.opening + text  # the prompt has opened it, and closed it again
    return KnownAnswer(text.lstrip() if prompt[-1:].isspace() else text, opened)


def write_known_calls(sampler: TemplateSampler, markup: Markup, template: str) -> KnownCalls | None:
    """Return calls in the template's markup, or None if nothing shows what that is."""
    for calls in ((VARIED_CALL, EXAMPLE), (VARIED_CALL,)):  # some templates take only one
        sample = sampler.calls(calls)
        if sample and sample.turn.count(str(NUMBER)) == len(calls):
            _, reasons, rest = sample.turn.partition(REASONING)
            return KnownCalls(written_calls(sample, markup.turn), calls, rest if reasons else None)
    for sign, example in KNOWN_EXAMPLES:
        if sampler.example_call and sign and sign in template:
            return KnownCalls(example, (EXAMPLE,), None, is_rendered=False)
    return None


def possible_endings(text: str) -> Iterator[str]:
    """Yield the calls, cut at each place where the model may have ended its turn."""
    tags = list(TAG.finditer(text, text.rfind(str(NUMBER))))[:MAX_ENDINGS]
    ends = [
        len(text.rstrip()),
        *(tag.end() for tag in reversed(tags)),
        *(t.start() for t in tags[:1]),
    ]
    return (text[:end] for end in dict.fromkeys(ends))
