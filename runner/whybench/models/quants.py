"""The names of quants: how they are spelt, which can be built, and roughly how big they are."""

import re
from collections.abc import Iterable

from whybench.records.round import WeightsFormat

FLOAT_BITS = {"F16": 16, "BF16": 16, "F32": 32}

# Those of llama-quantize's types that need no importance matrix, and then those that do.
GGUF_BUILDABLE = (
    *("Q2_K", "Q3_K_S", "Q3_K_M", "Q3_K_L", "Q4_0", "Q4_1", "Q4_K_S", "Q4_K_M", "Q5_0", "Q5_1"),
    *("Q5_K_S", "Q5_K_M", "Q6_K", "Q8_0", "IQ3_S", "IQ3_M", "IQ4_NL", "IQ4_XS"),
    *("Q1_0", "TQ1_0", "TQ2_0", "MXFP4_MOE", *FLOAT_BITS),
)
NEEDS_IMATRIX = (
    *("IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ2_M", "IQ3_XXS", "IQ3_XS", "Q2_K_S"),
)
GGUF_ALIASES = {"Q3_K": "Q3_K_M", "Q4_K": "Q4_K_M", "Q5_K": "Q5_K_M", "MXFP4": "MXFP4_MOE"}
# MXFP4 safetensors, converted without loss. MXFP4_MOE also quantises what is not an expert.
MXFP4_BF16 = "MXFP4_BF16"

MLX_BITS = {f"{bits}bit": bits for bits in (2, 3, 4, 5, 6, 8)}
MLX_DTYPES = {"bf16": "bfloat16", "f16": "float16", "f32": "float32"}

_IN_FILE_NAME = re.compile(
    r"(?<![A-Z0-9])(?:UD-)?"
    r"(?:[IT]?Q[1-8]_(?:[01K]|NL|X{0,2}S|M)(?:_(?:X{0,2}[SL]|[A-Z]|[48]_[48]))?"
    r"|BF16|FP?16|FP?32|MXFP4(?:_MOE)?|NVFP4)(?![A-Z0-9])"
)


def gguf_label(text: str) -> str:
    return re.sub(r"^FP(?=16$|32$)", "F", text.strip().upper())


def mlx_label(text: str) -> str:
    return re.sub(r"[-_ ]bit", "bit", re.sub(r"^fp(?=16$|32$)", "f", text.strip().lower()))


def label_in_name(name: str) -> str | None:
    """Return the quant that a GGUF's path claims. The last one wins, as in `m-bf16-Q4_0.gguf`."""
    labels = _IN_FILE_NAME.findall(name.upper())
    return gguf_label(labels[-1]) if labels else None


def format_of_quant(quant: str) -> WeightsFormat | None:
    """Return the only format that has a quant of this name. None for `bf16`, which both have."""
    if re.search(r"\dbit", mlx_label(quant)):
        return "mlx"
    return "gguf" if re.search(r"Q\d_|_MOE$|\.GGUF$", gguf_label(quant)) else None


def nominal_bits(label: str) -> int:
    """Return the number in a label: 4 for `UD-Q4_K_XL`, `MXFP4` and `4bit`. 0 if there is none."""
    number = re.search(r"\d+", label)
    return int(number[0]) if number else 0


def default_label(labels: Iterable[str]) -> str:
    """Return Q8_0, else the finest quant of 4 bits or more, else unquantised, else what is left."""

    def merit(label: str) -> tuple[bool, int, int, bool, str]:
        bits = nominal_bits(label)
        tier = 1 if label in FLOAT_BITS else 2 if bits >= 4 else 0
        is_usual = label.endswith(("_K", "_K_M")) and label.startswith("Q")
        return label == "Q8_0", tier, -bits if tier == 1 else bits, is_usual, label

    return max(labels, key=merit)
