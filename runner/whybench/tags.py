"""Finds the tags with which chat templates mark the parts of a turn, such as `<think>`."""

import re

TAG = re.compile(r"<[^<>\s]{1,48}>|\[/?[A-Z][A-Z_ ]{2,30}\]|◁/?\w+▷")


def find_tags(text: str) -> list[str]:
    return TAG.findall(text)


def first_tag(text: str) -> str:
    """Return the first tag in the text, or "" if it has none."""
    return found[0] if (found := TAG.search(text)) else ""
