"""Runs of three words: the unit in which a text is said to be recalled."""

import re

RUN = 3


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def trigrams(text: str) -> list[tuple[str, ...]]:
    words = words_of(text)
    return [tuple(words[at : at + RUN]) for at in range(len(words) - RUN + 1)]
