"""Python environments, and questions to the package index, by uv."""

import json
import os
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from whybench.errors import WhybenchError
from whybench.progress import Progress
from whybench.records.round import Package
from whybench.system.installs.cache import cache_folder, mark_in_use
from whybench.system.installs.compilation import Compilation
from whybench.system.installs.environments import Environment, ensure_environment, note_download
from whybench.system.process import run_tool


def python_environment(
    name: str,
    requirements: Sequence[str],
    progress: Progress,
    pinned: tuple[Package, ...] = (),
    compilation: Compilation | None = None,
) -> Environment:
    # As settings and not as CMAKE_ARGS, which uv's cache of built wheels takes no account of.
    definitions = compilation.definitions if compilation else {}
    settings = [
        f"--config-setting=cmake.define.{key}={value}" for key, value in definitions.items()
    ]

    uv = partial(_uv, f"install {name}", compilation.env if compilation else os.environ)

    def install(prefix: Path) -> list[Package]:
        wanted = [f"{package.name}=={package.version}" for package in pinned] or requirements
        if compilation:
            compilation.begin(progress)
        else:
            note_download(name, _download_bytes(f"install {name}", wanted), progress)
        uv("venv", "--no-project", "--python", sys.executable, prefix)
        uv("pip", "install", "--compile-bytecode", "--python", prefix, *settings, *wanted)
        listing = json.loads(uv("pip", "list", "--python", prefix, "--format", "json"))
        return [Package(name=entry["name"], version=entry["version"]) for entry in listing]

    return ensure_environment(name, requirements, pinned, install, progress, _has_python)


def source_url(package: Package) -> str:
    """Return the URL of a source package, on whichever index uv is set to use."""
    job = f"find {package.name} {package.version}"
    (found,) = _resolve(job, [f"{package.name}=={package.version}"], "--no-deps")
    return str(found["sdist"]["url"])


def newer_release(name: str, version: str) -> str | None:
    """Return a package's newest version, if the index answers and has one after `version`."""
    with suppress(WhybenchError):
        return str(_resolve(f"find {name}", [f"{name}>{version}"], "--no-deps")[0]["version"])
    return None


def _download_bytes(job: str, requirements: Sequence[str]) -> int:
    """Add up the wheels' sizes, as far as the index gives them."""
    wheels = (package.get("wheels", ()) for package in _resolve(job, requirements))
    return sum(max((wheel.get("size", 0) for wheel in some), default=0) for some in wheels)


def _resolve(job: str, requirements: Sequence[str], *flags: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        wanted, found = Path(folder, "wanted.txt"), Path(folder, "pylock.toml")
        wanted.write_text("\n".join(requirements))
        places = ["--python", sys.executable, "--output-file", str(found)]
        _uv(job, os.environ, "pip", "compile", wanted, *flags, *places)
        return list(tomllib.loads(found.read_text())["packages"])


def _uv(job: str, env: Mapping[str, str], *arguments: str | Path) -> str:
    return run_tool(
        [find_uv_bin(), "--quiet", *arguments],
        job=job,
        remedy="Check the network, and that this version exists for this host and Python.",
        env={"UV_CACHE_DIR": str(mark_in_use(cache_folder("uv"))), **env},
    )


def _has_python(prefix: Path) -> bool:
    """Say whether its link to Python still leads somewhere, which an upgrade may have ended."""
    return (prefix / "bin" / "python").exists()
