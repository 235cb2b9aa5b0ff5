"""Where a model comes from, and which of the files there make up weights."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from whybench.errors import BadInput
from whybench.models.config import ModelConfig
from whybench.models.quants import label_in_name
from whybench.records import WeightsFormat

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

    def require(self, names: Iterable[str]) -> None:
        if missing := [name for name in names if name not in self.sizes]:
            raise BadInput(
                f"{self.path or self.name} is split, and a shard is missing: {', '.join(missing)}.",
                "Put all of its shards in one folder, under their original names."
                if self.path
                else "Use another quant, or another repository.",
            )


def shards_of(name: str) -> tuple[str, ...]:
    """Every part of the file that `name` is a part of, going by the name alone."""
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
    """Those that loaders read, and not a second copy such as `consolidated.safetensors`."""
    found = [name for name in names if re.fullmatch(r"model[^/]*\.safetensors", name)]
    return tuple(sorted({shard for name in found for shard in shards_of(name)}))


def safetensors_model_among(names: Collection[str]) -> tuple[str, ...]:
    """The weights, and then their config and tokenizer."""
    support = sorted(name for name in names if "/" not in name and SUPPORT.fullmatch(name))
    return (*safetensors_among(names), *support)


def _is_companion(file_name: str) -> bool:
    # `m-Q4_K_M-imatrix.gguf` is no importance matrix, but a model that was quantised with one.
    is_imatrix = "imatrix" in file_name.lower() and label_in_name(file_name) is None
    return is_imatrix or COMPANION.search(file_name) is not None
