"""Every scalar is read as text, and remembers enough to be given its type where one is wanted."""

import json
import math
import re

from pydantic import JsonValue

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None}


class Quoted(str):
    """Text that was written as text."""


class Bare(str):
    """What was written without quotes: text, a number, a boolean or null."""


def infer_types(value: object) -> JsonValue:
    """Plain data, with bare values typed as in JSON. So `no` and `007` stay text."""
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
    """In a JSON Schema, `type: null` names a type."""
    if key == "type" and isinstance(value, list):
        return [_as_meant(key, item) for item in value]
    return "null" if key == "type" and value == "null" else value
