"""conda-forge's builds, installed by py-rattler so that users need no conda."""

import os
import platform
import time
from collections.abc import Sequence
from pathlib import Path

from whybench.errors import WhybenchError
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Package
from whybench.records.settings import Record
from whybench.system.installs.cache import cache_folder, mark_in_use
from whybench.system.installs.environments import Environment, ensure_environment, note_download
from whybench.system.process import ChildFailed, call_in_child

SOLVING_LIMIT_S = 300  # a network that drops packets would otherwise keep us for ever
FRESH_S = 20 * 60  # for how long the channel's answer is used again, since a solve takes seconds


class ChannelFailed(WhybenchError):
    """The channel could not be reached, or did not deliver what was asked for."""


class Solution(Record):
    packages: tuple[Package, ...]
    download_bytes: int  # of those that are not in the cache


def conda_environment(
    name: str, specs: Sequence[str], progress: Progress, pinned: tuple[Package, ...] = ()
) -> Environment:
    def install(prefix: Path) -> Sequence[Package]:
        wanted = [f"{one.name} =={one.version} {one.build}" for one in pinned] or specs
        job = f"install {name} from conda-forge"
        note_download(name, _resolve(job, wanted).download_bytes, progress)
        return _resolve(job, wanted, prefix).packages

    return ensure_environment(name, specs, pinned, install, progress)


def newest_version(name: str, constraint: str) -> str:
    """Return the newest version of a package that this host's system and GPU driver can install."""
    memo = cache_folder("newest") / digest([_channel(), platform.node(), name, constraint])
    is_fresh = memo.exists() and 0 <= time.time() - memo.stat().st_mtime < FRESH_S
    if is_fresh and (known := memo.read_text()):
        return known
    solution = _resolve(f"find {name} on conda-forge", [f"{name} {constraint}"])
    version = next(package.version for package in solution.packages if package.name == name)
    memo.write_text(version)
    return version


def all_versions(name: str, constraint: str, subdir: str) -> list[str]:
    """List the channel's versions of a package for a platform. Some may not install here."""
    try:
        return call_in_child(
            _query_rattler, _channel(), _packages(), f"{name} {constraint}", subdir
        )
    except ChildFailed as error:
        raise ChannelFailed(
            f"Could not list {name} on conda-forge:\n{error.cause}", "Check the network."
        ) from None


def _channel() -> str:
    return os.environ.get("WHYBENCH_CONDA_CHANNEL") or "conda-forge"


def _packages() -> Path:
    return mark_in_use(cache_folder("conda"))


def _resolve(job: str, specs: Sequence[str], prefix: Path | None = None) -> Solution:
    """Solve, and with a prefix install too. In a child, so that the solver's threads end."""
    try:
        return call_in_child(_run_rattler, _channel(), _packages(), list(specs), prefix)
    except ChildFailed as error:
        raise ChannelFailed(
            f"Could not {job}:\n{error.cause}",
            "Check the network, and that conda-forge has this version for this host.",
        ) from None


def _query_rattler(channel: str, cache: Path, spec: str, subdir: str) -> list[str]:
    import asyncio

    import rattler

    gateway = rattler.Gateway(cache_dir=cache / "index")
    query = gateway.query([channel], [rattler.Subdir(subdir)], [spec], recursive=False)
    found = asyncio.run(asyncio.wait_for(query, SOLVING_LIMIT_S))
    return sorted({str(record.version) for records in found for record in records})


def _run_rattler(channel: str, cache: Path, specs: list[str], prefix: Path | None) -> Solution:
    import asyncio

    import rattler

    solving = rattler.solve(
        [channel],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    records = asyncio.run(asyncio.wait_for(solving, SOLVING_LIMIT_S))
    unpacked = cache / "packages"
    packages = [
        Package(
            name=record.name.normalized,
            version=str(record.version),
            build=str(record.build),
            sha256=record.sha256.hex() if record.sha256 else None,
        )
        for record in records
    ]
    download_bytes = sum(
        record.size or 0
        for record, package in zip(records, packages, strict=True)
        if not (unpacked / f"{package.name}-{package.version}-{package.build}").exists()
    )
    if prefix:
        asyncio.run(rattler.install(records, prefix, cache_dir=unpacked, show_progress=False))
    return Solution(packages=packages, download_bytes=download_bytes)
