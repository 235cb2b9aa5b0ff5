"""Values as they were read: text that remembers its line, and whether it was quoted."""

import json
import math
import re
from pathlib import Path

from pydantic import JsonValue

MAX_DEPTH = 32
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None}


class LinedDict(dict[str, object]):
    def __init__(self) -> None:
        self.lines: dict[str | int, int] = {}

    def add(self, key: str, value: object, line: int) -> None:
        self[key] = value
        self.lines[key] = line


class LinedList(list[object]):
    def __init__(self) -> None:
        self.lines: dict[str | int, int] = {}

    def add(self, value: object, line: int) -> None:
        self.lines[len(self)] = line
        self.append(value)


def line_of(container: object, key_or_index: str | int) -> int | None:
    """Return the line, from 1, at which an entry was read; None if it came from no file."""
    if isinstance(container, LinedDict | LinedList):
        return container.lines.get(key_or_index)
    return None


def place(path: Path, line: int | None) -> str:
    unit = "row" if path.suffix.lower() == ".parquet" else "line"
    return f"{path}, {unit} {line}" if line else str(path)


class Quoted(str):
    """Text that was written as text."""


class Bare(str):
    """What was written without quotes: text, a number, a boolean or null."""

    __slots__ = ()


def infer_types(value: object) -> JsonValue:
    """Return plain data, with bare values typed as in JSON. So `no` and `007` stay text."""
    if isinstance(value, dict):
        return {str(key): infer_types(_as_meant(key, item)) for key, item in value.items()}
    if isinstance(value, list):
        return [infer_types(item) for item in value]
    if isinstance(value, Bare):
        if value.lower() in _WORDS:
            return _WORDS[value.lower()]
        if _NUMBER.fullmatch(value) and math.isfinite(float(value)):
            number: float = json.loads(value)
            return number
    return value if value is None or isinstance(value, int | float) else str(value)


def _as_meant(key: str, value: object) -> object:
    """Keep `type: null` as text, since in a JSON Schema it names a type."""
    if key == "type" and isinstance(value, list):
        return [_as_meant(key, item) for item in value]
    return "null" if key == "type" and value == "null" else value
