"""Builds a GGUF with llama.cpp's converter and quantiser, or an MLX model with mlx-lm's.

llama.cpp's converter writes the folder's name and the model card into the GGUF, which would make
the hash depend on them. For some architectures it also passes `trust_remote_code=True` to
transformers, with no way to say no; transformers then runs what `auto_map` names, even from
another repository.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from whybench.models.choose import WeightsChoice
from whybench.models.config import read_json
from whybench.models.converter import converter_command
from whybench.models.quants import MLX_BITS, MLX_DTYPES, MXFP4_BF16
from whybench.models.safetensors import has_mtp_tensors
from whybench.progress import Progress
from whybench.system.installs.cache import UNFINISHED, cache_folder, mark_in_use
from whybench.system.process import run_tool

GGUF_NAME = "model.gguf"
# By quant, the converter's --outtype. It copies MXFP4 experts, and gpt-oss has the rest in BF16.
CONVERTER_WRITES = {"F32": "f32", "F16": "f16", "BF16": "bf16", "Q8_0": "q8_0", MXFP4_BF16: "bf16"}
NAMING_CODE = ("config.json", "tokenizer_config.json")


class Unquantised:
    """Keeps the latest unquantised GGUF until it is closed, for the model's further quants."""

    def __init__(self) -> None:
        self._files: dict[object, Path] = {}
        self._scratch: Path | None = None

    def offer(self, choice: WeightsChoice, path: Path) -> None:
        self._files[choice.source.folder, choice.portable] = path

    def get(self, choice: WeightsChoice, convert: Callable[[Path], Path]) -> Path:
        """Return the model's file. If there is none, `convert` makes it in a scratch folder."""
        if not (path := self._files.get((choice.source.folder, choice.portable))):
            self.close()  # the disk was checked for one such file at a time
            folder = tempfile.mkdtemp(prefix=UNFINISHED, dir=cache_folder("models"))
            self._scratch = mark_in_use(Path(folder))
            self.offer(choice, path := convert(self._scratch))
        return path

    def close(self) -> None:
        self._files.clear()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)


