"""Writes tiny GGUFs by which a build is checked, without the gguf package."""

import struct
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

ANSWER = "works"  # what the probe model says to any prompt; its letters must all differ
TEMPLATE = "{% for message in messages %}[{{ message.content }}]{% endfor %}:"
WIDTH = 64
CONTEXT = 256
TOKENS = ("<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)))
TOKEN_KINDS = (2, 3, 3, *[6] * 256)  # unknown, control and byte
END, FIRST_BYTE = 2, 3
ALIGNMENT = 32
F32, F16, Q8_0, BF16 = 0, 1, 8, 30
MetadataValue = str | int | float | tuple[str, ...] | tuple[int, ...]


class ProbeTensor(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    data: bytes


def write_hollow_gguf(path: Path, architecture: str) -> Path:
    """Write a GGUF with nothing but an architecture, to see whether a build knows that."""
    return _write(path, {"general.architecture": architecture}, {})


def write_probe_model(path: Path) -> Path:
    """Write a one-layer llama that spells out ANSWER, if the build's arithmetic is right.

    Each letter's embedding is an axis of its own, and the output layer maps each axis to the next
    letter. That layer is BF16, whose kernels some builds for Metal lack.
    """
    letters = [FIRST_BYTE + ord(letter) for letter in ANSWER]
    axes = {token: axis for axis, token in enumerate(letters, 1)}
    follows = {after: axes.get(token, 0) for token, after in pairwise([0, *letters, END])}
    rows = range(len(TOKENS))
    embeddings = b"".join(_row(axes.get(token, 0), b"\x00\x3c") for token in rows)  # 1 in F16
    output = b"".join(_row(follows.get(token), b"\x80\x3f") for token in rows)  # 1 in BF16
    ones = ProbeTensor(F32, (WIDTH,), struct.pack("<f", 1) * WIDTH)
    zeros = ProbeTensor(Q8_0, (WIDTH, WIDTH), bytes(WIDTH * WIDTH // 32 * 34))
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    tensors = {
        "token_embd": ProbeTensor(F16, (WIDTH, len(TOKENS)), embeddings),
        "output": ProbeTensor(BF16, (WIDTH, len(TOKENS)), output),
        **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), ones),
        **{f"blk.0.{name}": zeros for name in matrices},
    }
    metadata: dict[str, MetadataValue] = {
        "general.architecture": "llama",
        "llama.context_length": CONTEXT,
        "llama.block_count": 1,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": TOKENS,
        "tokenizer.ggml.token_type": TOKEN_KINDS,
        "tokenizer.chat_template": TEMPLATE,
    }
    return _write(path, metadata, {f"{name}.weight": tensor for name, tensor in tensors.items()})


def _row(axis: int | None, one: bytes) -> bytes:
    return b"".join(one if column == axis else bytes(len(one)) for column in range(WIDTH))


def _write(
    path: Path, metadata: Mapping[str, MetadataValue], tensors: Mapping[str, ProbeTensor]
) -> Path:
    """Write a GGUF, without the gguf package, which would load NumPy before the trials."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(_text(key) + _value(value) for key, value in metadata.items())
    data = b""
    for name, (kind, shape, content) in tensors.items():
        header += _text(name) + struct.pack(f"<I{len(shape)}Q", len(shape), *shape)
        header += struct.pack("<IQ", kind, len(data))
        data += _pad(content)
    path.write_bytes(_pad(header) + data)
    return path


def _value(value: MetadataValue) -> bytes:
    """Encode a value after the number of its type."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    items: Sequence[str | int] = value
    kind = 8 if isinstance(items[0], str) else 5
    encoded = (_text(item) if isinstance(item, str) else struct.pack("<i", item) for item in items)
    return struct.pack("<IIQ", 9, kind, len(items)) + b"".join(encoded)


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(encoded := text.encode())) + encoded


def _pad(content: bytes) -> bytes:
    return content + bytes(-len(content) % ALIGNMENT)
