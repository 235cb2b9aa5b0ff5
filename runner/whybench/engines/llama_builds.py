"""Where a llama-server comes from: conda-forge, a release archive, its source, or the user."""

import os
import re
from pathlib import Path

from whybench.children.child import run_tool
from whybench.engines.llama_compiling import compiled_environment
from whybench.engines.llama_releases import release_environment
from whybench.errors import BadInput
from whybench.installs.cache import file_sha256
from whybench.installs.conda import conda_environment, newest_version
from whybench.installs.environments import Environment, installed_builds
from whybench.installs.llama_source import VENDORED, tagged
from whybench.progress import Progress
from whybench.records import Build, Host, Package

NAME = "llama.cpp"
SERVER = "llama-server"
LIBRARY = re.compile(r"lib(llama|ggml|mtmd).*\.(so|dylib).*")


def install_server(
    name: str, host: Host, pinned: Build | None, progress: Progress
) -> tuple[Path, Build]:
    packages = pinned.packages if pinned else ()
    if name.isdecimal():
        server, build = _from_conda(name, host, packages, progress)
    elif re.fullmatch(r"b\d+", name):
        release = Build(engine=NAME, origin="release", version=name)
        server, build = _installed(
            release_environment(name, host, packages, progress), release, host
        )
    elif name.partition(":")[0] == "source":
        server, build = _from_source(name, host, packages, progress)
    else:
        server = _own_server(name)
        build = Build(engine=NAME, origin="own", path=str(server))
    build = build.but(files=_file_hashes(server.resolve(), progress))
    if pinned is None:
        return server, build.but(commit=_commit(server))
    # Files that differ from their pin are about to be refused, and must not run first.
    return server, build.but(commit=pinned.commit if build.files == pinned.files else None)


def offered_version(host: Host, below: int | None = None) -> str:
    """Ask conda-forge for its newest build that this host can install."""
    return newest_version(NAME, f"{f'<{below}' if below else '*'} {_variant(host)}")


def installed_versions(host: Host) -> list[str]:
    """List conda-forge's builds for this host that are in the cache, newest first."""
    versions = (build.removesuffix(f"-{host.accelerator}") for build in installed_builds(NAME))
    return sorted(filter(str.isdecimal, versions), key=int, reverse=True)


def _variant(host: Host) -> str:
    # Apple Silicon has one variant, which uses Metal although its build string may say cpu.
    return "*" if host.accelerator == "metal" else f"{host.accelerator}*"


def _from_conda(
    version: str, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> tuple[Path, Build]:
    spec = f"{NAME} =={version} {_variant(host)}"
    environment = conda_environment(
        f"{NAME}-{version}-{host.accelerator}", [spec], progress, pinned
    )
    return _installed(environment, Build(engine=NAME, origin="conda-forge", version=version), host)


def _from_source(
    name: str, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> tuple[Path, Build]:
    if not (named := re.fullmatch(r"source(?::(b\d+))?", name)):
        raise BadInput(
            f"'{name}' names no source of {NAME}.",
            f"Write {NAME}@source, or with one of its tags, {NAME}@source:b9222.",
        )
    source = tagged(named[1]) if named[1] else VENDORED
    environment = compiled_environment(source, host, pinned, progress)
    return _installed(environment, Build(engine=NAME, origin="source", version=name), host)


def _installed(environment: Environment, build: Build, host: Host) -> tuple[Path, Build]:
    complete = build.but(variant=host.accelerator, packages=environment.packages)
    return environment.program(SERVER), complete


def _own_server(name: str) -> Path:
    path = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111 (pathlib raises on ~nobody)
    for candidate in (path, path / SERVER, path / "bin" / SERVER, path / "build" / "bin" / SERVER):
        if candidate.is_file() and os.access(candidate, os.X_OK):
            return candidate
    raise BadInput(
        f"'{name}' is not a build of {NAME}: there is no executable {SERVER} at {path}.",
        f"Give a conda-forge build ({NAME}@NUMBER), a release tag ({NAME}@bNUMBER), "
        f"{NAME}@source, or a path. `whybench engine list` names conda-forge's newest build.",
    )


def _file_hashes(server: Path, progress: Progress) -> dict[str, str]:
    """Most of the code is in the libraries, so the executable alone identifies nothing."""
    folders = (server.parent, server.parent.parent / "lib")
    libraries = [path for folder in folders for path in sorted(folder.glob("lib*"))]
    files = [server, *(path for path in libraries if LIBRARY.fullmatch(path.name))]
    # Links count too: one that is pointed elsewhere swaps a library just as well.
    return {path.name: file_sha256(path, progress) for path in files if path.is_file()}


def _commit(server: Path) -> str | None:
    printed = run_tool(
        [server, "--version"],
        job=f"run {server}",
        remedy="This build does not run on this host. Name another with --engine llama.cpp@BUILD.",
    )
    found = re.search(r"version: .*\b([0-9a-f]{7,40})\)", printed)
    return found[1] if found else None