@dataclass(frozen=True)
class Builder:
    choice: WeightsChoice
    tools: Callable[[], Path]  # gives the folder of `llama-quantize`, or of mlx-lm's `python`
    progress: Progress
    trust_remote_code: bool
    unquantised: Unquantised | None = None

    def build(self, scratch: Path) -> Path:
        """Return a folder within `scratch` that holds the model."""
        return self._gguf(scratch) if self.choice.format == "gguf" else self._mlx(scratch)

    def share(self, built: Path) -> None:
        """Let further quants start from this build, if it is the model's unquantised GGUF."""
        choice = self.choice
        if (
            self.unquantised
            and choice.converts
            and CONVERTER_WRITES.get(choice.quant) == self._dtype
        ):
            self.unquantised.offer(choice, built / GGUF_NAME)

    @property
    def _dtype(self) -> str:
        config = self.choice.source.config
        return (config and config.dtype) or "auto"

    def _gguf(self, scratch: Path) -> Path:
        choice, result = self.choice, scratch / "result" / GGUF_NAME
        result.parent.mkdir()
        if choice.gguf:
            self._quantize(choice.weight_paths[0], result, self.tools())
        elif choice.quant in CONVERTER_WRITES:
            self._convert(CONVERTER_WRITES[choice.quant], result, scratch)
        else:
            tools = self.tools()  # an engine that cannot be had should fail before the slow step
            shared, convert = self.unquantised, self._convert_unquantised
            self._quantize(
                shared.get(choice, convert) if shared else convert(scratch), result, tools
            )
        return result.parent

    def _convert_unquantised(self, scratch: Path) -> Path:
        self._convert(self._dtype, result := scratch / "unquantised.gguf", scratch)
        return result

    def _convert(self, kind: str, result: Path, scratch: Path) -> None:
        choice, config = self.choice, self.choice.source.config
        converter = converter_command(self.progress, portable=choice.portable)
        flags: list[str | Path] = ["--outtype", kind, "--outfile", result]
        if choice.portable and config and not has_mtp_tensors(choice.weight_paths, config):
            flags.append("--no-mtp")  # fine-tuning drops those tensors, and keeps the config
        staged = stage(choice, scratch, trust_remote_code=self.trust_remote_code)
        target = "GGUF" if kind == "auto" else f"GGUF {kind.upper()}"
        with self.progress.step(f"Converting {choice.source.name} to {target} (once)"):
            staged.run(
                [*converter, staged.folder, *flags],
                job=f"convert {choice.source.name} to GGUF",
                remedy="If the converter does not know this model, use a published GGUF of it.",
            )

    def _quantize(self, base: Path, result: Path, tools: Path) -> None:
        name, quant = self.choice.source.name, self.choice.quant
        options = ["--allow-requantize"] if self.choice.requantizes else []
        with self.progress.step(f"Quantising {name} to {quant} (once)"):
            run_tool(
                [tools / "llama-quantize", *options, base, result, quant],
                job=f"quantise {name} to {quant}",
                remedy="This needs a llama-quantize beside llama-server that knows the model and "
                "the quant. Use a published GGUF, or a newer build: --engine llama.cpp@source "
                "knows every model that whybench converts.",
            )

    def _mlx(self, scratch: Path) -> Path:
        choice = self.choice
        command: list[str | Path] = [self.tools() / "python", "-I", "-m", "mlx_lm", "convert"]
        if self.trust_remote_code:
            command.append("--trust-remote-code")
        # mlx-lm leaves a packed layer as it is, so requantising starts by unpacking.
        steps = [["--dequantize"]] if choice.requantizes else []
        if choice.quant in MLX_BITS:
            steps.append(["--quantize", "--q-bits", str(MLX_BITS[choice.quant])])
        else:
            steps.append(["--dtype", MLX_DTYPES[choice.quant]])
        staged = stage(choice, scratch, trust_remote_code=self.trust_remote_code)
        folder = staged.folder
        with self.progress.step(f"Converting {choice.source.name} to MLX {choice.quant} (once)"):
            for number, options in enumerate(steps):
                result = scratch / f"step-{number}"
                staged.run(
                    [*command, "--hf-path", folder, "--mlx-path", result, *options],
                    job=f"convert {choice.source.name} to MLX",
                    remedy="If mlx-lm does not know this model, try a newer --engine mlx@VERSION.",
                )
                folder = result
        return folder


@dataclass(frozen=True)
class Stage:
    folder: Path
    is_trusted: bool
    withholds_code: bool

    def run(self, command: list[str | Path], job: str, remedy: str) -> None:
        if self.withholds_code:
            remedy = (
                "This model comes with code of its own, which was not run. If you have read it "
                f"and trust it, add --trust-remote-code. Otherwise: {remedy}"
            )
        home = self.folder.with_name("hub")
        env = {**os.environ, "HF_MODULES_CACHE": str(home / "modules")}
        if not self.is_trusted:
            env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(home)}
        run_tool(command, job=job, remedy=remedy, env=env)


def stage(choice: WeightsChoice, scratch: Path, *, trust_remote_code: bool) -> Stage:
    source, folder = choice.source, scratch / "model"
    folder.mkdir()
    withholds_code = False
    for name in (*choice.files, *(source.code_files if trust_remote_code else ())):
        content = read_json(source.folder / name) if name in NAMING_CODE else {}
        without_code = _without_auto_map(content)
        if trust_remote_code or json.dumps(without_code) == json.dumps(content):
            (folder / name).symlink_to(source.folder / name)
        else:
            (folder / name).write_text(json.dumps(without_code))
            withholds_code = True
    return Stage(folder, trust_remote_code, withholds_code)


def _without_auto_map(value: object) -> object:
    if not isinstance(value, dict):
        return value
    return {key: _without_auto_map(inner) for key, inner in value.items() if key != "auto_map"}
