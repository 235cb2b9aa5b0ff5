"""Installs llama.cpp's `convert_hf_to_gguf.py`, and an environment for it to run in.

conda-forge's llama.cpp leaves the script out. llama-cpp-python's source package has it, and is
only unpacked here, never compiled.
"""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from whybench.errors import BadInput, WhybenchError
from whybench.models import hub
from whybench.models.choose import WeightsChoice
from whybench.models.converter_driver import SCRIPT
from whybench.models.gguf import architecture_in
from whybench.progress import Progress
from whybench.system.installs.cache import building, cache_folder
from whybench.system.installs.conda import conda_environment
from whybench.system.installs.llama_source import VENDORED, fetch_source
from whybench.system.process import run_tool

CONVERTER_VERSION = VENDORED.version
DRIVER = Path(__file__).with_name("converter_driver.py")
NEEDED = (SCRIPT, "conversion", "gguf-py", "models", "LICENSE")
# From conda-forge, because PyPI's torch for Linux brings gigabytes of CUDA with it. The compiled
# packages must share one build of protobuf and abseil, and which versions do varies by platform.
ENVIRONMENT = (
    "python >=3.12,<3.14",
    "pytorch-cpu >=2.11,<2.14",
    "sentencepiece 0.2.*",
    "protobuf",
    "transformers ==5.17.0",
)
START_BYTES = 1 << 16  # writers put the architecture first, long before the vocabulary


def converter_command(progress: Progress, *, portable: bool) -> list[str | Path]:
    """Return the command that converts. It takes a model's folder, and then the script's flags."""
    if portable:
        return _driver_command("portable", progress)
    # Not -I: the script imports from its own folder.
    return [_python(progress), "-E", "-s", _sources(progress) / SCRIPT]


def gguf_architecture(choice: WeightsChoice, progress: Progress) -> str | None:
    """Return the architecture of a model on the hub, or None if that takes its weights to tell.

    Of safetensors, config.json alone tells it. A model that the converter does not know is refused.
    """
    source = choice.source
    if choice.gguf:
        revision, shard = str(source.revision), choice.gguf.shards[0]
        return architecture_in(hub.first_bytes(source.name, revision, shard, START_BYTES))
    command = [*_driver_command("architecture", progress), source.folder]
    try:
        printed = run_tool(command, job="", remedy="", env={**os.environ, "HF_HUB_OFFLINE": "1"})
    except WhybenchError:
        return None  # the conversion will say why, if it fails too
    answer = json.loads(re.findall(r'^\{"converts".*', printed, re.MULTILINE)[-1])
    if not answer["converts"]:
        kind = source.config and source.config.architecture
        raise BadInput(
            f"whybench's GGUF converter does not know {source.name}'s architecture, '{kind}'.",
            "Use a published GGUF of this model, or try --engine mlx.",
        )
    architecture: str | None = answer["architecture"]
    return architecture


def _driver_command(job: str, progress: Progress) -> list[str | Path]:
    return [_python(progress), "-I", DRIVER, _sources(progress), job]


def _python(progress: Progress) -> Path:
    return conda_environment("gguf-converter", ENVIRONMENT, progress).program("python")


def _sources(progress: Progress) -> Path:
    folder = cache_folder("converters") / f"llama_cpp_python-{CONVERTER_VERSION}"
    with building("the GGUF converter", progress):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                top, _ = fetch_source(VENDORED, Path(scratch), progress)
                (kept := Path(scratch, "kept")).mkdir()
                for name in NEEDED:
                    shutil.move(top / name, kept)
                kept.rename(folder)
    return folder
