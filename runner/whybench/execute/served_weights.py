"""The weights behind someone else's server, where it tells their hash and their tensors."""

import math

from whybench.engines import Server
from whybench.engines.ollama import OllamaServer
from whybench.engines.recognition.account import entries, size, text
from whybench.engines.server import dig
from whybench.models.ggml_types import FILE_TYPES, TENSOR_TYPES
from whybench.models.tensors import Contents, Tensor
from whybench.records import Weights

TYPES_BY_NAME = {kind.name: kind for kind in TENSOR_TYPES.values()}


def served_weights(server: Server) -> Weights | None:
    """Describe an Ollama's GGUF file as we would describe it on disk."""
    # With an adapter, the file is only a part of the model.
    if not isinstance(server, OllamaServer) or server.stored.has_adapter:
        return None
    sha256, info = server.stored.file_sha256, dig(server.stored.shown, "model_info")
    listed = entries(dig(server.stored.shown, "tensors"))
    tensors = tuple(filter(None, map(_tensor, listed)))
    if not (sha256 and tensors) or len(tensors) < len(listed):
        return None
    architecture, file_type = (
        text(dig(info, "general.architecture")),
        dig(info, "general.file_type"),
    )
    contents = Contents(
        tensors,
        declared_quant=FILE_TYPES.get(file_type) if isinstance(file_type, int) else None,
        architecture=architecture,
        trained_context=size(dig(info, f"{architecture}.context_length")),
    )
    return Weights(
        name=server.model,
        format="gguf",
        sha256=sha256,
        revision=None,
        source_sha256=None,
        quant=contents.declared_quant or contents.commonest_kind,
        bits_per_weight=round(contents.bits_per_weight, 4),
        parameters=contents.parameters,
        size_bytes=sum(tensor.size_bytes for tensor in tensors),
        architecture=architecture,
        trained_context=contents.trained_context,
    )


def _tensor(listed: object) -> Tensor | None:
    kind = TYPES_BY_NAME.get(str(dig(listed, "type")))
    weights = size(math.prod(size(length) or 0 for length in entries(dig(listed, "shape"))))
    if not (kind and weights):
        return None
    return Tensor(kind.name, weights, weights * kind.block_bytes // kind.block_weights)
