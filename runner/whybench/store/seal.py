"""The seal of a round that has ended: its files' hashes, by which later changes show."""

import hashlib
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.saving import parse, write_record
from whybench.records.settings import Record

SEAL_FILE = "seal.json"
SEALED = ("round.json", "*.jsonl", "logs/*.log")  # reports can be made again, and are left out


class Seal(Record):
    sha256: dict[str, str]


def seal(folder: Path) -> None:
    write_record(folder / SEAL_FILE, Seal(sha256=_hashes(folder)))


def is_sealed(folder: Path) -> bool:
    return (folder / SEAL_FILE).exists()


def altered_files(folder: Path) -> list[str]:
    """Return those changed, added or removed since the round was sealed, if it was."""
    if not is_sealed(folder):
        return []
    try:
        sealed = parse(Seal, (folder / SEAL_FILE).read_bytes(), SEAL_FILE, "").sha256
    except BadInput:
        return [SEAL_FILE]
    found = _hashes(folder)
    return [name for name in sealed | found if sealed.get(name) != found.get(name)]


def _hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for path in (path for pattern in SEALED for path in sorted(folder.glob(pattern))):
        if not path.name.startswith("."):  # such as the ._ files that a Mac leaves in a copy
            with path.open("rb") as file:
                name = path.relative_to(folder).as_posix()
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
