"""Environments in the cache, found again or made anew."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from whybench.files.saving import write_whole
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Package
from whybench.records.settings import Record
from whybench.system.installs.cache import building, cache_folder, mark_in_use
from whybench.units import format_bytes

MANIFEST = "whybench-manifest.json"
LARGE_DOWNLOAD_BYTES = 100 * 10**6


@dataclass(frozen=True)
class Environment:
    prefix: Path
    packages: tuple[Package, ...]  # transitive, sorted by name

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name


class EnvironmentManifest(Record):
    """Written last, so an environment without one is an install that was cut short."""

    wanted: tuple[str, ...]
    packages: tuple[Package, ...]


def note_download(name: str, size_bytes: int, progress: Progress) -> None:
    """Say how large an install is, if it is large enough to keep the user waiting."""
    if size_bytes >= LARGE_DOWNLOAD_BYTES:
        progress.note(f"To download for {name}: up to {format_bytes(size_bytes)}.")


def installed_builds(engine: str) -> tuple[str, ...]:
    """List an engine's builds in the cache. Each folder is named by engine, build and a hash."""
    manifests = cache_folder("environments").glob(f"{engine}-*/{MANIFEST}")
    builds = {path.parent.name.removeprefix(f"{engine}-").rpartition("-")[0] for path in manifests}
    return tuple(sorted(builds - {""}))


def ensure_environment(
    name: str,
    wanted: Sequence[str],
    pinned: tuple[Package, ...],
    install: Callable[[Path], Sequence[Package]],
    progress: Progress,
    is_intact: Callable[[Path], bool] = lambda _: True,
) -> Environment:
    """Return the environment that holds exactly `pinned`, or else the one made for `wanted`."""
    root = cache_folder("environments")
    with building(name, progress):
        for path in sorted(root.glob(f"{name}-*/{MANIFEST}"), key=lambda p: p.stat().st_mtime):
            found = EnvironmentManifest.model_validate_json(path.read_bytes())
            if found.packages == pinned if pinned else found.wanted == tuple(wanted):
                if is_intact(mark_in_use(path.parent)) and path.exists():
                    return Environment(path.parent, found.packages)
                shutil.rmtree(path.parent, ignore_errors=True)
        recipe = digest([*wanted, *(package.model_dump() for package in pinned)])
        prefix = mark_in_use(root / f"{name}-{recipe[:10]}")
        shutil.rmtree(prefix, ignore_errors=True)
        with progress.step(f"Installing {name} (once)"):
            packages = tuple(sorted(install(prefix), key=lambda package: package.name))
        manifest = EnvironmentManifest(wanted=tuple(wanted), packages=packages)
        write_whole(prefix / MANIFEST, manifest.model_dump_json())
        return Environment(prefix, packages)
