"""Reads a GGUF's metadata and tensor table, over all of its shards.

The gguf package's reader makes two NumPy arrays for each token of the vocabulary, which takes
many seconds and much memory on a large model. This one steps over arrays.
"""

import io
import math
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from whybench.errors import BadInput
from whybench.models.config import sampling_in
from whybench.models.damage import cut_off, damage_error, open_weights
from whybench.models.ggml_types import FILE_TYPES, TENSOR_TYPES
from whybench.models.quants import MXFP4_BF16
from whybench.models.tensors import Contents, Tensor

# By the number of a value's type, its format for `struct`.
SCALARS = dict(enumerate("BbHhIif?")) | dict(enumerate("Qqd", start=10))
STRING, ARRAY = 8, 9
DEFAULT_ALIGNMENT = 32
MAX_DIMENSIONS = 4
MAX_TEXT_BYTES = 1 << 20  # a longer one is a whole tokenizer, or a damaged length
MetadataEntry = tuple[int, int, int, str]  # a tensor's offset, number of weights, type and name
SAMPLING_KEYS = {
    "temperature": "general.sampling.temp",
    "top_p": "general.sampling.top_p",
    "top_k": "general.sampling.top_k",
    "min_p": "general.sampling.min_p",
    "repeat_penalty": "general.sampling.penalty_repeat",
}
MAX_BLOCKS = 10_000  # more is a damaged count
PROJECTOR = "a multimodal projector (mmproj)"
NOT_MODELS = {
    "mmproj": PROJECTOR,
    "clip": PROJECTOR,
    "adapter": "a LoRA adapter",
    "imatrix": "an importance matrix",
    "controlvector": "a control vector",
}
# Labels that name a recipe whose main tensor type is spelt otherwise.
MAIN_TYPES = {
    "IQ2_S": "IQ2_XS",
    "IQ2_M": "IQ2_S",
    "IQ3_XS": "IQ3_S",
    "IQ3_M": "IQ3_S",
    MXFP4_BF16: "MXFP4",
}


@dataclass(frozen=True)
class GgufHeader:
    metadata: dict[str, object]  # arrays are None
    tensors: tuple[Tensor, ...]


def read_header(path: Path) -> GgufHeader:
    """Read the header of a GGUF that holds all of its tensors' data. Anything else is BadInput."""
    with open_weights(path) as file:
        if file.read(4) != b"GGUF":
            raise BadInput(
                f"{path} is not a GGUF file.",
                "Give a .gguf file, a folder of MLX or safetensors weights, or a name on the hub.",
            )
        return _HeaderReader(file, path, os.fstat(file.fileno()).st_size).header()


def architecture_in(start: bytes) -> str | None:
    """Return the architecture that the first bytes of a GGUF name, if they name one."""
    file = io.BytesIO(start)
    if file.read(4) == b"GGUF":
        reader = _HeaderReader(file, Path(), len(start))
        with suppress(BadInput):
            for key, value in reader.metadata(reader.counts()[1]):
                if key == "general.architecture" and isinstance(value, str):
                    return value
    return None


