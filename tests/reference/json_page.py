"""Generates docs/reference/json.md from the records that the commands print."""

import inspect
import re
from datetime import datetime
from itertools import groupby
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AwareDatetime, JsonValue

from tests.reference.markdown import link, page, paragraphs, prose, table
from tests.reference.outputs import OUTPUTS, Failure, SuiteFacts
from whybench.analysis.summary import RoundSummary
from whybench.records.finding import Command, Evidence, Verdict
from whybench.records.round import Outcome, PassOrder
from whybench.records.settings import Protocol, Record, Settings
from whybench.records.suite import Suite
from whybench.records.telemetry import Telemetry

INTRODUCTION = """\
With `--json`, a command prints one JSON object on stdout, whatever its
[exit code](commands.md#exit-codes).
This page lists the keys of that object. Later versions may add keys, but will not remove any.

```sh
whybench show latest --json | jq '.arms[] | {label, score}'
```

- `null` means unknown or not set. It never means zero.
- An arm's score is from 0 to 100, and a change of score is in points on that scale.
  A trial's score is from 0 to 1.
- The end of a key gives its unit, as in `total_s` (seconds), `size_bytes` and `temperature_c`.
  A `_share` is a fraction of 1.
- A "pair" is a list of two values. In an interval, the lower end comes first.
- A "map" is an object whose keys are data, such as the names of arms.
- A "time" is a string in ISO 8601. A "command" is a string that you can run in a shell."""
SIMPLE = {
    str: "string",
    Path: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    datetime: "time",
    AwareDatetime: "time",
    JsonValue: "JSON value",
    Any: "JSON value",
    Command: "command",
}
DESCRIBED_ELSEWHERE = {
    Evidence: "object, whose keys depend on the topic",
    Settings: "[settings](configuration.md#settings)",
    Protocol: "[protocol](configuration.md#the-protocol)",
    Telemetry: "[telemetry](../methods/telemetry.md)",
}
SHARED_WORDS = {"Verdict": Verdict, "Outcome": Outcome, "Order": PassOrder}
EXTENDED = (RoundSummary, Suite, SuiteFacts)  # whose keys are given once, and not for each subclass


def json_page():
    printed = [(", ".join(f"`{c}`" for c in calls), kind) for calls, kind in OUTPUTS.items()]
    printed.append(("Any command that fails with an error", Failure))
    roots = [kind for _, kind in printed]
    given, sections = set(roots), []
    for calls, root in printed:
        sections += [f"## {root.__name__}", f"Printed by: {calls}.", *describe(root)]
        for kind in new_types(root, given):
            sections += [f"### {kind.__name__}", *describe(kind)]
    for name, words in SHARED_WORDS.items():
        sections += [f"## {name}", f"One of {alternatives(words)}."]
    overview = table(("Command", "Prints"), [(calls, type_text(kind)) for calls, kind in printed])
    return page("JSON output", INTRODUCTION, overview, *sections)


def new_types(kind, given):
    """Yield the records within a type that are not given yet, each followed by its own."""
    inner = get_args(kind)
    if is_record(kind):
        inner = [*kind.__bases__, *(field.annotation for field in kind.model_fields.values())]
        inner = [each for each in inner if each not in kind.__bases__ or each in EXTENDED]
    for each in inner:
        if not is_record(each):
            yield from new_types(each, given)
        elif each not in given and each not in SIMPLE | DESCRIBED_ELSEWHERE:
            given.add(each)
            yield each
            yield from new_types(each, given)


def is_record(kind):
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, Record)


def describe(record):
    yield from map(note_text, paragraphs(vars(record).get("__doc__") or ""))
    fields = record.model_fields
    if (base := record.__base__) in EXTENDED:
        fields = {name: field for name, field in fields.items() if name not in base.model_fields}
        yield f"It has the keys of {type_text(base)}, and these:"
    notes, rows = comments_of(record), []
    for name, field in fields.items():
        kind = type_text(field.annotation) + (", or left out" if field.exclude_if else "")
        rows.append((f"`{field.alias or name}`", kind, note_text(notes.get(name, ""))))
    # Neighbours that differ only in their key share a row.
    alike = groupby(rows, key=lambda row: row[1:])
    yield table(
        ("Key", "Type", "Note"), [(", ".join(row[0] for row in own), *rest) for rest, own in alike]
    )


def comments_of(record):
    """Map each field to the comments above it and beside it."""
    own_classes = record.__mro__[: record.__mro__.index(Record)]
    source = "".join(map(inspect.getsource, own_classes))
    fields = re.findall(r"((?:^    # .*\n)*)^    (\w+): .*?(  # .*)?$", source, re.MULTILINE)
    return {
        name: ". ".join(
            " ".join(part.split()).replace("# ", "") for part in (beside, above) if part
        )
        for above, name, beside in fields
    }


def note_text(comment):
    return prose(re.sub(r"\bNone\b", "null", comment))


def type_text(kind, plural=False):
    origin, inner, ending = get_origin(kind), get_args(kind), "s" * plural
    if origin is Annotated:
        return type_text(inner[0], plural)
    if origin is Literal:
        names = [name for name, words in SHARED_WORDS.items() if {*get_args(words)} == {*inner}]
        return link(names[0]) if names else alternatives(kind)
    if origin in (Union, UnionType):
        text = " or ".join(sorted(type_text(each, plural) for each in {*inner} - {NoneType}))
        return text + (f"{',' * (' ' in text)} or null{ending}" if NoneType in inner else "")
    if origin is dict:
        keys = "" if inner[0] is str else f", by {type_text(inner[0])}"
        return f"map{ending} of {type_text(inner[1], plural=True)}{keys}"
    if origin in (list, tuple):
        is_pair = origin is tuple and inner[1:] == inner[:1]
        return f"{'pair' if is_pair else 'list'}{ending} of {type_text(inner[0], plural=True)}"
    if kind in SIMPLE:
        return SIMPLE[kind] + ending
    return DESCRIBED_ELSEWHERE.get(kind) or link(kind.__name__)


def alternatives(literal):
    """List the words sorted, since their order in a type depends on which module loaded first."""
    return " / ".join(f"`{word}`" for word in sorted(get_args(literal)))
