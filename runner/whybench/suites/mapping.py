"""A suite's `fields` and `template`: how the rows of someone else's file become tests."""

import re
from collections.abc import Mapping
from string import ascii_uppercase

from more_itertools import rstrip

from whybench.errors import suggest
from whybench.files.text import MAX_BYTES
from whybench.records.suite import Test
from whybench.suites.fields import (
    LATER_KEYS,
    TEST_KEYS,
    ignored_columns,
    option_label,
    plain_key,
    standard_key,
)
from whybench.suites.spreadsheets import USUAL_HEADER, TableHeader
from whybench.suites.value_types import (
    BadField,
    WholeNumber,
    is_blank,
    read_cell,
    read_label,
    read_mapping,
    read_prose,
    validate,
)

Row = dict[str, object]
_MAPPED_KEYS = (*TEST_KEYS, "target_index")
_SLOT = re.compile(r"\{\{ *(?P<escaped>\w[\w. -]{0,99})\}\}|\{(?P<path>\w[\w. -]{0,99})\}")


def column_for(row: Row, path: str) -> str | None:
    """Find the column where a path starts: as written, else in any case, else by a synonym."""
    for name in (path, path.partition(".")[0]):
        if name in row:
            return name
        for spelling in (plain_key, standard_key):
            if found := [column for column in row if spelling(column) == spelling(name)]:
                return found[0]
    return None


def cell(row: Row, path: str) -> object:
    if (column := column_for(row, path)) is None:
        raise BadField(path, f"it has no column '{path}'", suggest(path, row))
    value = row[column]
    for step in [] if plain_key(column) == plain_key(path) else path.split(".")[1:]:
        value = read_cell(value, column)
        inner = {str(i): item for i, item in enumerate(value)} if isinstance(value, list) else value
        if not isinstance(inner, dict) or step not in inner:
            known = list(inner) if isinstance(inner, dict) else []
            remedy = suggest(step, known) if known else "Correct that row, or the path."
            raise BadField(column, f"'{path}' leads nowhere: there is no '{step}'", remedy)
        value = inner[step]
    return value


def text_at(row: Row, path: str) -> str:
    return read_prose(cell(row, path), path)


def list_at(row: Row, path: str) -> list[object]:
    items = read_cell(cell(row, path), path)
    if not isinstance(items, list):
        raise BadField(path, f"expected a list in '{path}'", 'Write it like ["Venus", "Mars"].')
    return items


def letter_at(row: Row, path: str, options: int = len(ascii_uppercase)) -> str:
    """Return the letter of the option whose position, from 0, the cell holds."""
    last = min(options, len(ascii_uppercase)) - 1
    position: int = validate(WholeNumber, cell(row, path), path)
    if not 0 <= position <= last:
        raise BadField(
            path, f"'{path}' is {position}, not from 0 to {last}", "Count options from 0."
        )
    return ascii_uppercase[position]


class FieldMapping:
    def __init__(self, heading: Mapping[str, object]) -> None:
        self.fields = _read_fields(heading.get("fields") or {})
        self._template = read_prose(heading.get("template") or "", "template")
        self._slots = [slot["path"] for slot in _SLOT.finditer(self._template) if slot["path"]]
        self._characters = 0
        if self._template and not self._slots:
            remedy = "Name a column in single braces, like {question}. Jinja is not run."
            raise BadField("template", "the template would give every test the same prompt", remedy)
        if self._template and "input" in self.fields and "input" not in self._slots:
            remedy = "Put {input} in the template, or remove it from 'fields'."
            raise BadField("template", "the template leaves out the mapped input", remedy)

    def __bool__(self) -> bool:
        return bool(self.fields or self._template)

    @property
    def header(self) -> TableHeader:
        """Return the columns by which a table's header is known."""
        slots = [path for path in self._slots if path not in self.fields]
        return TableHeader(tuple(self._paths() + slots)) if self else USUAL_HEADER

    def unused(self, row: Row, test: Test) -> list[str]:
        """Return the row's columns that had no part in its test."""
        ours = self._unmapped(row) if self else row
        used = self._columns(row, self._paths() + self._slots)
        used |= ours.keys() - ignored_columns(ours, test)
        return [column for column in row if column not in used]

    def entry(self, row: Row, recognised: Row | None) -> Row:
        """Map a row to our keys. `recognised` is that already, if it has a benchmark's layout."""
        entry = dict(recognised) if recognised else self._unmapped(row)
        for key, paths in self.fields.items():
            if key == "target_index":
                entry["target"] = letter_at(row, paths[0])
            elif len(paths) > 1:
                entry[key] = list(rstrip((cell(row, path) for path in paths), is_blank))
            elif paths:
                entry[key] = cell(row, paths[0])
        if self._template:
            prompt = self._fill(entry | row | {k: entry[k] for k in self.fields if k in entry})
            entry = {key: entry[key] for key in entry if standard_key(key) != "input"}
            entry["input"] = prompt
        return entry

    def _paths(self) -> list[str]:
        return [path for paths in self.fields.values() for path in paths]

    def _columns(self, row: Row, paths: list[str]) -> set[str | None]:
        return {column_for(row, path) for path in paths}

    def _unmapped(self, row: Row) -> Row:
        """Return the columns that already have one of our names, unless `fields` says otherwise."""
        given = {key.removesuffix("_index") for key in self.fields}
        mapped, shown = self._columns(row, self._paths()), self._columns(row, self._slots)

        def is_ours(column: str) -> bool:
            key = standard_key(column)
            if option_label(key):
                return "choices" not in given and column not in shown
            if key == "options" and "choices" in given:
                return isinstance(row[column], dict)
            if key == "input" and self._template:
                return False
            if key in LATER_KEYS and key not in ("tags", "notes"):  # these two are in no hash
                return False
            return key in TEST_KEYS and key not in given

        return {column: row[column] for column in row if column not in mapped and is_ours(column)}

    def _fill(self, row: Row) -> str:
        def value(slot: re.Match[str]) -> str:
            if path := slot["path"]:
                text = "" if is_blank(cell(row, path)) else text_at(row, path)
                self._count(len(text))
                return text
            name = slot["escaped"].strip()
            if plain_key(name) in map(plain_key, row):
                remedy = f"Write {{{name}}} in single braces. Jinja is not run."
                raise BadField("template", f"the template has {slot[0]}", remedy)
            return slot[0][1:-1]

        if all(is_blank(cell(row, path)) for path in self._slots):
            raise BadField("input", "every column of the template is empty", "Remove the row.")
        self._count(len(self._template))
        return _SLOT.sub(value, self._template)

    def _count(self, characters: int) -> None:
        self._characters += characters
        if self._characters > MAX_BYTES:
            cause = f"the prompts so far are over the limit of {MAX_BYTES:,} characters"
            raise BadField("template", cause, "Shorten the template, or split the data.")


def _read_fields(written: object) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    for name, value in read_mapping(written, "fields").items():
        key = standard_key(name)
        if key not in _MAPPED_KEYS:
            remedy = (
                f"Write whybench's key first, then your column's name. {suggest(key, _MAPPED_KEYS)}"
            )
            raise BadField("fields", f"unknown key '{name}' in 'fields'", remedy)
        key = "choices" if key == "options" and isinstance(value, list) else key
        if key.removesuffix("_index") in (known.removesuffix("_index") for known in fields):
            raise BadField("fields", f"'{name}' maps a key for the second time", "Remove one.")
        paths = value if isinstance(value, list) and key == "choices" else [value]
        is_left_out = value is None and key != "target_index"
        fields[key] = [] if is_left_out else [read_label(path, "fields") for path in paths]
    return fields