@dataclass(frozen=True)
class _HeaderReader:
    file: BinaryIO
    path: Path
    size: int

    def counts(self) -> tuple[int, int]:
        """Read the numbers of tensors and of metadata keys."""
        if (version := self.number("I")) not in (2, 3):
            raise BadInput(
                f"{self.path} says that it is GGUF version {version}.",
                "Use a file of version 2 or 3, in little-endian byte order.",
            )
        return self.number("Q"), self.number("Q")

    def metadata(self, count: int) -> Iterator[tuple[str, object]]:
        return ((self.text(), self.value(self.number("I"))) for _ in range(count))

    def header(self) -> GgufHeader:
        tensor_count, key_count = self.counts()
        self.expect(tensor_count + key_count)
        metadata = dict(self.metadata(key_count))
        table = sorted(self.tensor_entry() for _ in range(tensor_count))
        alignment = metadata.get("general.alignment", DEFAULT_ALIGNMENT)
        if not isinstance(alignment, int) or alignment < 1:
            raise damage_error(self.path, f"its alignment is {alignment!r}")
        data_start = -(-self.file.tell() // alignment) * alignment
        return GgufHeader(metadata, self.tensors(table, data_start))

    def tensor_entry(self) -> MetadataEntry:
        name = self.text()
        if (rank := self.number("I")) > MAX_DIMENSIONS:
            raise damage_error(self.path, f"a tensor has {rank} dimensions")
        weights = math.prod(self.number("Q") for _ in range(rank))
        kind = self.number("I")
        return self.number("Q"), weights, kind, name

    def tensors(self, table: list[MetadataEntry], data_start: int) -> tuple[Tensor, ...]:
        tensors, needed_bytes = [], 0
        ends = [offset for offset, *_ in table[1:]] + [self.size - data_start]
        for (offset, weights, kind, name), end in zip(table, ends, strict=False):
            if known := TENSOR_TYPES.get(kind):
                size = weights * known.block_bytes // known.block_weights
                tensors.append(Tensor(known.name, weights, size, name))
            else:  # newer than our table, or a fork's: it fills the room up to the next tensor
                tensors.append(Tensor(f"type {kind}", weights, max(end - offset, 1), name))
            needed_bytes = max(needed_bytes, data_start + offset + tensors[-1].size_bytes)
        if needed_bytes > self.size:
            raise cut_off(self.path, needed_bytes)
        return tuple(tensors)

    def value(self, kind: int) -> object:
        if kind == STRING:
            return self.text()
        if kind == ARRAY:
            self.skip_array(self.number("I"), self.number("Q"))
            return None
        return self.number(self.scalar_code(kind))

    def skip_array(self, kind: int, length: int) -> None:
        if kind != STRING:
            self.skip(length * struct.calcsize(self.scalar_code(kind)))
            return
        self.expect(8 * length)
        # Half a million turns for a large vocabulary and its merges, hence no method calls.
        read, seek, size = self.file.read, self.file.seek, self.size
        for _ in range(length):
            if seek(min(int.from_bytes(read(8), "little"), size), os.SEEK_CUR) > size:
                raise cut_off(self.path)

    def scalar_code(self, kind: int) -> str:
        if kind not in SCALARS:
            raise damage_error(self.path, f"its metadata has a value of type {kind}")
        return SCALARS[kind]

    def number(self, code: str) -> Any:
        size = struct.calcsize(code)
        self.expect(size)
        return struct.unpack(f"<{code}", self.file.read(size))[0]

    def text(self) -> str:
        length = self.number("Q")
        kept = self.file.read(min(length, MAX_TEXT_BYTES))
        self.skip(length - len(kept))
        return kept.decode(errors="replace")

    def skip(self, size: int) -> None:
        self.expect(size)
        self.file.seek(size, os.SEEK_CUR)

    def expect(self, size: int) -> None:
        if self.file.tell() + size > self.size:
            raise cut_off(self.path)


def read_gguf(shards: Sequence[Path]) -> Contents:
    headers = [read_header(shard) for shard in shards]
    metadata = headers[0].metadata
    architecture = metadata.get("general.architecture")
    kind = metadata.get("general.type")
    if what := NOT_MODELS.get(str(kind)) or NOT_MODELS.get(str(architecture)):
        raise BadInput(f"{shards[0]} is {what}, not a model.", "Give the model's own GGUF file.")
    if (count := metadata.get("split.count") or 1) != len(shards):
        raise BadInput(
            f"{shards[0]} is one of {count} shards by its header, but {len(shards)} by its name.",
            "Keep all shards in one folder, under names that end like -00001-of-00003.gguf.",
        )
    mtp = _mtp_blocks(metadata)
    tensors = tuple(t for header in headers for t in header.tensors if not t.name.startswith(mtp))
    if not any(tensor.weights for tensor in tensors):
        raise BadInput(f"{shards[0]} holds no weights.", "Give the model's own GGUF file.")
    file_type = metadata.get("general.file_type")
    context = metadata.get(f"{architecture}.context_length")
    return Contents(
        tensors,
        declared_quant=FILE_TYPES.get(file_type) if isinstance(file_type, int) else None,
        architecture=architecture if isinstance(architecture, str) else None,
        trained_context=context if isinstance(context, int) else None,
        sampling=sampling_in(metadata, SAMPLING_KEYS),
    )


def _mtp_blocks(metadata: Mapping[str, object]) -> tuple[str, ...]:
    """Return how the names of the tensors for multi-token prediction start. They only draft."""
    architecture = metadata.get("general.architecture")
    blocks = metadata.get(f"{architecture}.block_count")
    last = metadata.get(f"{architecture}.nextn_predict_layers")
    if not (isinstance(blocks, int) and isinstance(last, int) and last < blocks <= MAX_BLOCKS):
        return ()
    return tuple(f"blk.{number}." for number in range(blocks - last, blocks))


def gguf_note(label: str, contents: Contents) -> str | None:
    """Say how the name, the header and the tensors disagree, if they do."""
    plain = label.removeprefix("UD-")
    header = contents.declared_quant
    if header and not _agree(plain, header):
        return f"The name says {label} and the header {header}; {contents.describe_mix()}."
    if contents.commonest_kind != _main_type(plain):
        return f"The label is {label}, but {contents.describe_mix()}."
    return None


def _main_type(label: str) -> str:
    return MAIN_TYPES.get(label) or "_".join(label.removesuffix("_MOE").split("_")[:2])


def _agree(label: str, header: str) -> bool:
    """Say whether labels agree. One that a header cannot hold need only share its main type."""
    if label in FILE_TYPES.values():
        return label == header
    return _main_type(label) == _main_type(header)
