"""Finds the model that a user named, and checks all that can be checked without its weights."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path, PurePosixPath

from whybench.errors import BadInput
from whybench.models import hub
from whybench.models.config import ModelConfig, read_config
from whybench.models.gguf import read_gguf
from whybench.models.quants import label_in_name
from whybench.models.safetensors import read_safetensors
from whybench.records.round import WeightsFormat

SHARD = re.compile(r"(?P<stem>.*)-(?P<number>\d{5})-of-(?P<count>\d{5})(?P<suffix>\.\w+)")
# Projectors and draft heads are published as GGUFs beside the models, and macOS leaves a `._`
# twin of each file on external disks.
COMPANION = re.compile(r"mmproj|^mtp-|^\._", re.IGNORECASE)
# What tokenizers and loaders read. Pickles, model cards and training logs are left alone.
SUPPORT = re.compile(
    r"(config|generation_config|hf_quant_config|added_tokens|special_tokens_map|tekken)\.json"
    r"|model\.safetensors\.index\.json|tokenizer.*\.(json|model|jsonl)|chat_template\.(jinja|json)"
    r"|(vocab|merges)\.(json|txt)|.*\.(model|tiktoken)"
)
GENERATION_CONFIG = "generation_config.json"
HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?::(?P<quant>.+))?", re.ASCII)
WHAT_A_MODEL_IS = "Give a GGUF file, an MLX or safetensors folder, or owner/name on the hub."


@dataclass(frozen=True)
class Gguf:
    """One GGUF model."""

    shards: tuple[str, ...]  # all that it needs, whether or not they are there
    label: str | None

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.shards[0]).name


@dataclass(frozen=True)
class ModelSource:
    name: str  # owner/name on the hub, else the file's or folder's name
    path: Path | None  # None on the hub
    revision: str | None  # the hub's commit
    quant: str | None  # from `:QUANT`
    folder: Path  # where the files are, or will be once downloaded
    sizes: Mapping[str, int | None]  # of every file, by its path within the folder
    ggufs: tuple[Gguf, ...]
    config: ModelConfig | None  # None unless there are safetensors to go with it

    @property
    def formats(self) -> tuple[WeightsFormat, ...]:
        if self.config is None:
            return ("gguf",)
        return ("mlx",) if self.config.mlx_quantization and not self.ggufs else ("gguf", "mlx")

    @property
    def safetensors_files(self) -> tuple[str, ...]:
        return safetensors_model_among(self.sizes)

    @property
    def code_files(self) -> tuple[str, ...]:
        return tuple(sorted(n for n in self.sizes if "/" not in n and n.endswith(".py")))

    def missing(self, names: Iterable[str]) -> list[str]:
        """Return those of these files that are yet to be downloaded."""
        return [name for name in names if not (self.folder / name).is_file()]

    def size_of(self, names: Iterable[str]) -> int | None:
        """Sum the files' sizes. None if any is unknown."""
        total = 0
        for name in names:
            path = self.folder / name
            size = path.stat().st_size if path.is_file() else self.sizes[name]
            if size is None and self.revision:
                size = hub.file_size(self.name, self.revision, name)
            if size is None:
                return None
            total += size
        return total

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.sizes]:
            raise BadInput(
                f"{self.path or self.name} is split, and a shard is missing: {', '.join(missing)}.",
                "Put all of its shards in one folder, under their original names."
                if self.path
                else "Use another quant, or another repository.",
            )


def shards_of(name: str) -> tuple[str, ...]:
    """Return every part of the file that `name` is a part of, going by the name alone."""
    part = SHARD.fullmatch(name)
    # A few repositories count from 0, and then the name does not say how many there are.
    if part is None or not 1 <= int(part["number"]) <= int(part["count"]):
        return (name,)
    return tuple(
        f"{part['stem']}-{number:05}-of-{part['count']}{part['suffix']}"
        for number in range(1, int(part["count"]) + 1)
    )


def ggufs_among(names: Iterable[str]) -> tuple[Gguf, ...]:
    paths = [PurePosixPath(name) for name in names if name.lower().endswith(".gguf")]
    models = {shards_of(str(path)) for path in paths if not _is_companion(path.name)}
    whole = {shards[0] for shards in models}
    return tuple(
        Gguf(shards, label_in_name(shards[0]))
        for shards in sorted(models)
        # Some publishers offer one model both whole and split.
        if len(shards) == 1 or SHARD.sub(r"\g<stem>\g<suffix>", shards[0]) not in whole
    )


def safetensors_among(names: Iterable[str]) -> tuple[str, ...]:
    """Return those that loaders read, and not a second copy such as `consolidated.safetensors`."""
    found = [name for name in names if re.fullmatch(r"model[^/]*\.safetensors", name)]
    return tuple(sorted({shard for name in found for shard in shards_of(name)}))


def safetensors_model_among(names: Collection[str]) -> tuple[str, ...]:
    """Return the weights, and then their config and tokenizer."""
    support = sorted(name for name in names if "/" not in name and SUPPORT.fullmatch(name))
    return (*safetensors_among(names), *support)


def _is_companion(file_name: str) -> bool:
    # `m-Q4_K_M-imatrix.gguf` is no importance matrix, but a model that was quantised with one.
    is_imatrix = "imatrix" in file_name.lower() and label_in_name(file_name) is None
    return is_imatrix or COMPANION.search(file_name) is not None


def locate(model: str, revision: str | None = None) -> ModelSource:
    """Find `model`: a path or owner/name, with an optional `:QUANT`. A path that exists wins."""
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
    gguf = _label(Gguf(shards, label_in_name(path.name)), folder)
    source = ModelSource(shards[0], folder / shards[0], None, quant, folder, sizes, (gguf,), None)
    check_local_gguf(source, gguf)
    return source


def _local_folder(path: Path, quant: str | None) -> ModelSource:
    folder = path.resolve()
    files = [file for file in (*folder.glob("*"), *folder.glob("*/*.gguf")) if file.is_file()]
    sizes = {str(file.relative_to(folder)): file.stat().st_size for file in files}
    ggufs = tuple(_label(gguf, folder) for gguf in ggufs_among(sizes))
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


def _label(gguf: Gguf, folder: Path) -> Gguf:
    """Label a file by its header, if not by its name. A broken one is reported once chosen."""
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
