"""The `regex` scorer."""

import re

from whybench.errors import BadTarget
from whybench.records import Grade, Test
from whybench.scoring.limited import run_limited
from whybench.scoring.literal import settled_text
from whybench.scoring.scorer import NoAnswer, NoGrade, ScoredReply, scored

SEARCH_LIMIT_S = 2.0


def regex(test: Test, reply: ScoredReply) -> Grade:
    """The target, a Python regular expression, matches somewhere in the answer."""
    try:
        re.compile(test.target)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadTarget(
            f"the target {test.target!r} is no regular expression: {error}.",
            "Put a backslash before a literal ( [ * + or ?, or use the scorer 'contains'.",
        ) from None
    text = reply.text.strip()
    if not text:
        raise NoAnswer("there is nothing to match")
    span = _search(test.target, text)
    # A match that reaches the cut may rely on the answer ending there.
    settled = len(text) if reply.finished else min(len(settled_text(reply)), len(text) - 1)
    if span and span[1] <= settled:
        return scored(True, text[span[0] : span[1]], "matches the pattern")
    if not reply.finished:
        raise NoAnswer("the pattern had not been matched")
    return scored(False, None, "does not match the pattern")


def _search(pattern: str, text: str) -> list[int] | None:
    try:
        span: list[int] | None = run_limited("search", pattern, text, limit_s=SEARCH_LIMIT_S)
    except TimeoutError:
        raise NoGrade(
            f"the pattern ran for over {SEARCH_LIMIT_S:g} s; simplify its repeats"
        ) from None
    return span
