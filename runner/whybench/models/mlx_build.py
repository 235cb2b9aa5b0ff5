"""Builds an MLX model with mlx-lm's `convert`."""

from collections.abc import Callable
from pathlib import Path

from whybench.models.choice import WeightsChoice
from whybench.models.quants import MLX_BITS, MLX_DTYPES
from whybench.models.staging import stage
from whybench.progress import Progress


def build_mlx(
    choice: WeightsChoice,
    scratch: Path,
    tools: Callable[[], Path],
    progress: Progress,
    *,
    trust_remote_code: bool,
) -> Path:
    """Returns a folder within `scratch` that holds the model."""
    command: list[str | Path] = [tools() / "python", "-I", "-m", "mlx_lm", "convert"]
    if trust_remote_code:
        command.append("--trust-remote-code")
    # mlx-lm leaves a packed layer as it is, so requantising starts by unpacking.
    steps = [["--dequantize"]] if choice.requantizes else []
    if choice.quant in MLX_BITS:
        steps.append(["--quantize", "--q-bits", str(MLX_BITS[choice.quant])])
    else:
        steps.append(["--dtype", MLX_DTYPES[choice.quant]])
    staged = stage(choice, scratch, trust_remote_code=trust_remote_code)
    folder = staged.folder
    with progress.step(f"Converting {choice.source.name} to MLX {choice.quant} (once)"):
        for number, options in enumerate(steps):
            result = scratch / f"step-{number}"
            staged.run(
                [*command, "--hf-path", folder, "--mlx-path", result, *options],
                job=f"convert {choice.source.name} to MLX",
                remedy="If mlx-lm does not know this model, try a newer --engine mlx@VERSION.",
            )
            folder = result
    return folder
