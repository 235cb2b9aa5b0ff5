"""Plain tables with a row for each trial. Each model under each configuration is an arm."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from whybench.chat.reasoning import split_reasoning
from whybench.errors import BadInput
from whybench.exchange.exporters.tables import FORMULA
from whybench.exchange.importers.draft import UNKNOWN, Draft, imported_arm
from whybench.exchange.importers.foreign import as_number, as_share, plain
from whybench.files.values import line_of, place
from whybench.plan.arms import ONLY_ARM
from whybench.plan.rescoring import has_prompt, stand_in_prompt
from whybench.progress import Progress
from whybench.records.round import Arm
from whybench.records.suite import Test
from whybench.scoring.grader import grade
from whybench.suites.fields import plain_key
from whybench.suites.spreadsheets import TableHeader
from whybench.units import listed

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
    "reasoning": "reasoning",
    "choices": "choices",
    "round": "round",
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
    "'prompt' and 'target'. docs/reference/files.md has the rest."
)
TOOL = "table"
SCORER = "exact"  # as for a suite that names none
ARM_COLUMNS = ("model", "configuration", "quant", "engine")
OF_OUR_EXPORT = ("reasoning", "choices", "round")
NO_GRADE = ("", "na", "n/a", "nan", "null", "none", "-")
ZEROS, FAULTS = ("unparsed", "stalled"), ("timeout", "overflow", "error")
ResultsRow = dict[str, str]


def columns_of(names: Iterable[str]) -> dict[str, str]:
    """Return for each of our columns that is there, its name in the table."""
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
    """Read rows as a table of results. None if it has neither scores nor replies."""
    columns = columns_of(key for row in content if isinstance(row, dict) for key in row)
    if not {"score", "reply"} & {*columns}:
        return None
    if "counts" not in columns:  # in others' tables, these hold anything
        columns = {key: name for key, name in columns.items() if key not in OF_OUR_EXPORT}
    rows = []
    guarded = "counts" in columns and path.suffix != ".parquet"  # as `export` writes it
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


def read_tables(tables: Sequence[ResultsTable], progress: Progress) -> Draft:
    """Make one round of the tables that are given together."""
    draft = Draft(tables[0].name)
    rows = _identify(tables)
    _tell_apart(rows, progress)
    arms = _arms(rows)
    if len(rounds := {row["round"] for row in rows if "round" in row}) == 1:
        (draft.exported_from,) = rounds
    graded_here = "score" not in tables[0].columns and "target" in tables[0].columns
    if graded_here:
        progress.note(
            f"{draft.name} has no scores, so its replies are graded by '{SCORER}'. For another "
            "scorer: whybench rescore ROUND --scorer NAME"
        )
    for row in rows:
        suite, recorded = row.get("suite", TOOL), _trial_fields(row)
        test = draft.tests.get(suite, {}).get(row["test"]) or _test(suite, row)
        _check_same(test, row)
        if graded_here and test.target and "outcome" not in recorded:
            test = test.but(scorer=SCORER)
            recorded |= dict(grade(test, recorded["reply"], finished=True))
        draft.add(arms[_arm_key(row)], suite, test, **recorded)
    return draft


def _identify(tables: Sequence[ResultsTable]) -> list[ResultsRow]:
    """Give each item an id. One without is numbered by its prompt, or else by its place."""
    for table, (column, word) in product(tables, [("test", "item"), ("model", "model")]):
        lacking = next((row for row in table.rows if column not in row), None)
        if lacking and column in table.columns:
            cause = f"{lacking['place']}: the {word} is missing."
            raise BadInput(cause, "Fill it in on every row.")
    rows = [row | {"file": table.name} for table in tables for row in table.rows]
    by_prompt: dict[str, str] = {}
    numbers: Counter[tuple[str | None, ...]] = Counter()
    for row in (row for row in rows if "test" not in row):
        if "input" in row:
            row["test"] = by_prompt.setdefault(row["input"], str(len(by_prompt) + 1))
        else:
            numbers[key := (row["file"], row.get("suite"), *_arm_key(row))] += 1
            row["test"] = str(numbers[key])
    return rows


def _tell_apart(rows: list[ResultsRow], progress: Progress) -> None:
    """Tell apart a model's several files or benchmarks, as configurations or as suites."""
    column = "suite" if len({row.get("suite") for row in rows}) > 1 else "file"
    items, arms = defaultdict(set), defaultdict(set)
    for row in rows:
        items[row.get(column, TOOL)].add((row["test"], column == "suite" and row.get("input")))
        arms[row.get(column, TOOL)].add(_arm_key(row))
    if len(set().union(*arms.values())) == sum(map(len, arms.values())):
        return
    labels = list(items)
    # Plain numbers are the ids of many benchmarks, and do not show that two are the same.
    named = not all(row["test"].isdigit() for row in rows)
    same = named and all(own == items[labels[0]] for own in items.values())
    if same and not any("configuration" in row for row in rows):
        progress.note(f"{listed(labels)} hold the same items, so each becomes an arm of one round.")
        for row in rows:
            row["configuration"] = row.get(column, TOOL)
            if column == "suite":
                row["suite"] = labels[0]
    elif column == "file":
        for row in rows:
            row.setdefault("suite", row["file"])


