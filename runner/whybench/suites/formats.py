"""From a file in any format to mappings, lists and text."""

import io
import tempfile
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.json_files import parse_json_values, read_json_values
from whybench.files.text import MAX_BYTES, MAX_ROWS, read_text, starts_with
from whybench.files.yaml_files import read_yaml
from whybench.suites.fields import standard_key
from whybench.suites.spreadsheets import TableHeader, read_table
from whybench.system.process import ChildFailed, call_in_child

_OFFLINE_AND_SMALL: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "1GB",
    "temp_directory": "",
    "threads": 1,
}


def unpacked_name(path: Path) -> Path:
    return Path(path.stem if path.suffix.lower() == ".gz" else path.name)


def suffix_of(path: Path) -> str:
    return unpacked_name(path).suffix.lower()


def is_yaml(path: Path) -> bool:
    return suffix_of(path) in (".yaml", ".yml")


def is_parquet(path: Path) -> bool:
    return suffix_of(path) == ".parquet" or starts_with(path, b"PAR1\x15")


def is_json(path: Path) -> bool:
    is_named = suffix_of(path) in (".json", ".jsonl", ".ndjson")
    return is_named or read_text(path).lstrip().startswith(("{", "["))


def read_document(path: Path, header: TableHeader) -> object:
    """Give a list of rows or a mapping with a suite's keys. `header` is how a table's is known."""
    suffix = suffix_of(path)
    if is_parquet(path):
        return read_parquet(path)
    if is_yaml(path):
        return read_yaml(path)
    if suffix in (".csv", ".tsv"):
        return read_table(path, header)
    if is_json(path):
        values = read_json_values(path)
        return values[0] if len(values) == 1 and not _is_row(values[0], suffix) else values
    if suffix in (".txt", ".tab"):  # a spreadsheet's name for TSV
        return read_table(path, header)
    raise BadInput(
        f"The name of {path} does not say what format it is in.",
        "End it in .yaml, .json, .jsonl, .csv, .tsv or .parquet, then .gz if it is packed.",
    )


def refuse_other_tools(document: object, path: Path) -> None:
    """Name a format whose tests mean more than their text, so that none is half read."""
    first = document[0] if isinstance(document, list) and document else document
    keys = first.keys() if isinstance(first, dict) else set()
    has_assertions = any(key == "assert" or key.startswith("__expected") for key in keys)
    is_config = {"prompts", "providers"} <= keys or {"prompts", "tests"} <= keys
    if (has_assertions and "target" not in map(standard_key, keys)) or is_config:
        raise BadInput(
            f"{path} is in promptfoo's format, which is not read.",
            "Write each test with an 'input', and its assertions as 'checks': for instance, "
            "icontains is the scorer 'contains', and llm-rubric is 'judge'.",
        )


def is_test(value: object) -> bool:
    asking = {"input", "target", "input_file", "messages"}
    return isinstance(value, dict) and not asking.isdisjoint(map(standard_key, value))


def _is_row(value: object, suffix: str) -> bool:
    if suffix in (".jsonl", ".ndjson") and isinstance(value, dict):
        return "tests" not in value
    return is_test(value)


def read_parquet(path: Path) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "rows.parquet")
        link.symlink_to(path.absolute())  # DuckDB would take * or [ in a name for a pattern
        try:
            lines = call_in_child(_as_json_lines, str(link), MAX_ROWS, MAX_BYTES)
        except ChildFailed as error:
            why = error.cause.strip().partition("\n")[0].replace(str(link), path.name).rstrip(".")
            raise BadInput(
                f"{path} cannot be read as Parquet: {why}.",
                "Check that it is the file you meant, and whole. If it is too large, split it.",
            ) from None
    return parse_json_values(lines, path)


def _as_json_lines(source: str, max_rows: int, max_bytes: int) -> str:
    import duckdb

    database = duckdb.connect(config=_OFFLINE_AND_SMALL)
    too_large = ValueError(f"it is too large (the limit is {max_bytes:,} bytes, once unpacked)")
    # A few kilobytes can unpack to gigabytes, so what the footer admits to is checked first.
    sizes = "SELECT sum(total_uncompressed_size) FROM parquet_metadata(?)"
    [(size,)] = database.execute(sizes, [source]).fetchall()
    if (size or 0) > max_bytes:
        raise too_large
    table, lines = database.read_parquet(source), io.BytesIO()
    if len(table) > max_rows:
        raise ValueError(f"it has {len(table):,} rows (the limit is {max_rows:,})")
    columns = zip(table.columns, table.types, strict=True)
    pairs = ", ".join(_pair(name, kind.id) for name, kind in columns if kind.id != "blob")
    try:
        rows = database.execute(f"SELECT json_object({pairs}) FROM read_parquet(?)", [source])
        while row := rows.fetchone():
            lines.write(row[0].encode() + b"\n")
            if lines.tell() > max_bytes:
                raise too_large
    except duckdb.OutOfMemoryException:
        raise too_large from None
    return lines.getvalue().decode()


def _pair(name: str, kind: str) -> str:
    """Write a column's name and value in SQL. As doubles, 1.10 would be 1.1."""
    text, column = name.replace("'", "''"), name.replace('"', '""')
    cast = {"decimal": "::VARCHAR", "float": "::VARCHAR::DOUBLE"}.get(kind, "")
    return f"'{text}', \"{column}\"{cast}"
