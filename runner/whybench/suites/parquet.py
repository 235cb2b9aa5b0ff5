"""Parquet, read in a child process: DuckDB is larger than the runner may be."""

import io
import tempfile
from pathlib import Path

from whybench.children.calls import ChildFailed, call_in_child
from whybench.errors import BadInput
from whybench.userfiles import parse_json_values
from whybench.userfiles.text import MAX_BYTES, MAX_ROWS

_OFFLINE_AND_SMALL: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "1GB",
    "temp_directory": "",
    "threads": 1,
}


def is_parquet(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe can be read only once
            return False
        with path.open("rb") as file:
            return file.read(5) == b"PAR1\x15"
    except OSError:
        return False  # whichever reader comes next says why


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
