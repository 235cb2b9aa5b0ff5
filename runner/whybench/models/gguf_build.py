"""Builds a GGUF with llama.cpp's own converter and `llama-quantize`."""

from collections.abc import Callable
from pathlib import Path

from whybench.children.child import run_tool
from whybench.models.choice import WeightsChoice
from whybench.models.converter import converter_command
from whybench.models.quants import MXFP4_BF16
from whybench.models.safetensors_contents import has_mtp_tensors
from whybench.models.staging import stage
from whybench.progress import Progress

GGUF_NAME = "model.gguf"
# By quant, the converter's --outtype. It copies MXFP4 experts, and gpt-oss has the rest in BF16.
CONVERTER_WRITES = {"F32": "f32", "F16": "f16", "BF16": "bf16", "Q8_0": "q8_0", MXFP4_BF16: "bf16"}


def build_gguf(
    choice: WeightsChoice,
    scratch: Path,
    tools: Callable[[], Path],
    progress: Progress,
    *,
    trust_remote_code: bool,
) -> Path:
    """Returns a folder within `scratch` that holds the GGUF."""
    result = scratch / "result" / GGUF_NAME
    result.parent.mkdir()
    if choice.gguf:
        _quantize(choice, choice.weight_paths[0], result, tools(), progress)
    elif choice.quant in CONVERTER_WRITES:
        kind = CONVERTER_WRITES[choice.quant]
        _convert(choice, kind, result, scratch, progress, trust_remote_code)
    else:
        tools_folder = tools()  # an engine that cannot be had should fail before the slow step
        unquantised = scratch / "unquantised.gguf"
        dtype = choice.source.config and choice.source.config.dtype
        _convert(choice, dtype or "auto", unquantised, scratch, progress, trust_remote_code)
        _quantize(choice, unquantised, result, tools_folder, progress)
    return result.parent


def _convert(
    choice: WeightsChoice, kind: str, result: Path, scratch: Path, progress: Progress, trusted: bool
) -> None:
    converter = converter_command(progress, portable=choice.portable)
    flags: list[str | Path] = ["--outtype", kind, "--outfile", result]
    config = choice.source.config
    if choice.portable and config and not has_mtp_tensors(choice.weight_paths, config):
        flags.append("--no-mtp")  # fine-tuning drops those tensors, and keeps the config
    staged = stage(choice, scratch, trust_remote_code=trusted)
    with progress.step(f"Converting {choice.source.name} to GGUF (once)"):
        staged.run(
            [*converter, staged.folder, *flags],
            job=f"convert {choice.source.name} to GGUF",
            remedy="If the converter does not know this model, use a published GGUF of it.",
        )


def _quantize(
    choice: WeightsChoice, base: Path, result: Path, tools: Path, progress: Progress
) -> None:
    options = ["--allow-requantize"] if choice.requantizes else []
    with progress.step(f"Quantising {choice.source.name} to {choice.quant} (once)"):
        run_tool(
            [tools / "llama-quantize", *options, base, result, choice.quant],
            job=f"quantise {choice.source.name} to {choice.quant}",
            remedy="This needs a llama-quantize beside llama-server that knows the model and the "
            "quant. Use a published GGUF, or a newer build: --engine llama.cpp@source knows every "
            "model that whybench converts.",
        )
