"""CSV and TSV as spreadsheets save them: any separator, a title above the header, empty rows."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, product, repeat
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.text import MAX_BYTES, MAX_ROWS, check_rows, check_values, read_text
from whybench.files.values import LinedDict, LinedList, place
from whybench.suites.fields import TEST_KEYS, standard_key
from whybench.units import listed

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 30
_HEADER_WITHIN_CHARACTERS = 1_000_000
_LINE = re.compile(r".+\n?|\n")
_NUMERIC = ("target", "points")
_TWO_READINGS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_OTHER_HEADERS = [
    *({"input", key} for key in ("scorer", "options", "checks", "tools")),  # may need no target
    *map(
        set, product(("input", "input_file", "messages"), ("target", "targets", "ideal", "turns"))
    ),
    {"messages", "id"},
    *({key} for key in ("__expected", "__expected1")),  # promptfoo's, to be refused by name
    {"input", "best_answer", "incorrect_answers"},  # TruthfulQA
    {"input", "instruction_id_list"},  # IFEval
    {"task_id", "test_list"},  # MBPP
]
_MMLU_COLUMNS = ["question", "A", "B", "C", "D", "answer"]


@dataclass(frozen=True)
class TableHeader:
    """The columns by which a table's header is told from the titles above it."""

    columns: tuple[str, ...]
    remedy: str = "Check the names in the suite's 'fields' and 'template'."  # if it is not found

    def is_met_by(self, cells: list[str]) -> bool:
        names = set(map(standard_key, cells))
        if all({standard_key(c), standard_key(c.split(".")[0])} & names for c in self.columns):
            return True
        return self == USUAL_HEADER and any(needed <= names for needed in _OTHER_HEADERS)


USUAL_HEADER = TableHeader(("input", "target"))


class Headerless(LinedList):
    """Rows as MMLU is published: a question, four options and a letter, with no header."""


def read_table(path: Path, expected: TableHeader) -> list[object]:
    """Return the rows below the header, each as a mapping from column name to cell."""
    text = read_text(path)
    if not text.strip():
        return []
    csv.field_size_limit(MAX_BYTES)  # the default is too small for a long-context test
    head = io.StringIO(text[:_HEADER_WITHIN_CHARACTERS]).readlines()
    start = _find_headerless(head, expected)
    rows = Headerless() if start else LinedList()
    first_line, separator = start or _find_header(head, expected, path)
    split = _split_rows(text, first_line, separator, path)
    header = _MMLU_COLUMNS if start else next(split)[1]
    filled = ((line, cells) for line, cells in split if any(cells) and cells != header)
    body = list(islice(filled, MAX_ROWS + 1))
    check_rows(len(body), path)
    # A separator after every row is harmless. After just some, it shows that cells have shifted.
    width = max(len(header), min((len(cells) for _, cells in body), default=0))
    for line, cells in body:
        rows.add(_name_cells(header, cells, separator, path, line), line)
        if len(cells) > width:
            raise BadInput(
                f"{place(path, line)}: this row has {len(cells)} cells, and others have {width}.",
                f"Put cells that hold {separator!r} in double quotes, or remove the extra one.",
            )
    return rows


def _find_headerless(lines: list[str], expected: TableHeader) -> tuple[int, str] | None:
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        line = 1
        for written in islice(reader, _HEADER_WITHIN_LINES):
            cells = [cell.strip() for cell in written if cell.strip()]
            if len(cells) > 1:  # so it is no title
                is_header = cells[-4:] == list("ABCD") or expected.is_met_by(cells)
                if len(cells) == len(_MMLU_COLUMNS) and cells[-1] in list("ABCD") and not is_header:
                    return line, separator
                break
            if cells and any(other in cells[0] for other in _SEPARATORS if other != separator):
                break  # a row with another separator
            line = reader.line_num + 1
    return None


def _find_header(lines: list[str], expected: TableHeader, path: Path) -> tuple[int, str]:
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES], start=1):
        for separator in _SEPARATORS:
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if expected.is_met_by(names):
                return number, separator
    first = "".join(lines).strip().partition("\n")[0]
    columns = listed([f"'{column}'" for column in dict.fromkeys(expected.columns)])
    raise BadInput(
        f"{path} has no header with the columns {columns}. It starts: {first[:80]!r}.",
        "Name the columns in a row above the tests; 'question' and 'answer' work too. For other "
        "names, point a YAML suite at the file, with 'data' and 'fields'."
        if expected == USUAL_HEADER
        else expected.remedy,
    )


def _split_rows(
    text: str, first: int, separator: str, path: Path
) -> Iterator[tuple[int, list[str]]]:
    start = sum(len(title[0]) for title in islice(_LINE.finditer(text), first - 1))
    cell = rf'(?: *+"(?:[^"]++|"")*+")?+[^{separator}\n]*+[{separator}\n]'
    check_values(text, path, cell, start)
    lines = (line[0] for line in _LINE.finditer(text, start))  # StringIO takes 4 bytes a letter
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first + reader.line_num
    except csv.Error:
        raise BadInput(
            f"{place(path, line)}: a cell starts with a quote but does not end with one.",
            'Put the whole cell in quotes and double those within it: "Say ""yes"" once".',
        ) from None


def _name_cells(
    header: list[str], cells: list[str], separator: str, path: Path, line: int
) -> LinedDict:
    first = next(index for index, name in enumerate(header) if name)  # pandas's index has no name
    names = chain(header, repeat(""))
    row = LinedDict()
    for name, cell in islice(zip(names, cells, strict=False), first, None):
        if cell and not name:
            raise BadInput(
                f"{place(path, line)}: the cell {cell[:40]!r} has no column name above it.",
                f"Put cells that hold {separator!r} in double quotes, or name the column.",
            )
        if name in row and standard_key(name) in {*TEST_KEYS} - {"tags", "notes"}:
            raise BadInput(f"{path} has two columns named '{name}'.", "Rename or remove one.")
        if separator == ";" and standard_key(name) in _NUMERIC and _TWO_READINGS.fullmatch(cell):
            raise BadInput(
                f"{place(path, line)}: {cell} is ambiguous, since files with semicolons often "
                "have decimal commas.",
                "Save the file with commas between cells, or write the number like 1250 or 1.25.",
            )
        if name:
            row.add(name, cell or None, line)
    return row
