"""Built models in the cache: each is made once, whole or not at all, and named by its inputs."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from whybench.installs.cache import building, cache_folder, file_sha256
from whybench.models.choice import WeightsChoice
from whybench.models.converter import CONVERTER_VERSION
from whybench.progress import Progress
from whybench.records import digest

# Raise this when a change to our own steps would change what they build.
RECIPE = 1


def is_built(choice: WeightsChoice, progress: Progress) -> bool:
    """Hashes the source only if something was built from weights of just this size."""
    if choice.missing_files or not any(cache_folder("models").glob(f"{_family(choice)}-*")):
        return False
    return any(cache_folder("models").glob(f"{_name(choice, progress)}*"))


def built(
    choice: WeightsChoice, code: tuple[str, ...], build: Callable[[Path], Path], progress: Progress
) -> Path:
    """The folder of a build. If it is new, `build` is given a scratch folder and returns it."""
    name = _name(choice, progress)
    if code:
        name += f"-{digest(file_hashes(choice.source.folder, code, progress))[:8]}"
    folder = cache_folder("models") / name
    with building(name, progress):
        if not folder.exists():
            scratch = cache_folder("models") / f"unfinished-{name}"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                build(scratch).rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return folder


def file_hashes(folder: Path, names: Iterable[str], progress: Progress) -> dict[str, str]:
    return {name: file_sha256(folder / name, progress) for name in names}


def _family(choice: WeightsChoice) -> str:
    source_bytes = sum(path.stat().st_size for path in choice.weight_paths)
    return f"{choice.format}-{choice.quant}-{source_bytes}"


def _name(choice: WeightsChoice, progress: Progress) -> str:
    """No engine's version is part of it: engines are compared on the very same weights."""
    if choice.gguf:
        inputs: object = [file_sha256(path, progress) for path in choice.weight_paths]
    else:
        inputs = file_hashes(choice.source.folder, choice.files, progress)
    converter = CONVERTER_VERSION if choice.converts else None
    if choice.portable:
        converter = f"{converter} portable"
    return f"{_family(choice)}-{digest([inputs, converter, RECIPE])[:16]}"
