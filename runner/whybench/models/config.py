"""What a model's JSON files say about it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whybench.errors import BadInput
from whybench.models.damage import open_weights
from whybench.models.quants import MLX_DTYPES

SAMPLING_KEYS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "top_k": "top_k",
    "min_p": "min_p",
    "repeat_penalty": "repetition_penalty",
}
# MLX's other modes fix their width, and a layer's entry may leave it out.
MODE_BITS = {"affine": 4, "mxfp4": 4, "nvfp4": 4, "mxfp8": 8}
MTP_KEYS = ("mtp_num_hidden_layers", "num_nextn_predict_layers")


@dataclass(frozen=True)
class Packing:
    """How MLX has quantised a layer."""

    bits: int
    mode: str

    @property
    def label(self) -> str:
        return f"{self.bits}bit" if self.mode == "affine" else self.mode


@dataclass(frozen=True)
class MlxQuantization:
    default: Packing
    layers: Mapping[str, Packing]

    @property
    def label(self) -> str:
        """Return `4bit`, or `mixed-4/8bit`, so that a mix is never taken for the uniform quant."""
        packings = {self.default, *self.layers.values()}
        if len(packings) == 1:
            return self.default.label
        modes = sorted({packing.mode for packing in packings} - {"affine"})
        widths = sorted({packing.bits for packing in packings if packing.mode == "affine"})
        affine = ["/".join(map(str, widths)) + "bit"] if widths else []
        return "mixed-" + "/".join([*modes, *affine])


@dataclass(frozen=True)
class ModelConfig:
    architecture: str | None
    trained_context: int | None
    dtype: str | None  # bf16, f16 or f32
    mlx_quantization: MlxQuantization | None
    other_quantization: str | None  # awq, gptq, fp8 and the like
    model_file: str | None  # the repository's own code for its architecture, for mlx-lm
    layers: int | None  # without those for multi-token prediction (MTP)
    declares_mtp: bool
    has_linear_attention: bool

    @property
    def is_mxfp4(self) -> bool:
        """Say if it is packed as gpt-oss is, which both engines run without quantising again."""
        return self.other_quantization == "mxfp4"


def read_json(path: Path) -> dict[str, Any]:
    with open_weights(path) as file:
        try:
            content = json.load(file)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"{path} is not JSON: {error}.", "Download it again.") from error
    if not isinstance(content, dict):
        raise BadInput(f"{path} does not hold a JSON object.", "Download it again.")
    return content


def read_config(path: Path) -> ModelConfig:
    outer = read_json(path)
    # A model that also sees or hears keeps its language model's facts one level down.
    config = {**_table(outer.get("text_config")), **{k: v for k, v in outer.items() if v}}
    dtype = config.get("dtype") or config.get("torch_dtype")
    context = config.get("max_position_embeddings") or config.get("n_positions")
    layers = config.get("num_hidden_layers")
    mlx = _table(config.get("quantization"))
    other = _table(config.get("quantization_config"))
    return ModelConfig(
        architecture=_text(config.get("model_type")),
        trained_context=context if isinstance(context, int) else None,
        dtype=next((label for label, name in MLX_DTYPES.items() if name == dtype), None),
        mlx_quantization=_mlx_quantization(mlx, path) if mlx else None,
        other_quantization=str(other.get("quant_method", "packed")) if other and not mlx else None,
        model_file=_text(outer.get("model_file")),
        layers=layers if isinstance(layers, int) else None,
        declares_mtp=any(config.get(key) for key in MTP_KEYS),
        has_linear_attention="linear_num_value_heads" in config,
    )


def sampling_in(values: Mapping[str, object], keys: Mapping[str, str]) -> dict[str, float]:
    """Give the sampler values among `values`, under our names. `keys` has each one's name there."""
    found = {setting: values.get(key) for setting, key in keys.items()}
    return {
        setting: float(f"{value:.6g}")  # a GGUF's float32 turns 0.6 into 0.6000000238
        for setting, value in found.items()
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
    }


def _mlx_quantization(table: dict[str, Any], path: Path) -> MlxQuantization:
    def packing(entry: dict[str, Any]) -> Packing:
        mode = str(entry.get("mode", "affine"))
        bits = entry.get("bits") or MODE_BITS.get(mode)
        if not isinstance(bits, int) or bits < 1:
            raise BadInput(f"{path} gives {bits!r} as a number of bits.", "Download it again.")
        return Packing(bits, mode)

    layers = {name: packing(entry) for name, entry in table.items() if isinstance(entry, dict)}
    return MlxQuantization(packing(table), layers)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
