"""The log of engine upgrades: plain text beside the lock file, for people to read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whybench.errors import BadInput


def log_beside(lock: Path) -> Path:
    """Checked now, not after the round."""
    path = lock.with_name(f"{lock.stem}.upgrades.txt")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise BadInput(f"The log of upgrades, {path}, cannot be written.", "Mend it, or move it.")
    return path


@contextmanager
def logging_upgrade(path: Path, entry: str) -> Iterator[None]:
    """The entry is on disk before the block runs, and is taken back if the block fails."""
    with path.open("ab", buffering=0) as file:
        earlier = file.tell()
        try:
            file.write((b"\n\n" if earlier else b"") + entry.encode(errors="replace") + b"\n")
            os.fsync(file.fileno())
            yield
        except Exception:
            if earlier:
                file.truncate(earlier)
            else:
                path.unlink()
            raise
