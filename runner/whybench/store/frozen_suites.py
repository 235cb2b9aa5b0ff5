"""Frozen suites: one snapshot a file, in a folder that users commit beside their lock file."""

import json
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from pydantic import JsonValue

from whybench.errors import BadInput, Untrusted
from whybench.files.saving import parse, parse_versioned, write_record
from whybench.files.text import read_text
from whybench.records.digest import digest
from whybench.records.settings import Record
from whybench.records.suite import Suite

FOLDER = "frozen-suites"
SNAPSHOT_FORMAT = 1

_MAX_BYTES = 1_000_000_000  # a snapshot spells out what a suite's file leaves to defaults
_MAX_FILE_NAME = 200
_RESTORE = "Restore it from a copy. To change a suite, freeze a new version."


class Snapshot(Record):
    format: int = SNAPSHOT_FORMAT
    sha256: str  # of `suite` as it was written, so that keys added to tests later change nothing
    suite: dict[str, JsonValue]


def label(suite: Suite) -> str:
    return f"{suite.name}@{suite.version}"


def snapshots(*starts: Path) -> Iterator[tuple[str, Path]]:
    """Yield each snapshot's label and file, in these folders or above, the nearest first."""
    folders = [folder for start in starts for folder in (start, *start.parents)]
    for folder in dict.fromkeys(folders):
        for path in sorted((folder / FOLDER).glob("*@*.json")):
            yield unquote(path.stem), path


def read_snapshot(path: Path) -> Suite:
    text = read_text(path, max_bytes=_MAX_BYTES)
    snapshot = parse_versioned(Snapshot, text, str(path), SNAPSHOT_FORMAT, _RESTORE)
    suite = parse(Suite, json.dumps(snapshot.suite), str(path), _RESTORE)
    if digest(snapshot.suite) != snapshot.sha256 or label(suite) != unquote(path.stem):
        raise Untrusted(f"{path} was edited or renamed after it was frozen.", _RESTORE)
    return suite


def write_snapshot(suite: Suite, working_folder: Path) -> Path:
    path = working_folder / FOLDER / f"{quote(label(suite), safe='@ ')}.json"
    if len(path.name) > _MAX_FILE_NAME:
        raise BadInput(f"'{label(suite)}' is too long to name a file.", "Shorten the suite's name.")
    if path.exists():  # on a disk that ignores case
        raise BadInput(f"{path} already exists.", "Give the suite another name or version.")
    content = suite.model_dump(mode="json")
    snapshot = Snapshot(sha256=digest(content), suite=content)
    write_record(path, snapshot)
    path.chmod(0o444)
    return path
