"""Runs inside the converter's environment, and imports nothing of whybench.

SOURCES architecture FOLDER     prints the GGUF architecture that the config.json there gives
SOURCES portable FOLDER ARG...  converts, in the layout that the most builds can load
"""

import importlib
import json
import runpy
import sys
from pathlib import Path
from typing import Any

SCRIPT = "convert_hf_to_gguf.py"


def model_class(folder: Path) -> Any:
    """Return the converter's class for this model, or None if it has none."""
    base = importlib.import_module("conversion.base")
    config = base.ModelBase.load_hparams(folder, False)
    name = base.get_model_architecture(config, base.ModelType.TEXT)
    try:
        return importlib.import_module("conversion").get_model_class(name)
    except NotImplementedError:
        return None


def print_architecture(folder: Path) -> None:
    kind = model_class(folder)
    names = importlib.import_module("gguf").MODEL_ARCH_NAMES
    name = names.get(getattr(kind, "model_arch", None))  # a few classes decide as they convert
    print(json.dumps({"converts": kind is not None, "architecture": name}))


def convert_portably(script: Path, folder: Path, arguments: list[str]) -> None:
    if kind := model_class(folder):
        # No flag turns these merges off. Only recent builds load merged tensors, and all load
        # separate ones.
        kind._SHARED_INPUT_MERGES = ()
        if not kind.supports_mtp_export:
            arguments = [argument for argument in arguments if argument != "--no-mtp"]
    sys.argv = [str(script), str(folder), *arguments]
    runpy.run_path(str(script), run_name="__main__")


def main(sources: str, job: str, folder: str, *arguments: str) -> None:
    sys.path[:0] = [sources, f"{sources}/gguf-py"]
    if job == "architecture":
        print_architecture(Path(folder))
    else:
        convert_portably(Path(sources, SCRIPT), Path(folder), list(arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
