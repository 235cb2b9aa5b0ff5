"""How llama.cpp is compiled for this host, and whether the host can do that."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from whybench.errors import BadInput, WhybenchError
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Host
from whybench.system.process import run_tool

BYTES_PER_JOB = 2 << 30  # room for the compiler on the largest files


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


def _runs(variable: str, default: str) -> bool:
    """Say whether a compiler works. A Mac without the tools has a `c++` that only offers them."""
    try:
        command = shlex.split(os.environ.get(variable, "")) or [default]
        run_tool([*command, "--version"], job="run the compiler", remedy="")
    except (WhybenchError, OSError, ValueError):
        return False
    return True
