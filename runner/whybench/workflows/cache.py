"""`whybench cache`: lists the engines and built models on this host, and removes unneeded ones."""

import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from whybench.engines import MANAGED
from whybench.errors import BadInput
from whybench.models.obtain import built_sha256
from whybench.progress import Progress
from whybench.records.cache_entry import CacheEntry, EntryKind
from whybench.reports.terminal.housekeeping import cache_table, why_spared
from whybench.store.lockfile import Pins, known_locks, read_lock
from whybench.system.installs.cache import UNFINISHED, cache_folder, last_use, unless_in_use
from whybench.system.installs.environments import MANIFEST, EnvironmentManifest
from whybench.units import format_bytes, listed

PACKAGE_CACHES = {"conda": "conda packages", "uv": "Python packages"}
PinsByLock = Mapping[str, Sequence[Pins]]


def list_cache(lock: Path, progress: Progress) -> list[CacheEntry]:
    """List the cache. Pins are read from `lock`, and from every lock file that has used it."""
    locks = sorted({lock.resolve(), *known_locks()})
    pins = {str(path): list(read_lock(path).platforms.values()) for path in locks}
    found = [
        *((path, *_environment(path, pins)) for path in _folders("environments")),
        *((path, *_model(path, pins, progress)) for path in _folders("models")),
    ]
    for section, name in PACKAGE_CACHES.items():
        if any((path := cache_folder(section)).iterdir()) and not path.is_symlink():
            found.append((path, name, "packages", []))
    found += [(path, path.name, "unfinished", []) for path in _folders("", f"{UNFINISHED}*")]
    entries, counted = [], set[int]()
    for path, name, kind, pinned_by in found:
        sizes = {file.st_ino: file.st_size for file in _files(path) if file.st_ino not in counted}
        counted.update(sizes)
        use = last_use(path)
        entries.append(
            CacheEntry(
                name=use.label if use.label and kind == "model" else name,
                kind=kind,
                path=str(path),
                size_bytes=sum(sizes.values()),
                last_used=use.time,
                pinned_by=pinned_by,
                in_use=use.is_current,
            )
        )
    return entries


def prune_cache(
    names: Sequence[str], lock: Path, progress: Progress
) -> tuple[list[CacheEntry], list[CacheEntry], int]:
    """Remove the named entries, or all. Return those removed, those spared, and the bytes freed."""
    chosen = _choose(list_cache(lock, progress), names)
    doomed = [entry for entry in chosen if not entry.is_spared]
    if names and not doomed:
        raise BadInput(
            "\n".join(["Nothing was removed.", *(f"{e.name} is {why_spared(e)}." for e in chosen)]),
            "To free what is pinned, first delete its entry from the lock file. To free what is "
            "in use, wait until `whybench status` shows nothing.",
        )
    if doomed:
        freed = format_bytes(_bytes_freed(doomed))
        progress.note(f"To remove:\n{cache_table(doomed)}")
        if not progress.confirm(f"Remove these, and free {freed}?"):
            raise BadInput("Nothing was removed.", "To remove them unasked, add --yes.")
        # A round may have pinned one while the question waited for its answer.
        pinned = {entry.path: entry for entry in list_cache(lock, progress) if entry.pinned_by}
        chosen = [pinned.get(entry.path, entry) for entry in chosen]
    removed, spared, freed_bytes = [], [], 0
    for entry in chosen:
        size = 0 if entry.is_spared else _bytes_freed([entry])
        if not entry.is_spared and _remove(Path(entry.path)):
            removed.append(entry)
            freed_bytes += size
        else:
            spared.append(entry if entry.is_spared else entry.but(in_use=True))
    return removed, spared, freed_bytes


def _choose(entries: list[CacheEntry], names: Sequence[str]) -> list[CacheEntry]:
    """Pick by a whole name, or else by a part of one. With no names, pick everything."""
    chosen = [] if names else entries
    for name in names:
        part = name.strip().casefold()
        matches = [entry for entry in entries if name in (entry.name, Path(entry.path).name)]
        matches = matches or [entry for entry in entries if part and part in entry.name.casefold()]
        if not matches:
            has = f"It holds {listed([e.name for e in entries])}." if entries else "It is empty."
            raise BadInput(f"Nothing in the cache is called '{name}'.", has)
        chosen += matches
    # An engine's files are hard links to those of its packages, so it frees no space without them.
    if any(entry.kind in ("engine", "tool") and not entry.is_spared for entry in chosen):
        chosen = [*chosen, *(entry for entry in entries if entry.kind == "packages")]
    return [entry for entry in entries if entry in chosen]


def _folders(section: str, pattern: str = "*") -> list[Path]:
    paths = cache_folder(section).glob(pattern)
    return sorted(path for path in paths if path.is_dir() and not path.is_symlink())


def _environment(path: Path, pins: PinsByLock) -> tuple[str, EntryKind, list[str]]:
    if path.name.startswith(UNFINISHED):
        return path.name, "unfinished", []
    name = path.name.rpartition("-")[0] or path.name
    try:
        packages = EnvironmentManifest.model_validate_json((path / MANIFEST).read_bytes()).packages
    except (OSError, ValueError):
        return name, "unfinished", []
    pinned_by = [
        lock
        for lock, platforms in pins.items()
        if any(build.packages == packages for own in platforms for build in own.engines.values())
    ]
    return name, "engine" if name.startswith(tuple(MANAGED)) else "tool", pinned_by


def _model(path: Path, pins: PinsByLock, progress: Progress) -> tuple[str, EntryKind, list[str]]:
    if path.name.startswith(UNFINISHED):
        return path.name, "unfinished", []
    sha256 = None
    with suppress(FileNotFoundError):
        sha256 = built_sha256(path, progress)
    names = {
        lock: f"{name} {variant.rpartition(' ')[2]}"
        for lock, platforms in pins.items()
        for own in platforms
        for name, pin in own.models.items()
        for variant, pinned in pin.weights.items()
        if pinned == sha256
    }
    return next(iter(names.values()), path.name), "model", list(names)


def _files(folder: Path) -> Iterator[os.stat_result]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):  # a build may be going on in it
                yield os.lstat(f"{parent}/{name}")


def _bytes_freed(entries: Sequence[CacheEntry]) -> int:
    """Add up the files that have no hard link outside these entries."""
    files = [file for entry in entries for file in _files(Path(entry.path))]
    links = Counter(file.st_ino for file in files)
    return sum({f.st_ino: f.st_size for f in files if links[f.st_ino] == f.st_nlink}.values())


def _remove(folder: Path) -> bool:
    """Remove a folder unless it is in use. It is renamed first, so that no half passes for it."""
    with unless_in_use(folder) as is_free:
        if is_free:
            aside = folder.with_name(f"{UNFINISHED}{uuid.uuid4().hex}")
            with suppress(FileNotFoundError):
                shutil.rmtree(folder.rename(aside))
    return is_free
