"""conda-forge's builds, installed by py-rattler so that users need no conda."""

import os
import platform
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from whybench.children import run_tool
from whybench.errors import WhybenchError
from whybench.installs.cache import cache_folder
from whybench.installs.environments import Environment, ensure_environment, note_download
from whybench.progress import Progress
from whybench.records import Package, digest
from whybench.settings import Record

INSTALLER = Path(__file__).with_name("conda_installer.py")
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


def _channel() -> str:
    return os.environ.get("WHYBENCH_CONDA_CHANNEL") or "conda-forge"


def _resolve(job: str, specs: Sequence[str], prefix: Path | None = None) -> Solution:
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "packages.json")
        places: list[str | Path] = [_channel(), cache_folder("conda"), listing, prefix or ""]
        try:
            run_tool(
                [sys.executable, "-P", INSTALLER, *places, *specs],
                job=job,
                remedy="Check the network, and that conda-forge has this version for this host.",
            )
        except WhybenchError as error:
            raise ChannelFailed(error.cause, error.remedy) from None
        return Solution.model_validate_json(listing.read_bytes())
