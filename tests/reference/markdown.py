"""The Markdown that the generated pages share."""

import inspect
import re

NOTICE = "<!-- Written by `make docs`, from the program. Edit the program or tests/reference/. -->"


def page(title, *blocks):
    return "\n\n".join([f"# {title}", NOTICE, *filter(None, blocks)]) + "\n"


def table(header, rows):
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *lines])


def link(heading, text=None):
    return f"[{text or heading}](#{re.sub(r'[^a-z -]', '', heading.lower()).replace(' ', '-')})"


def paragraphs(docstring):
    """Return each on one line. Python 3.13 removes a docstring's indentation, and 3.12 does not."""
    return [" ".join(part.split()) for part in inspect.cleandoc(docstring).split("\n\n") if part]


def prose(text):
    """Escape what Markdown would take for markup, and set flags as code."""
    parts = re.split(r"(`[^`]*`)", text)
    parts[::2] = [
        re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", re.sub(r"[~*<$]", r"\\\g<0>", part))
        for part in parts[::2]
    ]
    return "".join(parts)
