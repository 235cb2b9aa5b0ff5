"""Which arms a worker's host can run, and how it provisions them as every other host would."""

from functools import cache
from pathlib import Path

import httpx

from whybench.engines import Attached, split_engine
from whybench.engines.client.connection import Client
from whybench.errors import WhybenchError
from whybench.execute.provision import Needs, Provisioner
from whybench.fleet.messages import (
    Capabilities,
    JobContext,
)
from whybench.host.checks import OVERHEAD
from whybench.host.nvidia import find_gpus
from whybench.host.waiting import ask_or
from whybench.models.disk_space import loaded_bytes
from whybench.models.locate import ModelSource, locate
from whybench.models.quants import format_of_quant
from whybench.plan.config import Config, Request
from whybench.plan.options import Options
from whybench.progress import Progress
from whybench.records.round import ArmSpec, Host
from whybench.store.lockfile import Lock, LockFile, ModelPin
from whybench.units import format_bytes

_locate_once = cache(locate)  # an offer looks at each arm alone, and many share a model


class WorkerProvisioner(Provisioner):
    def __init__(self, context: JobContext, host: Host, scratch: Path, progress: Progress) -> None:
        options = Options().but(
            **context.switches,
            max_silence=context.max_silence_s,
            allow_ignored=True,  # the coordinator decides, once it has heard from all
            lock=_copy_of_lock(context, host, scratch),
            results=scratch,
        )
        inherited = None if "engine" in context.named else context.inherited
        self._engines_before = {
            (arm.weights.name, arm.requested.quant): arm.engine.engine
            for arm in (inherited.arms if inherited else ())
            if arm.weights and not arm.requested.engine
        }
        request = Request(Config(context.arms, options), context.inherited, context.named)
        super().__init__(request, host, progress)
        self.pins.lock.path = context.lock_path

    @property
    def needs(self) -> list[Needs | Attached]:
        return [needs for _, needs in self._arms]

    def _locate(self, model: str, spec: ArmSpec) -> ModelSource:
        return _locate_once(model, self.pins.revision(model, spec.name))

    def _likeliest_engine(self, source: ModelSource, quant: str | None) -> str:
        """Choose the engine alike on every host, or it would depend on where the arm was sent."""
        if before := self._engines_before.get((source.name, quant)):
            return before
        engine = super()._likeliest_engine(source, quant)
        is_free = "gguf" in source.formats and not (quant and format_of_quant(quant) == "mlx")
        return "llama.cpp" if is_free else engine


def report_capabilities(context: JobContext, host: Host, scratch: Path) -> Capabilities:
    room, refusals, emulated = _room_bytes(host), {}, set()
    for spec in context.arms:
        try:
            (needs,) = WorkerProvisioner(context.but(arms=(spec,)), host, scratch, Progress()).needs
            if refusal := _refusal(spec, needs, host, room):
                refusals[spec.name] = refusal
            elif _is_mlx(needs) and host.accelerator != "metal":
                emulated.add(spec.name)
        except WhybenchError as error:
            refusals[spec.name] = f"{error.cause} {error.remedy}"
    return Capabilities(host=host, refusals=refusals, emulated=emulated)


def _refusal(spec: ArmSpec, needs: Needs | Attached, host: Host, room_bytes: int) -> str | None:
    if isinstance(needs, Attached):
        return f"It cannot reach {needs.url}." if needs.url and not _answers(needs.url) else None
    build = split_engine(needs.engine)[1] or ""
    if "/" in build and not Path(build).expanduser().exists():
        return f"It has no {build}."
    if _is_mlx(needs) and host.platform == "osx-64":
        return "MLX does not run on an Intel Mac."
    if spec.settings.gpu_layers and host.accelerator == "cpu":
        return "It has no GPU."
    # A size that is unknown counts as 0, so the model gets its chance to load.
    needed = OVERHEAD * sum(loaded_bytes(choice) or 0 for choice in needs.choices)
    if needed > room_bytes:
        return f"The model needs {format_bytes(needed)}, and it has {format_bytes(room_bytes)}."
    return None


def _is_mlx(needs: Needs | Attached) -> bool:
    return isinstance(needs, Needs) and needs.model.format == "mlx"


def _room_bytes(host: Host) -> int:
    def on_gpus() -> int:
        return gpus.free_bytes() if (gpus := find_gpus()) else 0

    return host.memory_bytes + (ask_or(0, on_gpus) if host.accelerator == "cuda" else 0)


def _answers(url: str) -> bool:
    try:
        with Client(url) as http:
            http.get("/v1/models")
    except httpx.HTTPError:
        return False
    return True


def _copy_of_lock(context: JobContext, host: Host, scratch: Path) -> Path:
    """Copy the lock file here. A model pinned only for another platform keeps its commit."""
    path = scratch / "whybench.lock"
    if context.lock_text and not path.exists():
        path.write_text(context.lock_text, "utf-8")
        lock = Lock(path, host)
        for pins in LockFile.model_validate_json(context.lock_text).platforms.values():
            for name, pin in pins.models.items():
                lock.models.setdefault(name, ModelPin(revision=pin.revision, weights={}))
        lock.save(Progress())
    return path
