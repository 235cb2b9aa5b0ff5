"""What a GGUF model holds, over all of its shards."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from whybench.errors import BadInput
from whybench.models.config import sampling_in
from whybench.models.ggml_types import FILE_TYPES
from whybench.models.gguf_header import read_header
from whybench.models.quants import MXFP4_BF16
from whybench.models.tensors import Contents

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
    """How the name, the header and the tensors disagree, if they do."""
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
    """A label that a header cannot hold, such as Q4_K_XL, need only share its main type."""
    if label in FILE_TYPES.values():
        return label == header
    return _main_type(label) == _main_type(header)
