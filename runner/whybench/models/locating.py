"""Finds the model that a user named, and checks all that can be checked without its weights."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from whybench.errors import BadInput
from whybench.models import hub
from whybench.models.config import ModelConfig, read_config
from whybench.models.gguf_contents import read_gguf
from whybench.models.quants import label_in_name
from whybench.models.safetensors_contents import read_safetensors
from whybench.models.source import (
    SHARD,
    Gguf,
    ModelSource,
    ggufs_among,
    safetensors_among,
    shards_of,
)

HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>.+))?", re.ASCII)
WHAT_A_MODEL_IS = "Give a GGUF file, an MLX or safetensors folder, or owner/name on the hub."


def locate(model: str, revision: str | None = None) -> ModelSource:
    """`model` is a path or owner/name, with an optional `:QUANT`. A path that exists wins."""
    before_colon, _, after_colon = model.rpartition(":")
    for text, quant in ((model, None), (before_colon, after_colon or None)):
        if path := _existing_path(text):
            return _local_folder(path, quant) if path.is_dir() else _local_file(path, quant)
    name = HUB_NAME.fullmatch(model)
    if name is None or name["repo"].lower().endswith((".gguf", ".safetensors")):
        raise _no_such_path(model)
    return _on_the_hub(name["repo"], revision, name["quant"])


def _existing_path(text: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # a name that is too long; an unknown ~user
        path = Path(text).expanduser()
        if text and (path.is_file() or path.is_dir()):
            return path
    return None


def _local_file(path: Path, quant: str | None) -> ModelSource:
    if path.suffix == ".safetensors":
        raise BadInput(
            f"{path} is only a part of a model.", f"Give its folder: {path.absolute().parent}"
        )
    # A link into a content-addressed cache, such as the hub's, has the only meaningful name.
    target = path.resolve()
    keeps_name = target.suffix.lower() != ".gguf" or SHARD.fullmatch(path.name)
    path = path.parent.resolve() / path.name if keeps_name else target
    shards = shards_of(path.name)
    folder = path.parent
    sizes = {name: (folder / name).stat().st_size for name in shards if (folder / name).is_file()}
    gguf = _labelled(Gguf(shards, label_in_name(path.name)), folder)
    source = ModelSource(shards[0], folder / shards[0], None, quant, folder, sizes, (gguf,), None)
    check_local_gguf(source, gguf)
    return source


def _local_folder(path: Path, quant: str | None) -> ModelSource:
    folder = path.resolve()
    files = [file for file in (*folder.glob("*"), *folder.glob("*/*.gguf")) if file.is_file()]
    sizes = {str(file.relative_to(folder)): file.stat().st_size for file in files}
    ggufs = tuple(_labelled(gguf, folder) for gguf in ggufs_among(sizes))
    config = _config(str(folder), folder, sizes, ggufs)
    source = ModelSource(folder.name, folder, None, quant, folder, sizes, ggufs, config)
    if config:
        source.require(weights := safetensors_among(sizes))
        read_safetensors([folder / name for name in weights], config)
    elif len(ggufs) == 1:
        check_local_gguf(source, ggufs[0])
    return source


def _on_the_hub(repo: str, revision: str | None, quant: str | None) -> ModelSource:
    listing = hub.list_files(repo, revision)
    sizes = listing.sizes
    folder = hub.snapshot_folder(repo, listing.revision)
    if _has_safetensors_model(sizes) and not (folder / "config.json").is_file():
        hub.fetch(repo, listing.revision, "config.json")
    ggufs = ggufs_among(sizes)
    config = _config(repo, folder, sizes, ggufs)
    return ModelSource(repo, None, listing.revision, quant, folder, sizes, ggufs, config)


def check_local_gguf(source: ModelSource, gguf: Gguf) -> None:
    source.require(gguf.shards)
    read_gguf([source.folder / shard for shard in gguf.shards])


def _labelled(gguf: Gguf, folder: Path) -> Gguf:
    """With its header's label if its name has none. A broken file is reported once it is chosen."""
    if gguf.label is None:
        with suppress(BadInput):
            contents = read_gguf([folder / shard for shard in gguf.shards])
            return replace(gguf, label=contents.declared_quant or contents.commonest_kind)
    return gguf


def _has_safetensors_model(sizes: Mapping[str, int | None]) -> bool:
    return "config.json" in sizes and bool(safetensors_among(sizes))


def _config(
    place: str, folder: Path, sizes: Mapping[str, int | None], ggufs: tuple[Gguf, ...]
) -> ModelConfig | None:
    if _has_safetensors_model(sizes):
        return read_config(folder / "config.json")
    if ggufs:
        return None
    if "adapter_config.json" in sizes:
        raise BadInput(
            f"{place} is a LoRA adapter, not a model.", "Merge it into its base model first."
        )
    if safetensors_among(sizes):
        raise BadInput(f"{place} has no config.json.", "Put the model's own beside its weights.")
    if any(name.startswith("pytorch_model") for name in sizes):
        raise BadInput(
            f"{place} has its weights only as pickles, which can run code when they are loaded.",
            "Use a copy of the model in safetensors or GGUF.",
        )
    raise BadInput(
        f"{place} holds no model: it has neither a model's GGUF nor model*.safetensors.",
        WHAT_A_MODEL_IS,
    )


def _no_such_path(model: str) -> BadInput:
    remedy = WHAT_A_MODEL_IS
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(model).expanduser()
        if near := get_close_matches(path.name, [p.name for p in path.parent.iterdir()], 1, 0.8):
            remedy = f"Did you mean '{path.with_name(near[0])}'? {remedy}"
    return BadInput(f"There is no model file or folder '{model}'.", remedy)
