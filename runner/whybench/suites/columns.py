"""Picking values out of a row by a column's name, or by a path like `answers.text.0`."""

from string import ascii_uppercase

from whybench.errors import suggest
from whybench.suites.keys import plain_key, standard_key
from whybench.suites.schema import BadField, WholeNumber, read_cell, read_prose, validate

Row = dict[str, object]


def column_for(row: Row, path: str) -> str | None:
    """The column in which a path starts: as it is written, else in any case, else by a synonym."""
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
    """The letter of the option whose position, from 0, the cell holds."""
    last = min(options, len(ascii_uppercase)) - 1
    position: int = validate(WholeNumber, cell(row, path), path)
    if not 0 <= position <= last:
        raise BadField(
            path, f"'{path}' is {position}, not from 0 to {last}", "Count options from 0."
        )
    return ascii_uppercase[position]
