"""Markdown's fenced blocks, in which replies put code and JSON."""

import re
import textwrap
from typing import NamedTuple

_OPENING = re.compile(r"(?:^[ \t]*|(?<=[:.] ))(`{3,}|~{3,})[ \t]*([\w+-]*)[^`\n]*\n", re.MULTILINE)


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
