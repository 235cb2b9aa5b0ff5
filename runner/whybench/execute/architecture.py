"""Checks that an engine knows a model's architecture, before the weights are downloaded."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from whybench.engines import Load, ManagedEngine
from whybench.engines.llama_cpp.probe_model import CONTEXT, write_hollow_gguf
from whybench.engines.protocol import UnknownArchitecture
from whybench.errors import BadInput, Interrupted, WhybenchError
from whybench.models.choose import WeightsChoice
from whybench.models.converter import gguf_architecture
from whybench.progress import Progress
from whybench.records.settings import Settings

NO_TENSORS = (2).to_bytes(8, "little") + b"{}"  # as a safetensors file


def check_architecture(
    choice: WeightsChoice,
    engine: ManagedEngine,
    install_default: Callable[[], ManagedEngine],
    progress: Progress,
) -> None:
    """Start the engine on a model with this architecture and no weights, and hear its complaint.

    If it does not know the architecture, the default build is asked too, so that the remedy is
    one that works. Where the hub does not tell the architecture, nothing is refused.
    """
    with tempfile.TemporaryDirectory() as folder:
        with progress.step(f"Checking that {engine.build.label} can load {choice.source.name}"):
            hollow = _hollow_model(choice, Path(folder), progress)
            load = Load(str(hollow), converted=choice.converts)
            if hollow is None or not (refusal := _refusal(engine, load, Path(folder))):
                return
        cause = f"{refusal.cause} The weights of {choice.source.name} were not downloaded."
        try:
            default = install_default()
        except WhybenchError as error:
            if isinstance(error, Interrupted):
                raise
            raise BadInput(cause, refusal.remedy) from None
        if default.build == engine.build:
            raise BadInput(cause, refusal.remedy)
        if second := _refusal(default, load, Path(folder)):
            raise BadInput(cause, f"{default.build.label} does not know it either. {second.remedy}")
    name = f"{default.build.engine}@{default.build.version}"
    raise BadInput(
        cause,
        f"{default.build.label} knows it. Use --engine {name}, or make it your default: "
        f"whybench engine upgrade {name} --note WHY",
    )


def _hollow_model(choice: WeightsChoice, folder: Path, progress: Progress) -> Path | None:
    if choice.format == "gguf":
        architecture = gguf_architecture(choice, progress)
        return write_hollow_gguf(folder / "hollow.gguf", architecture) if architecture else None
    shutil.copyfile(choice.source.folder / "config.json", folder / "config.json")
    (folder / "model.safetensors").write_bytes(NO_TENSORS)
    return folder


def _refusal(engine: ManagedEngine, load: Load, folder: Path) -> UnknownArchitecture | None:
    settings = engine.complete(load, Settings(context=CONTEXT, gpu_layers=0))
    try:
        with engine.start(load, settings, folder / "engine.log"):
            return None
    except UnknownArchitecture as refusal:
        return refusal
    except Interrupted:
        raise
    except WhybenchError:  # it went on to look for the weights
        return None
