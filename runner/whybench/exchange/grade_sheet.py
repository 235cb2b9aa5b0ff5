"""A sheet of replies for a person to grade in a spreadsheet, and the grades that come back."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from whybench.errors import BadInput
from whybench.exchange.exporters.tables import as_text_cell
from whybench.exchange.importers.foreign import as_number
from whybench.files.saving import replacing
from whybench.files.values import line_of, place
from whybench.reports.passages import HeadedText
from whybench.reports.terminal.grading import blind_parts
from whybench.scoring.person import DistinctReply, read_points
from whybench.scoring.scorer import quote
from whybench.suites.fields import plain_key
from whybench.suites.spreadsheets import TableHeader, read_table
from whybench.units import cut_middle, harmless

COLUMNS = ("id", "test", "prompt", "reply", "rubric", "out_of", "points", "note")
MAX_CELL_CHARACTERS = 16_000  # Excel breaks a row at 32,767, and counts an emoji as two
AS_WRITTEN = "Use the sheet that `whybench grade --to-sheet` wrote for this round"
HEADER = TableHeader(("id", "points"), f"{AS_WRITTEN}, and keep its row of column names.")


def write_sheet(replies: Iterable[DistinctReply], path: Path) -> None:
    # Excel takes a file for UTF-8 only if it starts with the mark.
    with replacing(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(COLUMNS)
        for reply in replies:
            texts = map(_cell, blind_parts(reply).values())
            cells = [reply.id, reply.name, *texts, reply.test.points, "", ""]
            writer.writerow(map(as_text_cell, cells))


def _cell(parts: list[HeadedText]) -> str:
    is_plain = [heading for heading, _ in parts] in (["Prompt"], ["Reply"], ["Rubric"])
    text = "\n\n".join(text if is_plain else f"{heading}:\n{text}" for heading, text in parts)
    gap = "\n\n[The middle is left out, to fit in a cell.]\n\n"
    return cut_middle(harmless(text.replace("\r\n", "\n")), MAX_CELL_CHARACTERS, gap)


def read_sheet(
    path: Path, replies: Mapping[str, DistinctReply]
) -> Iterator[tuple[DistinctReply, float, str]]:
    """Yield the reply, the score and the note of each row that has points."""
    rows = read_table(path, HEADER)
    scores: dict[str, float] = {}
    for at, row in enumerate(rows):
        assert isinstance(row, dict)
        cells = {plain_key(name): cell for name, cell in row.items() if cell}
        where = place(path, line_of(rows, at))
        try:
            if graded := _read_row(cells, replies):
                if scores.setdefault(graded[0].id, graded[1]) != graded[1]:
                    raise BadInput("an earlier row gives this reply other points.", "Remove one.")
                yield graded
        except BadInput as error:
            raise BadInput(f"{where}: {error.cause}", error.remedy) from None


def _read_row(
    cells: Mapping[str, str], replies: Mapping[str, DistinctReply]
) -> tuple[DistinctReply, float, str] | None:
    id, note = cells.get("id", "").lower(), cells.get("note") or cells.get("notes", "")
    if "points" not in cells:
        if note and id in replies:
            raise BadInput(
                "this row has a note but no points.", "Add the points, or clear the note."
            )
        return None
    if not (reply := replies.get(id)):
        raise BadInput(
            f"no reply of this round has the id {quote(id)}." if id else "this row has no id.",
            f"{AS_WRITTEN}. Keep its ids, and remove any row of totals.",
        )
    points = reply.test.points
    if "out_of" in cells and as_number(cells["out_of"]) != points:
        raise BadInput(
            f"the row is out of {quote(cells['out_of'])}, but {reply.name} is out of {points:g}.",
            f"{AS_WRITTEN}, and put your grade in the column 'points'.",
        )
    return reply, read_points(cells["points"], points), note
