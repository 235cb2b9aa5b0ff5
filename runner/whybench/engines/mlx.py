"""MLX, through mlx-lm."""

import re
from collections.abc import Mapping
from typing import ClassVar

from whybench.engines.client.field_names import COMMON, Spelling
from whybench.engines.protocol import Load, UnknownArchitecture
from whybench.engines.python_engine import ONE_AT_A_TIME, PythonEngine
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Host, Package, WeightsFormat
from whybench.records.settings import Settings
from whybench.system.installs.environments import Environment
from whybench.system.installs.python import newer_release, python_environment

CORE_VERSIONS = {"0.32.2": "0.32.5"}  # of mlx itself; for other builds the lock file holds it
OLDEST_MACOS = 14  # that those have wheels for
BACKENDS = {"metal": "mlx", "cuda": "mlx[cuda12]", "cpu": "mlx[cpu]"}
# MLX compiles its kernels as it runs, with headers that mlx[cuda12] leaves out.
CUDA_HEADERS = "nvidia-cuda-runtime-cu12==12.9.*"


class Mlx(PythonEngine):
    name = "mlx"
    format: ClassVar[WeightsFormat] = "mlx"
    # Not the newest release: the worker calls mlx-lm's Python API, which changes between releases.
    default_version = "0.32.2"
    modules = ("mlx", "mlx_lm")
    worker = "mlx_worker.py"
    spelling: ClassVar[Spelling] = {**COMMON, "repeat_penalty": ("repetition_penalty",)}

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        objections = {
            "threads": "MLX chooses its own threads",
            "flash_attention": "MLX always uses its own fused attention",
            "engine_args": "MLX has no command line",
        }
        if settings.gpu_layers not in (0, "all"):
            objections["gpu_layers"] = "MLX takes 0 or all"
        if settings.kv_cache_type not in ("q8_0", "q4_0"):
            objections["kv_cache_type"] = "MLX takes q8_0 or q4_0, or else the model's own type"
        if settings.speculative in ("ngram", "mtp"):
            objections["speculative"] = "MLX takes a draft model"
        if settings.concurrency != 1:
            objections["concurrency"] = ONE_AT_A_TIME
        return objections

    @classmethod
    def environment(
        cls, version: str, host: Host, pinned: tuple[Package, ...], progress: Progress
    ) -> Environment:
        _check_mac(version, host)
        return python_environment(f"mlx-{version}", requirements(version, host), progress, pinned)

    def complete(self, load: Load, settings: Settings) -> Settings:
        return settings.with_defaults(gpu_layers=0 if self.build.variant == "cpu" else "all")

    def diagnose(self, output: str) -> BadInput | None:
        if refused := re.search(r"^Refused: (.+)", output, re.MULTILINE):
            setting = "kv_cache_type" if "KV cache" in refused[1] else "that setting"
            remedy = f"Leave out {setting}, or use --engine llama.cpp."
            return BadInput(f"{refused[1].rstrip('.')}.", remedy)
        # mlx-lm says "not supported" for any failed import, so look at which one failed.
        if unknown := re.search(r"No module named 'mlx_lm\.models\.(.+?)'", output):
            newer = newer_release("mlx-lm", str(self.build.version))
            newest = f"Try the newest mlx-lm with --engine mlx@{newer}, or " if newer else "Use "
            return UnknownArchitecture(
                f"{self.build.label} is too old for the architecture '{unknown[1]}'.",
                f"{newest}a GGUF of this model with --engine llama.cpp.",
            )
        if "trust_remote_code" in output.strip().rpartition("Error: ")[2]:
            return BadInput(
                "This model loads only by running code from its repository.",
                "Read that code, and if you trust it, pass --trust-remote-code.",
            )
        return None


def requirements(version: str, host: Host) -> list[str]:
    core = f"=={CORE_VERSIONS[version]}" if version in CORE_VERSIONS else ""
    headers = [CUDA_HEADERS] if host.accelerator == "cuda" else []
    return [f"mlx-lm=={version}", BACKENDS[host.accelerator] + core, *headers]


def _check_mac(version: str, host: Host) -> None:
    """Refuse a Mac that MLX has no wheel for, since the installer would only say that none fits."""
    if host.platform == "osx-64":
        raise BadInput("MLX does not run on an Intel Mac.", "Use --engine llama.cpp.")
    macos = re.match(r"macOS (\d+)\S*", host.os)
    if macos and int(macos[1]) < OLDEST_MACOS and version in CORE_VERSIONS:
        raise BadInput(
            f"mlx-lm {version} needs macOS {OLDEST_MACOS} or later, and this is {macos[0]}.",
            "Update macOS, or use --engine llama.cpp.",
        )
