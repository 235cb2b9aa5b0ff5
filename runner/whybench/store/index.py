"""Keeps what was worked out from saved rounds, so that a long history is read only once.

It is one SQLite file in the cache, and may be deleted at any time. Whatever is missing or stale is
worked out again, and if the file cannot be used, whybench goes on without it.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

from whybench.errors import BadInput
from whybench.records.settings import Record
from whybench.store.rounds import BATCHES_FILE, MOVES_FILE, ROUND_FILE, TRIALS_FILE, SavedRound
from whybench.store.seal import SEAL_FILE, SEALED
from whybench.system.installs.cache import cache_folder

R = TypeVar("R", bound=Record)
# What a value may depend on.
RECORD_FILES = (ROUND_FILE, MOVES_FILE, BATCHES_FILE)
TRIAL_FILES = (*RECORD_FILES, TRIALS_FILE)
ALL_FILES = (*SEALED, SEAL_FILE)
DERIVING_PACKAGES = ("analysis", "records", "store", "workflows")
BUSY_WAIT_S = 1  # for another whybench that is writing to it
TABLE = "CREATE TABLE IF NOT EXISTS derived (folder, kind, stamp, json, PRIMARY KEY (folder, kind))"


class Index:
    def __init__(self, database: sqlite3.Connection | None) -> None:
        self._database = database
        self._new: list[tuple[bytes, str, bytes, str]] = []

    def get(
        self, folder: Path, kind: type[R], make: Callable[[SavedRound], R], files: Sequence[str]
    ) -> R:
        """Return what `make` gives for a round. It is called only if one of `files` has changed."""
        key = bytes(folder.absolute()), kind.__name__, _stamp(folder, files)
        if self._database:
            query = "SELECT json FROM derived WHERE folder = ? AND kind = ? AND stamp = ?"
            with suppress(sqlite3.Error, ValueError):
                if row := self._database.execute(query, key).fetchone():
                    return kind.model_validate_json(row[0])
        value = make(SavedRound.open(folder))
        self._new.append((*key, value.model_dump_json()))
        return value

    def save(self) -> None:
        """Store the new values in one transaction, and forget the rounds that are gone."""
        if not (self._database and self._new):
            return
        with self._database as database:
            database.executemany("REPLACE INTO derived VALUES (?, ?, ?, ?)", self._new)
            folders = database.execute("SELECT DISTINCT folder FROM derived").fetchall()
            gone = [row for row in folders if not Path(os.fsdecode(row[0])).is_dir()]
            database.executemany("DELETE FROM derived WHERE folder = ?", gone)


@contextmanager
def open_index() -> Iterator[Index]:
    database = None
    with _optional():
        opened = sqlite3.connect(_path(), timeout=BUSY_WAIT_S)
        opened.execute(TABLE)
        database = opened
    index = Index(database)
    try:
        yield index
    finally:
        if database:
            with closing(database), _optional():
                index.save()


@contextmanager
def _optional() -> Iterator[None]:
    """Go on if the file is busy or cannot be written. If it is damaged, start it afresh."""
    with suppress(BadInput, OSError):
        try:
            yield
        except sqlite3.OperationalError:
            pass
        except sqlite3.DatabaseError:
            _path().unlink()


def _path() -> Path:
    return cache_folder("index") / "rounds.sqlite"


def _stamp(folder: Path, patterns: Sequence[str]) -> bytes:
    stamp = sha256(_code_sha256())
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)) if "*" in pattern else [folder / pattern]:
            with suppress(OSError):
                status = path.stat()
                # The change time catches an edit whose modification time was put back.
                facts = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                stamp.update(ascii((path.name, facts)).encode())
    return stamp.digest()


@cache
def _code_sha256() -> bytes:
    """Hash the code that works the values out, which may change while the version does not."""
    root = Path(__file__).parents[1]
    sources = sorted(path for name in DERIVING_PACKAGES for path in (root / name).rglob("*.py"))
    return sha256(b"".join(source.read_bytes() for source in sources)).digest()
