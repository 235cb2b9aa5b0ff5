"""JSON and JSON Lines, read like YAML: mappings, lists and text."""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from whybench.errors import BadInput
from whybench.files.text import check_rows, check_values, read_text
from whybench.files.values import MAX_DEPTH, Bare, LinedList, place

_VALUE_START = re.compile(r"[^\s,]")
_TO_NEXT_VALUE = r'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]'  # past any strings


def read_json_values(path: Path) -> list[object]:
    """Return each top-level value in the file: one for JSON, one a line for JSON Lines.

    Numbers and booleans stay text, as they were written; null is None.
    """
    return parse_json_values(read_text(path), path)


def parse_json_values(text: str, path: Path) -> list[object]:
    check_values(text, path, _TO_NEXT_VALUE)
    values = LinedList()
    line, start, end = 1, 0, 0
    while found := _VALUE_START.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
            values.add(_with_booleans_as_text(value, depth=1), line)
        except json.JSONDecodeError as error:
            opened = f", in the value that starts on line {line}" if line != error.lineno else ""
            raise BadInput(
                f"{place(path, error.lineno)}: broken JSON at column {error.colno}{opened}: "
                f"{error.msg.removesuffix(' at')}.",
                "JSON takes double quotes, closed brackets, no comments and no comma after the "
                "last item. Check too that the file is not cut off.",
            ) from None
        except KeyError as error:
            cause = f"{place(path, line)}: in the value that starts here, {error} is given twice."
            raise BadInput(cause, "Keep one.") from None
        except RecursionError:
            cause = f"{place(path, line)}: nested more than {MAX_DEPTH} deep."
            raise BadInput(cause, "Check that brackets are closed, or flatten it.") from None
        check_rows(len(values), path)
    return values


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = {sys.intern(key): value for key, value in pairs}  # every row repeats its keys
    if len(mapping) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


def _with_booleans_as_text(value: object, depth: int) -> object:
    if not isinstance(value, list | dict):
        return Bare(json.dumps(value)) if isinstance(value, bool) else value
    if depth > MAX_DEPTH:
        raise RecursionError
    container: Any = value  # changed in place, since a copy would double a large file's memory
    for key, item in enumerate(value) if isinstance(value, list) else value.items():
        if not isinstance(item, str):
            container[key] = _with_booleans_as_text(item, depth + 1)
    return value


_DECODER = json.JSONDecoder(
    object_pairs_hook=_without_repeated_keys,
    parse_int=Bare,
    parse_float=Bare,
    parse_constant=lambda word: None if word == "NaN" else word,  # NaN is pandas's empty cell
    strict=False,
)
