"""llama-cpp-python, compiled for this host."""

from collections.abc import Mapping
from typing import ClassVar

from pydantic import JsonValue

from whybench.engines.llama_cpp.effective import read_log
from whybench.engines.llama_cpp.engine import LlamaCpp
from whybench.engines.llama_cpp.failures import unloadable
from whybench.engines.protocol import Load
from whybench.engines.python_engine import ONE_AT_A_TIME, PythonEngine
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Host, Package, WeightsFormat
from whybench.records.settings import Settings
from whybench.system.installs.compilation import Compilation
from whybench.system.installs.environments import Environment
from whybench.system.installs.python import newer_release, python_environment

NAME = "llama-cpp-python"


class LlamaCppPython(PythonEngine):
    name = NAME
    format: ClassVar[WeightsFormat] = "gguf"
    default_version = "0.3.38"
    modules = ("llama_cpp",)
    worker = "llama_cpp_worker.py"

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        objections = {**LlamaCpp.objections(settings), "engine_args": "it has no command line"}
        if settings.speculative != "none":
            objections["speculative"] = "speculative decoding works only on llama.cpp and MLX"
        if settings.concurrency != 1:
            objections["concurrency"] = ONE_AT_A_TIME
        return objections

    @classmethod
    def environment(
        cls, version: str, host: Host, pinned: tuple[Package, ...], progress: Progress
    ) -> Environment:
        compilation = Compilation(NAME, host, {"LLAVA_BUILD": "OFF"})  # no test has an image
        folder = f"{NAME}-{version}-{compilation.hardware}"
        return python_environment(folder, [f"{NAME}=={version}"], progress, pinned, compilation)

    def complete(self, load: Load, settings: Settings) -> Settings:
        # The package's default is no flash attention, which a quantised cache cannot do without.
        quantised = "q" in (settings.kv_cache_type or "")
        return settings.with_defaults(
            threads=self.host.cores,
            gpu_layers=0 if self.host.accelerator == "cpu" else "all",
            flash_attention=quantised,
        )

    def read_log(self, log: str) -> dict[str, JsonValue]:
        return read_log(log)

    def diagnose(self, output: str) -> BadInput | None:
        if not (found := unloadable(output, self.build)):
            return None
        kind, cause = found
        newer = newer_release(NAME, str(self.build.version))
        other = f"{NAME}@{newer}, which is the newest" if newer else "llama.cpp"
        return kind(cause, f"Try --engine {other}.")
