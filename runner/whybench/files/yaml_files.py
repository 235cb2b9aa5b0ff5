"""YAML as data alone: mappings, lists and text.

Values are built from the parser's events, not by a PyYAML loader, which would turn `no` into False
and `1.10` into 1.1, let a repeated key win in silence, and follow aliases without limit.
"""

from collections.abc import Iterator
from pathlib import Path

import yaml

from whybench.errors import BadInput
from whybench.files.text import MAX_BYTES, read_text
from whybench.files.values import MAX_DEPTH, Bare, LinedDict, LinedList, Quoted, place

MAX_YAML_BYTES = 10_000_000
MAX_VALUES = 500_000

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_QUOTE_IT = "Put text in quotes if it holds ': ' or ' #', or starts with a symbol."

# YAML 1.1 breaks lines at these three, editors do not. Non-characters stand in during the parse.
_HIDE_BREAKS = str.maketrans("\x85\u2028\u2029", "\ufdd0\ufdd1\ufdd2")
_SHOW_BREAKS = {stand_in: original for original, stand_in in _HIDE_BREAKS.items()}


def read_yaml(path: Path) -> object:
    """Return the file's one document.

    Every scalar is text, `null` and `~` too. Only a value left empty is None, as is an empty file.
    """
    text = read_text(path, max_bytes=MAX_YAML_BYTES).translate(_HIDE_BREAKS)
    try:
        return _YamlBuilder(path, yaml.parse(text, Loader=_PARSER)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, path, text) from None
    except yaml.YAMLError:
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, control.start()) + 1 if control else None
        raise BadInput(
            f"{place(path, line)}: YAML does not allow control characters.",
            'Remove it, or write it as an escape in double quotes, like "\\x1b".',
        ) from None


def _syntax_error(error: yaml.MarkedYAMLError, path: Path, text: str) -> BadInput:
    lines = text.split("\n")
    line = min(error.problem_mark.line + 1, len(lines)) if error.problem_mark else 1
    cause = f"{place(path, line)}: broken YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        cause += f" ({error.context}, from line {error.context_mark.line + 1})"
    if lines[line - 1].lstrip(" ").startswith("\t"):
        remedy = "Indent with spaces, not tabs."
    elif "escape" in str(error.problem) or "hexdecimal" in str(error.problem):
        remedy = "Put text with backslashes in single quotes."
    else:
        remedy = f"Check the indentation, and that quotes and brackets are closed. {_QUOTE_IT}"
    return BadInput(f"{cause}.", remedy)


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


class _YamlBuilder:
    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path = path
        self._events = events
        self._anchors: dict[str, tuple[object, int, int, int]] = {}
        # All three count an alias as the copy that it stands for.
        self._values = 0
        self._characters = 0
        self._deepest = 0  # within the value that is being read

    def document(self) -> object:
        document = None
        for event in self._events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, depth=0)
            if document is None:
                document = value
            elif value is not None:
                raise self._refuse(event, "a second document starts here", "Remove the '---'.")
        return document

    def _value(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if tag := getattr(event, "tag", None):
            raise self._refuse(event, f"YAML tags ({tag}) are not read", f"Remove it. {_QUOTE_IT}")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        value: object
        if isinstance(event, yaml.ScalarEvent):
            text = event.value.translate(_SHOW_BREAKS)
            value = Quoted(text) if event.style else Bare(text) or None
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(depth + 1)
        else:
            value = self._mapping(depth + 1)
        if anchor := getattr(event, "anchor", None):
            size = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[anchor] = value, *size
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: yaml.AliasEvent, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise self._refuse(event, f"*{event.anchor} names no earlier anchor", _QUOTE_IT)
        value, values, characters, height = self._anchors[event.anchor]
        self._count(event, values, characters, depth + height)
        return value

    def _list(self, depth: int) -> LinedList:
        items = LinedList()
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.add(self._value(event, depth), _line(event))
        return items

    def _mapping(self, depth: int) -> LinedDict:
        mapping = LinedDict()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._refuse(event, "a key must be text", _QUOTE_IT)
            if key in mapping:
                cause = f"'{key}' is given twice, first on line {mapping.lines[key]}"
                raise self._refuse(event, cause, "Keep one, or start a new list item with '- '.")
            mapping.add(key, self._value(next(self._events), depth), _line(event))
        if "<<" in mapping:
            self._merge(mapping)
        return mapping

    def _merge(self, mapping: LinedDict) -> None:
        sources = mapping.pop("<<")
        for source in sources if isinstance(sources, list) else [sources]:
            if not isinstance(source, LinedDict):
                raise BadInput(
                    f"{place(self._path, mapping.lines['<<'])}: '<<' merges mappings only.",
                    "Give it the alias of a mapping, like '<<: *defaults'.",
                )
            for key, value in source.items():
                if key not in mapping:
                    mapping.add(key, value, source.lines[key])

    def _count(self, event: yaml.Event, values: int, characters: int, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse(event, f"nested more than {MAX_DEPTH} deep", "Flatten it.")
        self._deepest = max(self._deepest, depth)
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise self._refuse(
                event,
                f"too large, with aliases written out (the limit is {MAX_VALUES:,} values "
                f"and {MAX_BYTES:,} characters)",
                "Use fewer aliases, or split the file.",
            )

    def _refuse(self, event: yaml.Event, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{place(self._path, _line(event))}: {cause}.", remedy)
