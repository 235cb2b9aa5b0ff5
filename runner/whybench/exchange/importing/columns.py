"""The columns of a plain table of replies or scores, under the names that people give them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from whybench.errors import BadInput
from whybench.exchange.exporting.tables import FORMULA
from whybench.exchange.importing.foreign import plain
from whybench.suites.keys import plain_key
from whybench.suites.tables import TableHeader
from whybench.userfiles import line_of, place

# Where a table has several of a column's names, the earliest counts.
NAMES = {
    "model": "model model_name model_id system llm",
    "configuration": "configuration config arm setup condition variant harness grader",
    "suite": "suite benchmark benchmark_id dataset evaluation eval task",
    "test": "test item test_id item_id example_id question_id sample_id task_id doc_id example id",
    "score": "score correct is_correct pass pass1 pass@1 passed acc accuracy grade result",
    "input": "input prompt question problem",
    "target": "target expected expected_answer expected_output correct_answer gold ground_truth "
    "reference answer",
    "reply": "reply response output completion prediction generation model_answer answer",
    "outcome": "outcome",
    "counts": "counts",
    "dimension": "dimension",
    "points": "points",
    "quant": "quant quantization quantisation",
    "engine": "engine",
    "source": "source publisher reported_by",
}
EXPECTED = (
    "A table needs a 'score' or a 'reply' column, and may have 'model', 'item', 'configuration', "
    "'prompt' and 'target'. docs/exchange.md has the rest."
)


def columns_of(names: Iterable[str]) -> dict[str, str]:
    """For each of our columns that is there, its name in the table."""
    left = {plain_key(name): name for name in names}
    found = {}
    for column, synonyms in NAMES.items():
        if key := next((key for key in synonyms.split() if key in left), None):
            found[column] = left.pop(key)
    return found


class ResultsHeader(TableHeader):
    def is_met_by(self, cells: list[str]) -> bool:
        found = columns_of(cells)
        return "avg_ts" in cells or (len(found) > 1 and bool({"score", "reply"} & {*found}))


@dataclass(frozen=True)
class ResultsTable:
    path: Path
    columns: frozenset[str]
    rows: list[dict[str, str]]  # by our names, without the empty cells, and with their "place"

    @property
    def name(self) -> str:
        return Path(self.path.name.removesuffix(".gz")).stem


def as_table(path: Path, content: list[object]) -> ResultsTable | None:
    """None if it has neither scores nor replies."""
    columns = columns_of(key for row in content if isinstance(row, dict) for key in row)
    if not {"score", "reply"} & {*columns}:
        return None
    rows = []
    guarded = "counts" in columns and path.suffix == ".csv"  # as `export` writes it
    for at, row in enumerate(content):
        where = place(path, line_of(content, at))
        if not isinstance(row, dict):
            raise BadInput(f"{where}: this is not a row with named cells.", EXPECTED)
        cells = {"place": where}
        for column, name in columns.items():
            if isinstance(value := row.get(name), list | dict):
                raise BadInput(f"{where}: '{name}' holds several values.", "Give one in each cell.")
            if isinstance(value, str) and value.strip():
                text = str(value) if value.isascii() else plain(str(value))
                if guarded and text.startswith("'") and FORMULA.match(text, 1):
                    text = text[1:]
                cells[column] = text if column in ("input", "reply") else text.strip()
        if len(cells) > 1 and cells.get("counts", "").lower() != "false":
            rows.append(cells)
    return ResultsTable(path, frozenset(columns), rows)
