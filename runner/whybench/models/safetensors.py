"""What a folder of safetensors holds, MLX's packed layers included."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, NonNegativeInt, TypeAdapter, ValidationError

from whybench.errors import BadInput
from whybench.models.config import ModelConfig
from whybench.models.damage import cut_off, damage_error, open_weights
from whybench.models.tensors import Contents, Tensor

MAX_HEADER_BYTES = 100_000_000  # the format's own limit
WORD_BITS = 32  # MLX packs weights into 32-bit words
SCALE_PARTS = ("scales", "biases", "global_scale")
# The parts of a model that see, hear or speak. No test has an image or a sound.
NOT_TEXT = re.compile(r"(^|[._])(vision|visual|audio|talker|token2wav|projector|vit|vpm)[._]")


class TensorEntry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    dtype: str
    shape: tuple[NonNegativeInt, ...]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]

    @property
    def size_bytes(self) -> int:
        return self.data_offsets[1] - self.data_offsets[0]


def read_entries(path: Path) -> dict[str, TensorEntry]:
    """Return the tensor table of a file that holds all of its tensors' data."""
    with open_weights(path) as file:
        size = os.fstat(file.fileno()).st_size
        length = int.from_bytes(file.read(8), "little")
        if length > MAX_HEADER_BYTES:
            raise damage_error(path, "it does not start as a safetensors file does")
        if 8 + length > size:
            raise cut_off(path)
        text = file.read(length)
    try:
        table = TypeAdapter(dict[str, object]).validate_json(text)
        table.pop("__metadata__", None)
        entries = {name: TensorEntry.model_validate(entry) for name, entry in table.items()}
    except ValidationError as error:
        raise damage_error(path, "its header is not a table of tensors") from error
    needed_bytes = 8 + length + max((e.data_offsets[1] for e in entries.values()), default=0)
    if needed_bytes > size:
        raise cut_off(path, needed_bytes)
    return entries


def read_safetensors(files: Sequence[Path], config: ModelConfig) -> Contents:
    """Describe the language model, without the tensors that engines leave aside."""
    entries = {name: entry for file in files for name, entry in read_entries(file).items()}
    running = {
        name: entry
        for name, entry in entries.items()
        if not (NOT_TEXT.search(name) or _is_mtp(name, config))
    }
    tensors = tuple(_tensors(running, config))
    if not any(tensor.weights for tensor in tensors):
        raise BadInput(f"{files[0]} holds no weights.", "Delete it, and download it again.")
    declared = config.mlx_quantization.label if config.mlx_quantization else config.dtype
    return Contents(tensors, declared, config.architecture, config.trained_context)


def has_mtp_tensors(files: Sequence[Path], config: ModelConfig) -> bool:
    return any(_is_mtp(name, config) for file in files for name in read_entries(file))


def _is_mtp(name: str, config: ModelConfig) -> bool:
    """Tell a tensor for multi-token prediction by its name, or by a place after the last layer."""
    if re.search(r"(^|\.)mtp[._]", name):
        return True
    layer = re.search(r"\blayers\.(\d+)\.", name) if config.declares_mtp else None
    return layer is not None and config.layers is not None and int(layer[1]) >= config.layers


def mlx_note(label: str, contents: Contents) -> str | None:
    """Return what the tensors are, unless they are what the label says throughout."""
    if label.startswith("mixed"):
        return f"The layers have different numbers of bits: {contents.describe_mix()}."
    # Norms are never quantised, but they are far less than this share of any model.
    if contents.shares.get(label, 0) < 0.98:
        return f"The label is {label}, but {contents.describe_mix()}."
    return None


def _tensors(entries: Mapping[str, TensorEntry], config: ModelConfig) -> Iterator[Tensor]:
    packed = config.mlx_quantization
    for name, entry in entries.items():
        layer, _, part = name.rpartition(".")
        count = math.prod(entry.shape)
        is_packed = f"{layer}.scales" in entries and f"{layer}.weight" in entries
        if config.is_mxfp4 and part.endswith(("_blocks", "_scales")):
            yield Tensor("mxfp4", 0 if part.endswith("_scales") else 2 * count, entry.size_bytes)
        elif packed is None or not is_packed or part not in ("weight", *SCALE_PARTS):
            yield Tensor(entry.dtype.lower(), count, entry.size_bytes)
        else:
            packing = packed.layers.get(layer, packed.default)
            weights = count * WORD_BITS // packing.bits if part == "weight" else 0
            yield Tensor(packing.label, weights, entry.size_bytes)
