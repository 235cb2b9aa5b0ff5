"""llama.cpp, through llama-server."""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

from whybench.engines.client.field_names import COMMON
from whybench.engines.client.server import Server
from whybench.engines.client.timeouts import loading_limit_s
from whybench.engines.launching import HOST, Launched, StartFailed, free_port, launch
from whybench.engines.llama_cpp.builds import install_server
from whybench.engines.llama_cpp.default_build import default_version, install_default
from whybench.engines.llama_cpp.effective import read_log, read_props, read_sampler
from whybench.engines.llama_cpp.failures import diagnose, other_builds
from whybench.engines.llama_cpp.placement import SPLIT_FLAGS, keeps_tensors_on_cpu, split_flags
from whybench.engines.placebos import with_placebo_flags
from whybench.engines.protocol import Load
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Build, Host, WeightsFormat
from whybench.records.settings import Settings
from whybench.system.process import Child

ALL_LAYERS = 999
QUIET_LEVEL = "verbosity = 3"
KV_CACHE_TYPES = ("f32", "f16", "bf16", "q8_0", "q4_0", "q4_1", "iq4_nl", "q5_0", "q5_1")
SPECULATION = {"ngram": "ngram-simple", "mtp": "draft-mtp"}
# In engine_args, these would contradict the record.
RESERVED_FLAGS = {
    ("-c", "--ctx-size"): "use the setting context",
    ("-t", "--threads"): "use the setting threads",
    ("-ngl", "--gpu-layers", "--n-gpu-layers"): "use the setting gpu_layers",
    ("-md", "--model-draft", "--spec-draft-model"): "use the setting speculative",
    ("--chat-template", "--chat-template-file"): "use the setting chat_template",
    ("-m", "--model", "-hf", "--hf-repo", "--host", "--port"): "whybench sets it",
}


