"""Ends a model's reasoning once it has used its budget, as llama-server does."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

DRAFT_MARGIN = 8  # tokens that speculation may take back
MAX_CHARACTER_TOKENS = 4
RECHECK_TOKENS = 64  # within a long answer, a new block of reasoning may run this far unseen


@dataclass
class ReasoningBudget:
    """Says which token must come next. Each block of reasoning gets the whole budget."""

    tokens: int
    opening: str
    closing: str
    closing_tokens: list[int]
    is_opened: bool  # by the prompt
    decode: Callable[[Sequence[int]], str]

    def __post_init__(self) -> None:
        self._piece = cache(lambda token: _squeeze(self.decode([token])))
        self._not_before = self.tokens

    def forced_token(self, count: int, get_reply: Callable[[], list[int]]) -> int | None:
        """Return the token to force after `count` tokens of a reply, or None.

        Fetching the reply makes a GPU wait, so that is done only when the budget can have run out.
        """
        if count < self._not_before - DRAFT_MARGIN:
            return None
        reply = get_reply()
        began = self._reasoning_start(reply)
        if began is None:
            self._not_before = count + max(self.tokens, RECHECK_TOKENS * (count > RECHECK_TOKENS))
            return None
        self._not_before = began + self.tokens
        if count < self._not_before:
            return None
        for written in reversed(range(1, len(self.closing_tokens))):
            if reply[-written:] == self.closing_tokens[:written]:
                return self.closing_tokens[written]
        is_mid_character = self.decode(reply[-MAX_CHARACTER_TOKENS:]).endswith("\ufffd")
        may_wait = count < self._not_before + MAX_CHARACTER_TOKENS
        return None if is_mid_character and may_wait else self.closing_tokens[0]

    def _reasoning_start(self, reply: list[int]) -> int | None:
        """Return how many tokens came before the reasoning that is open now, if any is.

        Tags are found in the text, since a model may split one into tokens in several ways.
        """
        pieces = list(map(self._piece, reply))
        text, opening = "".join(pieces), _squeeze(self.opening)
        closed_at = text.rfind(_squeeze(self.closing))
        if self.is_opened and closed_at < 0:
            return 0
        if (opened_at := text.find(opening, closed_at + 1)) < 0:
            return None
        return bisect_left(list(accumulate(map(len, pieces))), opened_at + len(opening)) + 1


def _squeeze(text: str) -> str:
    """Drop white space, which some tokenizers lose when they decode one token alone."""
    return "".join(text.split())
