"""Telling the formats apart by their content, and which files make up one round."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from whybench.analysis.published import PUBLISHED
from whybench.errors import BadInput
from whybench.exchange.importers import inspect_format, llama_bench, lm_eval, published
from whybench.exchange.importers.draft import Draft
from whybench.exchange.importers.foreign import read_as
from whybench.exchange.importers.inspect_logs import read_log
from whybench.exchange.importers.tables import (
    EXPECTED,
    ResultsHeader,
    ResultsTable,
    as_table,
    read_tables,
)
from whybench.files.json_files import read_json_values
from whybench.files.text import starts_with
from whybench.progress import Progress
from whybench.store.rounds import ROUND_FILE
from whybench.suites.formats import is_json, is_parquet, read_parquet, suffix_of
from whybench.suites.spreadsheets import read_table

SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval", ".csv", ".tsv", ".parquet")
MAX_FILES = 10_000
KNOWN = f"whybench reads lm-eval, Inspect, llama-bench, Every Eval Ever and tables. {EXPECTED}"


class Unrecognised(BadInput):
    """Fatal for a file that was named, and only worth a word for one found in a folder."""


def read_files(paths: Sequence[Path], progress: Progress) -> list[Draft]:
    reading = _ImportRun(progress)
    for path in paths:
        if not path.is_dir():
            reading.add(path)
            continue
        for file in _files_in(path):
            try:
                reading.add(file)
            except Unrecognised as error:
                progress.warn(f"Left out: {error.cause}")
    if not (drafts := reading.finish()):
        raise BadInput(f"There is nothing to import in {', '.join(map(str, paths))}.", KNOWN)
    return drafts


def _files_in(folder: Path) -> Iterator[Path]:
    found = (f for f in folder.rglob("*") if suffix_of(f) in SUFFIXES)
    files = sorted(islice(found, MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise BadInput(f"{folder} has over {MAX_FILES:,} files to read.", "Name a folder in it.")
    for file in files:
        hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.is_file() and not hidden and not (file.parent / ROUND_FILE).exists():
            yield file


@dataclass
class _ImportRun:
    progress: Progress
    drafts: list[Draft] = field(default_factory=list)
    tables: dict[object, list[ResultsTable]] = field(default_factory=dict)
    figures: dict[str, list[published.Figure]] = field(default_factory=dict)  # by a name for them
    records: list[list[published.Figure]] = field(default_factory=list)
    seen: set[Path] = field(default_factory=set)

    def add(self, path: Path) -> None:
        path = (path.is_file() and lm_eval.results_beside(path)) or path
        if path.resolve() in self.seen:
            return
        self.seen.add(path.resolve())
        if not (draft := self._read(path)):
            return
        if not draft.trials:
            raise Unrecognised(f"{path} holds no result that can be scored.", KNOWN)
        self.drafts.append(draft)

    def _read(self, path: Path) -> Draft | None:
        """Read one file. None if it waits to be joined by others."""
        if starts_with(path, inspect_format.ZIP_SIGNATURE):
            return read_log(path, inspect_format.read_archive(path), self.progress)
        rows = _rows(path)
        first = rows[0] if rows and isinstance(rows[0], dict) else {}
        if inspect_format.is_log(first):
            return read_log(path, read_as(inspect_format.Log, first, path), self.progress)
        if lm_eval.is_results(first):
            return lm_eval.read_results(path, first, self.progress)
        if lm_eval.is_sample(first):
            return lm_eval.read_lone_samples(path, self.progress)
        if llama_bench.is_row(first):
            return llama_bench.read_rows(path, rows)
        if published.is_record(first):
            for row in rows:
                self.records.append(published.record_figures(path, row, self.progress))
        else:
            self._keep(path, None if published.is_sample(first) else as_table(path, rows))
        return None

    def _keep(self, path: Path, table: ResultsTable | None) -> None:
        if not (table and table.rows):
            raise Unrecognised(f"{path} holds no results in a format that whybench knows.", KNOWN)
        if published.is_published(table):
            figures = published.table_figures(table, self.progress)
            self.figures.setdefault(table.name, []).extend(figures)
        else:  # only tables that name their models can be told apart in one round
            group = table.columns if "model" in table.columns else path
            self.tables.setdefault(group, []).append(table)

    def finish(self) -> list[Draft]:
        self.figures.setdefault(PUBLISHED, []).extend(published.join_figures(self.records))
        tables = [read_tables(group, self.progress) for group in self.tables.values()]
        figures = [published.published_draft(*each) for each in self.figures.items() if each[1]]
        return [*self.drafts, *tables, *figures]


def _rows(path: Path) -> list[object]:
    if is_parquet(path):
        return read_parquet(path)
    if is_json(path):
        values = read_json_values(path)
        return values[0] if len(values) == 1 and isinstance(values[0], list) else values
    try:
        return read_table(path, ResultsHeader(("item", "score")))
    except BadInput as error:
        if "has no header" in error.cause:
            raise Unrecognised(error.cause, KNOWN) from None
        raise