@dataclass
class LlamaCpp:
    format: ClassVar[WeightsFormat] = "gguf"
    build: Build
    tools: Path
    executable: Path
    host: Host
    _fit_failures: dict[tuple[object, ...], str] = field(default_factory=dict)  # by model, context

    @classmethod
    def default_build(cls, host: Host) -> str | None:
        return default_version(host)

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        objections = {}
        for flags, instead in RESERVED_FLAGS.items():
            for flag in set(flags).intersection(settings.engine_args or ()):
                objections["engine_args"] = f"{flag} is reserved; {instead}"
        if settings.kv_cache_type not in KV_CACHE_TYPES:
            objections["kv_cache_type"] = f"it takes {', '.join(KV_CACHE_TYPES)}"
        return objections

    @classmethod
    def install(
        cls, build: str | None, host: Host, pinned: Build | None, progress: Progress
    ) -> Self:
        if not (name := (pinned and (pinned.path or pinned.version)) or build):
            return install_default(
                lambda one: cls.install(one, host, None, progress), host, progress
            )
        executable, found = install_server(name, host, pinned, progress)
        return cls(found, executable.parent, executable, host)

    def complete(self, load: Load, settings: Settings) -> Settings:
        settings = settings.with_defaults(threads=self.host.cores)
        if self.host.accelerator == "cpu":
            return settings.with_defaults(gpu_layers=0)
        return self._pin_split(
            self._fit(load, settings) if settings.gpu_layers is None else settings
        )

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        return with_placebo_flags(settings, number)

    @contextmanager
    def start(self, load: Load, settings: Settings, log: Path) -> Iterator[Server]:
        with ExitStack() as running:
            launched = running.enter_context(self._launch(load, settings, log))
            if QUIET_LEVEL in launched.output and not self._logs_little:
                self._logs_little = True
                running.close()
                launched = running.enter_context(self._launch(load, settings, log))
            server, props = launched.server(COMMON)
            server.effective = read_log(launched.output) | read_props(props)
            if server.effective.get("gpu_layers"):
                on_cpu = keeps_tensors_on_cpu(settings.engine_args or ())
                server.effective["tensors_on_cpu"] = on_cpu
            if failure := self._fit_failures.get((load.model, settings.context)):
                server.warnings.append(failure)
            server.read_sampler = lambda: read_sampler(server.http)
            yield server

    def flags(self, load: Load, settings: Settings, scratch: Path) -> list[str]:
        """Return the server's flags. A chat template that they name is written to `scratch`."""
        return [
            *self._memory_flags(load, settings),
            *self._serving_flags(settings, scratch),
            *self._speculation_flags(load, settings),
            *(settings.engine_args or ()),
        ]

    @contextmanager
    def _launch(self, load: Load, settings: Settings, log: Path) -> Iterator[Launched]:
        with tempfile.TemporaryDirectory() as folder:
            flags = self.flags(load, settings, Path(folder))

            def command(port: int) -> list[str | Path]:
                return [self.executable, "--host", HOST, "--port", str(port), *flags]

            try:
                with launch(command, load, log, ready_route="/health", env=_environment()) as up:
                    yield up
            except StartFailed as failure:
                known = diagnose(failure.output, self.build, self.host, load, settings)
                raise known or failure from None

    def _memory_flags(self, load: Load, settings: Settings) -> list[str]:
        slots = settings.concurrency or 1  # which divide the context among them
        flags = ["--model", str(load.model), "--parallel", str(slots)]
        flags += ["--ctx-size", str(settings.context and settings.context * slots)]
        if (layers := settings.gpu_layers) is not None:
            flags += ["--n-gpu-layers", str(ALL_LAYERS if layers == "all" else layers)]
        if layers == 0:
            flags += ["--device", "none"]  # or prompts would still be read on a GPU
        if kind := settings.kv_cache_type:
            flags += ["--cache-type-k", kind, "--cache-type-v", kind]
        if settings.flash_attention is not None and "[on|off|auto]" in self._help:
            flags += ["--flash-attn", "on" if settings.flash_attention else "off"]
        elif settings.flash_attention:
            flags += ["--flash-attn"]
        return flags

    def _serving_flags(self, settings: Settings, scratch: Path) -> list[str]:
        flags = ["--threads", str(settings.threads), "--jinja", "--no-context-shift"]
        # A GGUF can switch these samplers on by itself.
        flags += ["--mirostat", "0", "--xtc-probability", "0", "--repeat-last-n", "64"]
        if "--fit " in self._help:
            flags += ["--fit", "off"]
        if "--cache-ram" in self._help and not settings.prompt_cache:
            flags += ["--cache-ram", "0"]
        if self._logs_little:
            flags += ["--log-verbosity", "4"]
        if settings.chat_template:
            template = scratch / "template.jinja"
            template.write_text(settings.chat_template.text, encoding="utf-8")
            flags += ["--chat-template-file", str(template)]
        return flags

    def _speculation_flags(self, load: Load, settings: Settings) -> list[str]:
        if load.draft:
            needs_type = "draft-simple" in self._help
            return ["--model-draft", str(load.draft), *["--spec-type", "draft-simple"] * needs_type]
        if not (kind := SPECULATION.get(settings.speculative or "")):
            return []
        if kind not in self._help:
            raise BadInput(
                f"{self.build.label} is too old for speculative={settings.speculative}.",
                other_builds(self.build, self.host),
            )
        return ["--spec-type", kind]

    def _fit(self, load: Load, settings: Settings) -> Settings:
        """Ask once what fits, since the server's own fitting varies with the memory free."""
        fitter = self.tools / "llama-fit-params"
        if not fitter.exists():  # older builds have none
            return settings.but(gpu_layers="all")
        printed = _output_of([fitter, *self._memory_flags(load, settings)], load.size_bytes)
        if not (fitted := re.search(r"^-c \d+ -ngl (-?\d+)(.*)", printed, re.MULTILINE)):
            said = printed.strip().rpartition("\n")[2].rstrip(".") or "it gave no answer"
            self._fit_failures[load.model, settings.context] = (
                f"{fitter.name} failed ({said}), so all layers go to the GPU, which may not have "
                "room for them. If the round is slow, offload fewer with --set gpu_layers=N."
            )
        if not fitted or int(fitted[1]) < 0:
            return settings.but(gpu_layers="all")
        placement = (*shlex.split(fitted[2]), *(settings.engine_args or ()))
        return settings.but(gpu_layers=int(fitted[1]), engine_args=placement or None)

    def _pin_split(self, settings: Settings) -> Settings:
        """Fix the split over several GPUs, which would follow the memory free at each start."""
        given = settings.engine_args or ()
        if len(self.host.gpus) < 2 or settings.gpu_layers == 0 or SPLIT_FLAGS.intersection(given):
            return settings
        split = split_flags(_output_of([self.executable, "--list-devices"]))
        return settings.but(engine_args=(*split, *given) or None)

    @cached_property
    def _help(self) -> str:
        return _output_of([self.executable, "--help"])

    @cached_property
    def _logs_little(self) -> bool:
        """Say whether the build logs a model's loading only at level 4, as newer ones do.

        Their help does not tell them apart, but the newer announce their level as they start.
        A start that fails at once saves loading twice, though it may end before it has logged that.
        """
        doomed = ["--model", os.devnull, "--port", str(free_port())]
        return QUIET_LEVEL in _output_of([self.executable, *doomed])


def _environment() -> dict[str, str]:
    """Return the environment without LLAMA_*, which would set flags that nothing records."""
    return {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}


def _output_of(command: list[str | Path], model_bytes: int | None = None) -> str:
    """Return a command's output, whatever its exit status. One that hangs is ended."""
    with (
        tempfile.NamedTemporaryFile() as log,
        Child(command, Path(log.name), _environment()) as run,
    ):
        with suppress(subprocess.TimeoutExpired):
            run.wait(loading_limit_s(model_bytes or 1))
        return log.read().decode(errors="replace")
