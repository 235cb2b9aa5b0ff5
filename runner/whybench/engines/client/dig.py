"""Finds values in a server's JSON, which may have any shape."""

from typing import Any


def dig(value: Any, *path: str | int) -> Any:
    """Return a value deep in a server's JSON, or None if it has another shape."""
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def dig_list(value: Any, *path: str | int) -> list[Any]:
    """Dig for a list. It is empty if there is none."""
    return found if isinstance(found := dig(value, *path), list) else []


def dig_text(value: Any, *path: str | int) -> str | None:
    """Dig for a text that is not empty."""
    return found if isinstance(found := dig(value, *path), str) and found else None


def dig_size(value: Any, *path: str | int) -> int | None:
    """Dig for a size. Servers print zero for one that they do not know."""
    return found if type(found := dig(value, *path)) is int and 0 < found < 2**63 else None
