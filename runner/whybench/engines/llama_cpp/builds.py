"""Where a llama-server comes from: conda-forge, a release archive, its source, or the user."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Build, Host, Package
from whybench.system.installs.cache import file_sha256
from whybench.system.installs.compilation import Compilation
from whybench.system.installs.conda import all_versions, conda_environment, newest_version
from whybench.system.installs.download import download
from whybench.system.installs.environments import Environment, ensure_environment, installed_builds
from whybench.system.installs.llama_source import VENDORED, fetch_source, tagged_source
from whybench.system.installs.python import python_environment
from whybench.system.installs.unpack import unpack
from whybench.system.process import run_tool

NAME = "llama.cpp"
SERVER = "llama-server"
LIBRARY = re.compile(r"lib(llama|ggml|mtmd).*\.(so|dylib).*")
PROGRAMS = ("llama-server", "llama-quantize", "llama-bench")
FITTER = "fit-params"  # older tags have none
CMAKE = "cmake==3.31.6"
OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    "BUILD_SHARED_LIBS": "OFF",  # so that the programs can leave the build folder
    "LLAMA_BUILD_TESTS": "OFF",
    "LLAMA_BUILD_EXAMPLES": "OFF",
    "LLAMA_BUILD_UI": "OFF",
    "LLAMA_BUILD_WEBUI": "OFF",
}
RELEASES = "https://github.com/ggml-org/llama.cpp/releases/download"
LISTINGS = "https://api.github.com/repos/ggml-org/llama.cpp/releases/tags"
TARGETS = {
    "osx-arm64": "macos-arm64",
    "osx-64": "macos-x64",
    "linux-64": "ubuntu-x64",
    "linux-aarch64": "ubuntu-arm64",
}


def install_server(
    name: str, host: Host, pinned: Build | None, progress: Progress
) -> tuple[Path, Build]:
    if installed := _install(name, host, pinned.packages if pinned else (), progress):
        origin, environment = installed
        server = environment.program(SERVER)
        build = Build(engine=NAME, origin=origin, version=name, variant=host.accelerator)
        build = build.but(packages=environment.packages)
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


def builds_between(first: str, last: str, host: Host) -> list[str] | None:
    """Name the builds between two, in that order. None if the two are not of one series."""
    start, end = (re.fullmatch(r"((?:source:)?b|)(\d{1,6})", name) for name in (first, last))
    if not (start and end and start[1] == end[1]):
        return None
    numbers = range(int(start[2]), int(end[2]), 1 if int(start[2]) < int(end[2]) else -1)
    names = [f"{start[1]}{number}" for number in numbers[1:]]
    if start[1]:
        return names
    offered = all_versions(NAME, f"* {_variant(host)}", host.platform)
    return [name for name in names if name in offered]  # conda-forge packages only some releases


def full_name(name: str) -> str:
    """Return a build's name as a round records it, which for a folder is the executable's path."""
    if re.fullmatch(r"b?\d+|source(:.*)?", name):
        return name
    try:
        return str(_own_server(name))
    except BadInput:
        if Path(name).is_dir():  # it did not compile, which is no slip of the user's
            return name
        raise


def _variant(host: Host) -> str:
    # Apple Silicon has one variant, which uses Metal although its build string may say cpu.
    return "*" if host.accelerator == "metal" else f"{host.accelerator}*"


def _install(
    name: str, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> tuple[str, Environment] | None:
    """Install a build, and say where it came from. None if the name can only be a path."""
    if name.isdecimal():
        folder, spec = f"{NAME}-{name}-{host.accelerator}", f"{NAME} =={name} {_variant(host)}"
        return "conda-forge", conda_environment(folder, [spec], progress, pinned)
    if re.fullmatch(r"b\d+", name):
        return "release", release_environment(name, host, pinned, progress)
    if named := re.fullmatch(r"source(?::(b\d+))?", name):
        source = tagged_source(named[1]) if named[1] else VENDORED
        return "source", compiled_environment(source, host, pinned, progress)
    if name.startswith("source:"):
        raise BadInput(
            f"'{name}' names no source of {NAME}.",
            f"Write {NAME}@source, or with one of its tags, {NAME}@source:b9222.",
        )
    return None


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
    """Hash the executable and its libraries, which hold most of the code."""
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


def compiled_environment(
    source: Package, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> Environment:
    compilation = Compilation("llama.cpp", host, OPTIONS)

    def install(prefix: Path) -> list[Package]:
        compilation.begin(progress)
        (programs := prefix / "bin").mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=prefix) as scratch:
            top, fetched = fetch_source(pinned[0] if pinned else source, Path(scratch), progress)
            for program in _compile(top, Path(scratch), compilation, progress):
                shutil.move(program, programs)
        return [fetched]

    name = f"llama.cpp-source-{source.version}-{compilation.hardware}"
    return ensure_environment(name, [source.name, source.version], pinned, install, progress)


def _compile(top: Path, scratch: Path, compilation: Compilation, progress: Progress) -> list[Path]:
    if not (program := shutil.which("cmake")):
        program = str(python_environment("cmake", [CMAKE], progress).program("cmake"))
    # Neither the folder's name nor a repository above it may leave a trace in the programs.
    flags = shlex.quote(f"-ffile-prefix-map={scratch}=.")
    env = compilation.env | {"GIT_CEILING_DIRECTORIES": str(scratch)}

    def cmake(*arguments: str | Path) -> None:
        remedy = "Check the compiler, or use a ready-made build: `whybench engine list` names one."
        run_tool([program, *arguments], job="compile llama.cpp", remedy=remedy, env=env)

    definitions = compilation.definitions | {"CMAKE_C_FLAGS": flags, "CMAKE_CXX_FLAGS": flags}
    targets = [*PROGRAMS, *[f"llama-{FITTER}"] * (top / "tools" / FITTER).is_dir()]
    build = scratch / "build"
    with progress.step("Compiling llama.cpp"):
        cmake("-S", top, "-B", build, *(f"-D{key}={value}" for key, value in definitions.items()))
        cmake("--build", build, "--target", *targets)
    return [build / "bin" / target for target in targets]


def release_environment(
    tag: str, host: Host, pinned: tuple[Package, ...], progress: Progress
) -> Environment:
    plain = f"llama-{tag}-bin-{TARGETS[host.platform]}.tar.gz"
    mirror = os.environ.get("WHYBENCH_LLAMA_RELEASES")

    def install(prefix: Path) -> Sequence[Package]:
        archives = {package.name: package.sha256 for package in pinned}
        if not archives and host.accelerator == "cuda":
            listing = f"{mirror}/{tag}/" if mirror else f"{LISTINGS}/{tag}"
            name = _cuda_archive(tag, host, listing)
            archives = dict.fromkeys([name, f"cudart-{name}"])
        return [
            fetch(name, sha256, prefix / "bin")
            for name, sha256 in (archives or {plain: None}).items()
        ]

    def fetch(name: str, sha256: str | None, folder: Path) -> Package:
        with tempfile.TemporaryDirectory() as scratch:
            archive, unpacked = Path(scratch, name), Path(scratch, "unpacked")
            sha256 = download(f"{mirror or RELEASES}/{tag}/{name}", archive, progress, sha256)
            unpack(archive, unpacked)
            folder.mkdir(parents=True, exist_ok=True)
            for path in unpacked.glob("*/*"):  # each archive holds one folder
                shutil.move(path, folder / path.name)
        return Package(name=name, version=tag, sha256=sha256)

    name = f"llama.cpp-{tag}-{host.accelerator}"
    return ensure_environment(name, [plain], pinned, install, progress)


def _cuda_archive(tag: str, host: Host, listing_url: str) -> str:
    """Find the archive for the oldest CUDA, which runs on the most drivers. The names change."""
    with tempfile.TemporaryDirectory() as folder:
        download(listing_url, listing := Path(folder, "listing"), Progress())
        text = listing.read_text(errors="replace")
    machine = TARGETS[host.platform].partition("-")[2]
    names = re.finditer(rf"llama-{tag}-bin-ubuntu-cuda-(\d+)\.(\d+)-{machine}\.tar\.gz", text)
    if oldest := min(names, key=lambda name: (int(name[1]), int(name[2])), default=None):
        return oldest[0]
    raise BadInput(
        f"llama.cpp's release {tag} has no archive for CUDA on Linux ({machine}).",
        f"To compile that release for this GPU, use --engine llama.cpp@source:{tag}. "
        "`whybench engine list` names conda-forge's newest build, which is ready-made.",
    )
