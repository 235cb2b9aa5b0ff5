"""whybench.lock: what each name stood for when it was first used."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from whybench.errors import BadInput, Untrusted
from whybench.files.saving import check_writable, parse_versioned, write_whole
from whybench.files.text import read_text
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Build, Host, Weights, WeightsFormat
from whybench.records.settings import Record
from whybench.system.installs.cache import cache_folder
from whybench.units import listed

LOCK_FORMAT = 1
MAX_DIFFERENCES_SHOWN = 6
DRAFT_NAME = re.compile(r"\.(.+)\.\d+\.draft")
P = TypeVar("P")


class ModelPin(Record):
    revision: str | None  # the hub's commit, whichever quant is taken from it
    weights: dict[str, str]  # SHA-256 by format and quant


class Pins(Record):
    engines: dict[str, Build] = {}
    models: dict[str, ModelPin] = {}


class LockFile(Record):
    format: int = LOCK_FORMAT
    platforms: dict[str, Pins] = {}
    datasets: dict[str, str] = {}  # the hub's commit of each benchmark's repository

    def text(self) -> str:
        # Without the later key where it is not needed, so that earlier versions still read it.
        return (
            self.model_dump_json(indent=1, exclude=None if self.datasets else {"datasets"}) + "\n"
        )


def read_lock(path: Path) -> LockFile:
    if not path.exists():
        return LockFile()
    remedy = "Restore it from a copy, or delete it, and the next round makes a new one."
    return parse_versioned(LockFile, read_text(path), str(path), LOCK_FORMAT, remedy)


def known_locks() -> list[Path]:
    """Return the lock files that have been used with this cache, and still exist."""
    paths = (link.readlink() for link in cache_folder("lock-files").iterdir() if link.is_symlink())
    return [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (it never raises)


def _make_known(lock: Path) -> None:
    """Tell `cache prune` of a lock file, so that its pins are spared from any folder."""
    with suppress(OSError, BadInput):  # it is known already, or there is no cache to prune
        (cache_folder("lock-files") / digest(ascii(lock.resolve()))).symlink_to(lock.resolve())


class Lock:
    """This host's pins. Changes reach the file on `save`."""

    def __init__(
        self, path: Path, host: Host, *, read_only: bool = False, repin: bool = False
    ) -> None:
        if not read_only:
            check_writable(path.parent, "--lock")
        drafted = DRAFT_NAME.fullmatch(path.name)
        self.path = path.with_name(drafted[1]) if drafted else path  # as the user knows it
        self._file = path
        self._platform = f"{host.platform}/{host.accelerator}"
        saved = read_lock(path)
        self._saved = saved.platforms.get(self._platform, Pins())
        self._saved_datasets, self.datasets = saved.datasets, dict(saved.datasets)
        self.engines = dict(self._saved.engines)
        self.models = dict(self._saved.models)
        self._stale = set(self.models) if repin else set()  # each goes when it is next held

    def hold_engine(self, name: str, build: Build) -> None:
        """Pin `build` under a name that is new, and refuse it under one pinned otherwise."""
        check_same_build(
            self.engines.setdefault(name, build),
            build,
            f"{name} is not the build that {self.path} pins",
            f"To accept the change: whybench engine upgrade {shlex.quote(name)} --note WHY. "
            "If not, restore the files, or delete the build from the cache to have it installed "
            "again.",
        )

    def hold_weights(self, name: str, weights: Weights) -> None:
        if name in self._stale:
            self._stale.remove(name)
            del self.models[name]
        pin = self.models.get(name, ModelPin(revision=weights.revision, weights={}))
        variant = weights_variant(weights)
        check_same_weights(
            pin.weights.get(variant, weights.sha256),
            weights,
            f"{name} does not have the weights that {self.path} pins",
            "To accept the change, run a round with --repin. If not, restore the model's files.",
        )
        self.models[name] = pin.but(weights=pin.weights | {variant: weights.sha256})

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a lock file with the unsaved changes, for a round to try, which pins nothing."""
        # Beside the real one, since models are pinned by paths that are relative to it.
        path = self.path.with_name(f".{self.path.name}.{os.getpid()}.draft")
        pins = Pins(engines=self.engines, models=self.models)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            content = LockFile(platforms={self._platform: pins}, datasets=self.datasets)
            path.write_text(content.text(), "utf-8")
            yield path
        finally:
            path.unlink(missing_ok=True)

    def save(self, progress: Progress) -> None:
        if self.engines or self.models:
            _make_known(self.path)
        engines = _changed_pins(self.engines, self._saved.engines)
        models = _changed_pins(self.models, self._saved.models)
        datasets = _changed_pins(self.datasets, self._saved_datasets)
        if not (engines or models or datasets) or self._file != self.path:
            return
        verb = "Added to" if self.path.exists() else "Created"
        # Read again, so that pins made meanwhile by another round are kept.
        now = read_lock(self._file)
        current = now.platforms.get(self._platform, Pins())
        for name, build in engines.items():
            if current.engines.get(name) not in (self._saved.engines.get(name), build):
                raise Untrusted(
                    f"Another whybench has pinned {name} in {self.path} meanwhile.",
                    "Its pin was kept. Run again.",
                )
        pins = Pins(engines=current.engines | engines, models=current.models | models)
        platforms = now.platforms | {self._platform: pins}
        write_whole(
            self.path, LockFile(platforms=platforms, datasets=now.datasets | datasets).text()
        )
        self._saved_datasets = dict(self.datasets)
        self._saved = Pins(engines=dict(self.engines), models=dict(self.models))
        pinned = [*dict.fromkeys(build.label for build in engines.values()), *models, *datasets]
        progress.note(f"{verb} {self.path}, pinning {listed(pinned)}.")


def _changed_pins(now: dict[str, P], before: dict[str, P]) -> dict[str, P]:
    return {name: pin for name, pin in now.items() if before.get(name) != pin}


def weights_variant(weights: Weights) -> str:
    # Only a hub name, or a source that whybench quantises, stands for several sets of weights.
    # A file that is swapped for another quant must still meet its own pin.
    several = weights.revision or weights.source_sha256
    return quant_variant(weights.format, weights.quant) if several else weights.format


def quant_variant(weights_format: WeightsFormat, quant: str) -> str:
    return f"{weights_format} {quant}"


def check_same_weights(pinned_sha256: str, found: Weights, cause: str, remedy: str) -> None:
    _check_same({"sha256": pinned_sha256}, {"sha256": found.sha256}, cause, remedy)


def check_same_build(pinned: Build, found: Build, cause: str, remedy: str) -> None:
    _check_same(_identity(pinned), _identity(found), cause, remedy)


def differing_parts(pinned: Build, found: Build) -> list[str]:
    """Return the files and packages in which two builds differ."""
    was, now = _identity(pinned), _identity(found)
    return [part for part in was | now if was.get(part) != now.get(part)]


def _identity(build: Build) -> dict[str, str | None]:
    packages = {
        f"package {package.name}": " ".join(
            filter(None, [package.version, package.build, package.sha256])
        )
        for package in build.packages
    }
    return {"version": build.version, **build.files, **packages}


def _check_same(
    pinned: Mapping[str, str | None], found: Mapping[str, str | None], cause: str, remedy: str
) -> None:
    differences = [
        f"  {key}\n    pinned: {pinned.get(key) or 'none'}\n    found:  {found.get(key) or 'none'}"
        for key in {**pinned, **found}
        if pinned.get(key) != found.get(key)
    ]
    if differences:
        shown = differences[:MAX_DIFFERENCES_SHOWN]
        more = [f"  and {hidden} more"] if (hidden := len(differences) - len(shown)) else []
        raise Untrusted("\n".join([f"{cause}:", *shown, *more]), remedy)


def log_beside(lock: Path) -> Path:
    """Return the path of the log of upgrades, checked now and not after the round."""
    path = lock.with_name(f"{lock.stem}.upgrades.txt")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise BadInput(
            f"The log of upgrades, {path}, cannot be written.",
            "Check its permissions, or move it away.",
        )
    return path


@contextmanager
def logging_upgrade(path: Path, entry: str) -> Iterator[None]:
    """Log an entry before the block runs, and take it back if the block fails."""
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
