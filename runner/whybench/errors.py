"""Failures that a user can act on. Each has a cause, a remedy and an exit code."""

import shlex
import sys
from collections.abc import Iterable
from difflib import get_close_matches
from importlib.util import find_spec


class WhybenchError(Exception):
    """whybench could not do its job."""

    exit_code = 1

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause
        self.remedy = remedy

    @staticmethod
    def of(error: OSError) -> "WhybenchError":
        return WhybenchError(f"{error}.", "Check the disk's free space and permissions.")

    def __str__(self) -> str:
        return f"{self.cause}\n{self.remedy}"


class BadInput(WhybenchError):
    """What was asked for cannot be run, and nothing was started."""

    exit_code = 2


class Untrusted(WhybenchError):
    """A result would not be what it claims to be."""

    exit_code = 3


class TimeUp(WhybenchError):
    """The deadline came while the trials were still being prepared."""


class Interrupted(WhybenchError):
    exit_code = 130


class WhybenchWarning(UserWarning):
    """Something that may spoil a result."""


def require(module: str, extra: str, purpose: str) -> None:
    """Check that an optional library is installed, without loading it."""
    if find_spec(module) is None:
        raise BadInput(f"{purpose} needs {module}, which is not installed.", to_install(extra))


def to_install(extra: str) -> str:
    """Return the remedy for a missing optional library."""
    return f"Install it with: {shlex.quote(sys.executable)} -m pip install 'whybench[{extra}]'"


def suggest(word: str, known: Iterable[str]) -> str:
    """Return the remedy for an unknown name: the nearest known one, or else all of them."""
    names = sorted(known)
    if nearest := get_close_matches(word, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Use one of: {', '.join(names)}."


class BadTest(WhybenchError):
    """A test could never be run or passed. Whoever catches this knows which one, and says so."""
