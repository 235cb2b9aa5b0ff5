"""llama-cpp-python, compiled for this host."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from whybench.engines.client.field_names import COMMON
from whybench.engines.client.server import Server
from whybench.engines.launching import StartFailed
from whybench.engines.llama_cpp.engine import KV_CACHE_TYPES, read_log
from whybench.engines.llama_cpp.failures import unloadable
from whybench.engines.placebos import with_placebo_flags
from whybench.engines.protocol import Load
from whybench.engines.python_engine import chosen_version, code_hashes, start_worker
from whybench.progress import Progress
from whybench.records.round import Build, Host, WeightsFormat
from whybench.records.settings import Settings
from whybench.system.installs.environments import Compilation, newer_release, python_environment

NAME = "llama-cpp-python"
DEFAULT_VERSION = "0.3.38"
WORKER = "llama_cpp_worker.py"


@dataclass
class LlamaCppPython:
    format: ClassVar[WeightsFormat] = "gguf"
    build: Build
    tools: Path
    host: Host

    @classmethod
    def default_build(cls, host: Host) -> str:
        return DEFAULT_VERSION

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        objections = {"engine_args": "it has no command line"}
        if settings.speculative != "none":
            objections["speculative"] = "whybench drafts only on llama.cpp and MLX"
        if settings.kv_cache_type not in KV_CACHE_TYPES:
            objections["kv_cache_type"] = f"it takes {', '.join(KV_CACHE_TYPES)}"
        return objections

    @classmethod
    def install(
        cls, build: str | None, host: Host, pinned: Build | None, progress: Progress
    ) -> Self:
        version = chosen_version(NAME, build, pinned, DEFAULT_VERSION)
        compilation = Compilation(NAME, host, {"LLAVA_BUILD": "OFF"})  # no test has an image
        environment = python_environment(
            f"{NAME}-{version}-{compilation.hardware}",
            [f"{NAME}=={version}"],
            progress,
            pinned.packages if pinned else (),
            compilation,
        )
        found = Build(
            engine=NAME,
            origin="pypi",
            version=version,
            variant=host.accelerator,
            files=code_hashes(environment, ["llama_cpp"], progress),
            packages=environment.packages,
        )
        return cls(found, environment.prefix / "bin", host)

    def complete(self, load: Load, settings: Settings) -> Settings:
        # The package's default is no flash attention, which a quantised cache cannot do without.
        quantised = "q" in (settings.kv_cache_type or "")
        return settings.with_defaults(
            threads=self.host.cores,
            gpu_layers=0 if self.host.accelerator == "cpu" else "all",
            flash_attention=quantised,
        )

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        return with_placebo_flags(settings, number)

    @contextmanager
    def start(self, load: Load, settings: Settings, log: Path) -> Iterator[Server]:
        python = self.tools / "python"
        try:
            with start_worker(python, WORKER, COMMON, load, settings, log, read_log) as server:
                yield server
        except StartFailed as failure:
            if found := unloadable(failure.output, self.build):
                kind, cause = found
                newer = newer_release(NAME, str(self.build.version))
                other = f"{NAME}@{newer}, which is the newest" if newer else "llama.cpp"
                raise kind(cause, f"Try --engine {other}.") from None
            raise
