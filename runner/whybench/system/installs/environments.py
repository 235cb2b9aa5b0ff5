"""Environments in the cache, found again or made anew: by uv for Python, and by a compiler."""

import json
import os
import shlex
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from whybench.errors import BadInput, WhybenchError
from whybench.files.saving import write_whole
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Host, Package
from whybench.records.settings import Record
from whybench.system.installs.cache import building, cache_folder, mark_in_use
from whybench.system.process import run_tool
from whybench.units import format_bytes

BYTES_PER_JOB = 2 << 30  # room for the compiler on the largest files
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


@dataclass(frozen=True)
class Compilation:
    what: str
    host: Host
    options: Mapping[str, str]  # for cmake, beyond those that the host decides

    @property
    def hardware(self) -> str:
        """Keep native builds apart where unlike hosts share a cache folder."""
        host = self.host
        return f"{host.accelerator}-{digest([host.cpu, host.cpu_features, host.gpus])[:6]}"

    @property
    def definitions(self) -> dict[str, str]:
        return {
            "WHYBENCH_HARDWARE": self.hardware,  # read by nothing: it keys uv's cache
            "GGML_NATIVE": "ON",
            "GGML_METAL": "ON" if self.host.accelerator == "metal" else "OFF",
            "GGML_CUDA": "ON" if self.host.accelerator == "cuda" else "OFF",
            # Nothing is fetched, by the build or by what it builds.
            "LLAMA_CURL": "OFF",
            "LLAMA_OPENSSL": "OFF",
            "LLAMA_USE_PREBUILT_UI": "OFF",
            **self.options,
        }

    @property
    def env(self) -> dict[str, str]:
        """Return the environment without CMAKE_ARGS, which would change the build unrecorded."""
        jobs = max(1, min(self.host.cores, self.host.memory_bytes // BYTES_PER_JOB))
        inherited = {name: value for name, value in os.environ.items() if name != "CMAKE_ARGS"}
        return {"CMAKE_BUILD_PARALLEL_LEVEL": str(jobs), **inherited}

    def begin(self, progress: Progress) -> None:
        """Say now what the build would say only after a long wait."""
        if not _runs("CXX", "c++"):
            raise BadInput(
                f"{self.what} has to be compiled, and this host has no working C++ compiler.",
                "Install Apple's with: xcode-select --install"
                if self.host.platform.startswith("osx")
                else "Install one, for example with: sudo apt install build-essential",
            )
        if self.host.accelerator == "cuda" and not _runs("CUDACXX", "nvcc"):
            raise BadInput(
                f"{self.what} has to be compiled for this host's GPU, and there is no nvcc.",
                "Install the CUDA toolkit, and put its bin folder on PATH.",
            )
        progress.note(f"{self.what} is compiled for this host, which can take over ten minutes.")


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


def _runs(variable: str, default: str) -> bool:
    """Say whether a compiler works. A Mac without the tools has a `c++` that only offers them."""
    try:
        command = shlex.split(os.environ.get(variable, "")) or [default]
        run_tool([*command, "--version"], job="run the compiler", remedy="")
    except (WhybenchError, OSError, ValueError):
        return False
    return True
