"""What a scorer is: one function from a test and a reply to a grade."""

import re
import textwrap
from collections.abc import Callable
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test, ToolCall

ScorerOptions = TypeVar("ScorerOptions", bound=BaseModel)
_OPENING = re.compile(r"(?:^[ \t]*|(?<=[:.] ))(`{3,}|~{3,})[ \t]*([\w+-]*)[^`\n]*\n", re.MULTILINE)


class ScoredReply(NamedTuple):
    text: str  # without reasoning
    finished: bool  # False where tokens or context ran out
    calls: tuple[ToolCall, ...] = ()
    strict: bool = False  # an answer counts only if it is marked, or is the whole text


# A scorer reads its target first, so that trying it on an empty reply checks the test.
Scorer = Callable[[Test, ScoredReply], Grade]


class NoAnswer(Exception):
    """The reply commits to no answer. The message says why."""


class NoGrade(Exception):
    """What would grade the reply is missing or broken. The message says how."""


def make_grade(right: bool, answer: str | None, why: str) -> Grade:
    return Grade(outcome="scored", score=float(right), answer=answer and answer[:200], why=why)


def quote(text: str) -> str:
    """Quote a text within a reason, on one short line."""
    line = " ".join(text[:400].split())
    return f"'{line}'" if len(line) <= 80 else f"'{line[:79]}…'"


def option_names(kind: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in kind.model_fields.items()]


def read_options(test: Test, kind: type[ScorerOptions], *, or_warn: bool = False) -> ScorerOptions:
    """Read a scorer's options. They may serve others too, so only a misspelt one is refused.

    With `or_warn`, that is left to the warning of every option that is not read.
    """
    known = option_names(kind)
    for key in () if or_warn else sorted(test.options.keys() - known):
        if near := get_close_matches(key.lower(), set(known) - test.options.keys(), 1, 0.8):
            raise BadTest(f"there is no option {key!r}.", f"Did you mean '{near[0]}'?")
    try:
        return kind.model_validate(test.options)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, ("options", *first["loc"])))
        problem = "is missing" if first["type"] == "missing" else f"is wrong: {first['msg']}"
        raise BadTest(
            f"{place} {problem}.",
            f"The options of the scorer {test.scorer!r} are: {', '.join(known)}.",
        ) from None


class FencedBlock(NamedTuple):
    language: str  # in lower case; empty if none is named
    text: str
    closed: bool


def fenced_blocks(text: str) -> list[FencedBlock]:
    blocks: list[FencedBlock] = []
    position = 0
    while opening := _OPENING.search(text, position):
        closing = re.compile(rf"^[ \t]*{opening[1]}|{opening[1]}[ \t]*\Z", re.MULTILINE)
        end = closing.search(text, opening.end())
        content = text[opening.end() : end.start() if end else None]
        if opening[0][0].isspace():  # the whole block is indented, as in a list
            content = textwrap.dedent(content)
        blocks.append(FencedBlock(opening[2].lower(), content, closed=bool(end)))
        position = end.end() if end else len(text)
    return blocks
