"""Reads arguments that are written like JSON but are not: Python's literals, and Gemma's."""

import ast
import json
import re
import warnings
from typing import Any

from whybench.toolcalls.arguments import json_of

_TOKEN = re.compile(
    r'\s*+(?:<\|"\|>(?P<marked>.*?)<\|"\|>'
    r"""|(?P<quoted>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<key>[\w$-]++)(?=\s*+[:=])|(?P<word>[\w.+-]++)|(?P<sign>[][(){}:=,]))",
    re.DOTALL,
)
_AS_JSON = {"True": "true", "False": "false", "None": "null", "=": ":", "(": "[", ")": "]"}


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
