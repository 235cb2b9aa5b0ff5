"""Results go to stdout, and everything else to stderr."""

import json
import re
import sys
from typing import Any, TextIO

# Text from a model, a server or a file must not steer the terminal.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    print(harmless(text).encode(encoding, "replace").decode(encoding), file=stream, flush=True)


def emit(content: object) -> None:
    """Print a result: text as it is, and anything else as JSON."""
    if isinstance(content, str):
        return say(content)
    return print(json.dumps(content, indent=2, default=_fields), flush=True)


def _fields(record: Any) -> object:
    return record.model_dump(mode="json")