def _arm_key(row: ResultsRow) -> tuple[str | None, ...]:
    return tuple(row.get(column) for column in ARM_COLUMNS)


def _arms(rows: list[ResultsRow]) -> dict[tuple[str | None, ...], Arm]:
    keys = list(dict.fromkeys(map(_arm_key, rows)))
    varied = [at for at in range(len(ARM_COLUMNS)) if len({key[at] for key in keys}) > 1]
    arms = {}
    for key in keys:
        model, configuration, quant, engine = key
        name = ", ".join(key[at] or UNKNOWN for at in varied) or ONLY_ARM
        reported = {"tool": TOOL, "quant": quant}
        arm = imported_arm(name, model, reported, engine=engine)
        if configuration:  # as it was written: two labels must not be scrubbed into one
            told = arm.engine.reported | {"configuration": configuration}
            arm = arm.but(engine=arm.engine.but(reported=told))
        arms[key] = arm
    return arms


def _test(suite: str, row: ResultsRow) -> Test:
    points = as_number(row.get("points", "1"))
    if points is None or not 0 < points <= 1e9:
        cause = f"{row['place']}: the points are '{row['points']}', not a number above 0."
        raise BadInput(cause, "Write them like 1, 2.5 or 20.")
    return Test(
        id=row["test"],
        input=row.get("input") or stand_in_prompt(suite, row["test"]),
        target=row.get("target", ""),
        choices=row["choices"].split("\n") if "choices" in row else (),
        scorer=TOOL,
        dimension=row.get("dimension"),
        points=points,
    )


def _check_same(test: Test, row: ResultsRow) -> None:
    """Refuse an item that is worded in two ways, unless under different configurations."""
    same_prompt = not has_prompt(test) or row.get("input", test.input) == test.input
    same_target = row.get("target", test.target) == test.target
    if not (same_prompt and same_target) and "configuration" not in row:
        raise BadInput(
            f"{row['place']}: item '{test.id}' has a different prompt or target in an earlier row.",
            "Give each item an id of its own, or add a 'configuration' column.",
        )


def _trial_fields(row: ResultsRow) -> dict[str, Any]:
    written, outcome = row.get("score", ""), row.get("outcome", "").lower()
    score = as_share(written)
    if score is None and written.lower() not in NO_GRADE:
        raise BadInput(
            f"{row['place']}: the score is '{written[:40]}', not a grade from 0 to 1.",
            "Write it like 1, 0.5, 50%, true or fail.",
        )
    split = split_reasoning(row.get("reply", ""))
    recorded = {"score": score, "reply": split.answer, "reasoning": split.reasoning}
    if "reasoning" in row:
        recorded |= {"reply": row.get("reply", ""), "reasoning": row["reasoning"]}
    if outcome in FAULTS:
        return recorded | {"score": None, "outcome": outcome, "why": f"the table says '{outcome}'"}
    if outcome in ZEROS and score == 0:
        recorded["outcome"] = outcome
    return recorded | {"why": "the table gives no grade" if score is None else "the table's grade"}
