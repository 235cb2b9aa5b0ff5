"""From a file in any format to mappings, lists and text."""

from pathlib import Path

from whybench.errors import BadInput
from whybench.suites.keys import standard_key
from whybench.suites.parquet import is_parquet, read_parquet
from whybench.suites.tables import TableHeader, read_table
from whybench.userfiles import read_json_values, read_text, read_yaml


def unpacked_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


def is_yaml(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in (".yaml", ".yml")


def read_document(path: Path, header: TableHeader) -> object:
    """A list of rows, or a mapping with a suite's keys. `header` is how a table's is known."""
    suffix = unpacked_name(path).suffix.lower()
    if suffix == ".parquet" or is_parquet(path):
        return read_parquet(path)
    if is_yaml(path):
        return read_yaml(path)
    if suffix in (".csv", ".tsv"):
        return read_table(path, header)
    if suffix in (".json", ".jsonl", ".ndjson") or read_text(path).lstrip().startswith(("{", "[")):
        values = read_json_values(path)
        return values[0] if len(values) == 1 and not _is_row(values[0], suffix) else values
    if suffix in (".txt", ".tab"):  # a spreadsheet's name for TSV
        return read_table(path, header)
    raise BadInput(
        f"The name of {path} does not say what format it is in.",
        "End it in .yaml, .json, .jsonl, .csv, .tsv or .parquet, then .gz if it is packed.",
    )


def is_test(value: object) -> bool:
    return isinstance(value, dict) and not {"input", "target"}.isdisjoint(map(standard_key, value))


def _is_row(value: object, suffix: str) -> bool:
    if suffix in (".jsonl", ".ndjson") and isinstance(value, dict):
        return "tests" not in value
    return is_test(value)
