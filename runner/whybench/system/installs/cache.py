"""Where engines, built models and file hashes are kept between rounds."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from platformdirs import user_cache_path

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.digest import digest

BLOCK_BYTES = 4 << 20
QUIET_BELOW_BYTES = 1 << 30
UNFINISHED = "unfinished-"  # begins the name of a folder that is being built or removed

_in_use: dict[str, int] = {}  # each descriptor holds a shared lock until this process ends


def cache_folder(section: str) -> Path:
    root = Path(os.environ.get("WHYBENCH_CACHE") or user_cache_path("whybench"))
    folder = root.expanduser().absolute() / section
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(
            f"The cache folder {folder} cannot be made: {error.strerror}.",
            "Set WHYBENCH_CACHE to a folder that you can write to.",
        ) from error
    return folder


@contextmanager
def building(name: str, progress: Progress) -> Iterator[None]:
    """Keep other whybench processes from building the same thing in the cache."""
    from filelock import FileLock, Timeout  # slow to import, and most rounds build nothing

    lock = FileLock(cache_folder("locks") / digest(name))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        with progress.step(f"Waiting for another whybench to finish {name}"):
            held = lock.acquire()
    with held:
        yield


@dataclass(frozen=True)
class LastUse:
    label: str | None = None
    time: datetime | None = None
    is_current: bool = False


def mark_in_use(folder: Path, label: str | None = None) -> Path:
    """Keep `cache prune` from a folder while this process lives. Call it before looking inside."""
    descriptor = os.open(_use_file(folder), os.O_RDWR | os.O_CREAT, 0o666)
    fcntl.flock(descriptor, fcntl.LOCK_SH)
    os.ftruncate(descriptor, os.write(descriptor, (label or folder.name).encode(errors="replace")))
    if earlier := _in_use.get(folder.name):
        os.close(earlier)
    _in_use[folder.name] = descriptor
    return folder


def last_use(folder: Path) -> LastUse:
    if not (path := _use_file(folder)).exists():
        return LastUse()
    label = path.read_text("utf-8", "replace")  # empty if only `unless_in_use` has opened it
    time = datetime.fromtimestamp(path.stat().st_mtime).astimezone() if label else None
    with unless_in_use(folder) as is_free:
        return LastUse(label or None, time, not is_free)


@contextmanager
def unless_in_use(folder: Path) -> Iterator[bool]:
    """Yield whether no process uses a folder. If none does, none can start to within the block."""
    with _use_file(folder).open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            is_free = False
        else:
            is_free = True
        yield is_free


def _use_file(folder: Path) -> Path:
    return cache_folder("uses") / folder.name.removeprefix(UNFINISHED)


def file_sha256(path: Path, progress: Progress) -> str:
    """Return a file's hash. It is read again only when its size, times or inode change."""
    status = path.stat()
    # The change time catches an edit whose modification time was put back, as `cp -p` does.
    stamp = [status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = cache_folder("hashes") / digest(stamp)
    sha256 = hashlib.sha256()
    if memo.exists() and len(known := memo.read_text()) == 2 * sha256.digest_size:
        return known
    shown = progress if status.st_size >= QUIET_BELOW_BYTES else Progress()
    with shown.step(f"Hashing {path.name}", status.st_size) as advance, path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            sha256.update(block)
            advance(len(block))
    memo.write_text(sha256.hexdigest())
    return sha256.hexdigest()
