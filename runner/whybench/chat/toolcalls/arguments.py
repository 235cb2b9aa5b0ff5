"""Reads the arguments of a call: as JSON, or as Python's or Gemma's literals."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

from pydantic import JsonValue

Tool = Mapping[str, Any]  # name, description, and parameters as a JSON Schema
MAX_CALLS = 64  # in one reply; any more stay in its text
MAX_DEPTH = 32
_DECODER = json.JSONDecoder(strict=False)  # models write line breaks inside strings
_TOKEN = re.compile(
    r'\s*+(?:<\|"\|>(?P<marked>.*?)<\|"\|>'
    r"""|(?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<key>[\w$-]++)(?=\s*+[:=])|(?P<word>[\w.+-]++)|(?P<sign>[][(){}:=,]))",
    re.DOTALL,
)
_AS_JSON = {"True": "true", "False": "false", "None": "null", "=": ":", "(": "[", ")": "]"}


def read_arguments(raw: object) -> JsonValue:
    """Return an object, whether it came as one or as a JSON string; else the raw text."""
    if raw is None or (isinstance(raw, str) and not raw.strip()):
        return {}
    value = raw
    for _ in range(2):  # a server that encodes what the model had encoded already
        if isinstance(value, str) and (whole := json_of(value)):
            value = whole[0]
    if isinstance(value, dict) and _storable(value):
        return value
    try:
        return raw if isinstance(raw, str) else json.dumps(raw, default=str)
    except RecursionError:
        return "(nested too deeply to read)"


def json_at(text: str, start: int) -> tuple[Any, int] | None:
    """Return the JSON value that starts here, and where it ends."""
    try:
        value, end = _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return (value, end) if _storable(value) else None


def json_of(text: str) -> tuple[Any] | None:
    """Return the value of a text that is all JSON, in a tuple because null is a value too."""
    text = text.strip()
    found = json_at(text, 0)
    return (found[0],) if found and found[1] == len(text) else None


def _storable(value: object) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [child for parent in level for child in _children(parent)]
    if level:
        return False
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError):
        return False
    return True


def _children(value: object) -> list[object]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def literal_at(text: str, start: int) -> tuple[Any, int] | None:
    """Return the value that starts here, and where it ends. `(a=1)` is an object."""
    parts: list[str] = []
    depth, position = 0, start
    while (depth or not parts) and (token := _TOKEN.match(text, position)):
        position, sign = token.end(), token["sign"] or " "
        depth += (sign in "[({") - (sign in "])}")
        if sign in "])}" and parts[-1:] == [","]:
            parts.pop()
        parts.append(_as_json(token))
    if parts and text.startswith("(", start):
        parts[0], parts[-1] = "{", "}"
    value = None if depth else json_of("".join(parts))
    return value and (value[0], position)


def _as_json(token: re.Match[str]) -> str:
    if token.lastgroup in ("marked", "key"):
        return json.dumps(token[token.lastgroup])
    if quoted := token["quoted"]:
        return json.dumps(_unquote(quoted))
    bare = token["word"] or token["sign"]
    return f" {_AS_JSON.get(bare, bare)}" if token["word"] else _AS_JSON.get(bare, bare)


def _unquote(quoted: str) -> object:
    if as_json := json_of(quoted):
        return as_json[0]
    try:
        with warnings.catch_warnings(action="ignore"):  # of escapes that Python does not know
            return ast.literal_eval(quoted.replace("\n", "\\n").replace("\r", "\\r"))
    except (SyntaxError, ValueError):
        return quoted[1:-1]
