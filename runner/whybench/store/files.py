"""Reads a saved record, or says why it cannot be read."""

import json
from typing import TypeVar

from pydantic import ValidationError

from whybench.errors import BadInput
from whybench.settings import Record

R = TypeVar("R", bound=Record)


def parse_versioned(kind: type[R], text: str | bytes, place: str, newest: int, remedy: str) -> R:
    """A record whose `format` key holds its version, refused with the reason if unreadable."""
    try:
        version = json.loads(text).get("format")
    except (ValueError, AttributeError, RecursionError):
        version = None
    if isinstance(version, int) and version > newest:
        raise BadInput(
            f"{place} has format {version}, and this whybench reads up to {newest}.",
            "Update whybench.",
        )
    return parse(kind, text, place, remedy)


def parse(kind: type[R], text: str | bytes, place: str, remedy: str) -> R:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        detail = f"{key}: {first['msg']}" if key else first["msg"]
        raise BadInput(f"{place} is damaged ({detail}).", remedy) from error
