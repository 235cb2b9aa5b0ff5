"""Compiles the programs of llama.cpp that whybench uses, for this very host."""

import shlex
import shutil
import tempfile
from pathlib import Path

from whybench.children.child import run_tool
from whybench.installs.compiling import Compilation
from whybench.installs.environments import Environment, ensure_environment
from whybench.installs.llama_source import fetch_source
from whybench.installs.python import python_environment
from whybench.progress import Progress
from whybench.records import Host, Package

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
    program = shutil.which("cmake") or python_environment("cmake", [CMAKE], progress).program(
        "cmake"
    )
    # Neither the folder's name nor a repository above it may leave a trace in the programs.
    anonymous = shlex.quote(f"-ffile-prefix-map={scratch}=.")
    env = compilation.env | {"GIT_CEILING_DIRECTORIES": str(scratch)}

    def cmake(*arguments: str | Path) -> None:
        remedy = "Check the compiler, or use a ready-made build: `whybench engine list` names one."
        run_tool([program, *arguments], job="compile llama.cpp", remedy=remedy, env=env)

    definitions = compilation.definitions | {
        "CMAKE_C_FLAGS": anonymous,
        "CMAKE_CXX_FLAGS": anonymous,
    }
    targets = [*PROGRAMS, *[f"llama-{FITTER}"] * (top / "tools" / FITTER).is_dir()]
    build = scratch / "build"
    with progress.step("Compiling llama.cpp"):
        cmake("-S", top, "-B", build, *(f"-D{key}={value}" for key, value in definitions.items()))
        cmake("--build", build, "--target", *targets)
    return [build / "bin" / target for target in targets]
