"""Says how much is about to be downloaded and built, and checks that it fits."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from more_itertools import map_reduce

from whybench.errors import BadInput
from whybench.files.saving import nearest_existing
from whybench.models import hub
from whybench.models.build import CONVERTER_WRITES
from whybench.models.choose import WeightsChoice
from whybench.models.obtain import is_built
from whybench.models.quants import FLOAT_BITS, nominal_bits
from whybench.progress import Progress
from whybench.system.installs.cache import cache_folder
from whybench.units import format_bytes

ASK_ABOVE_BYTES = 20 * 10**9
# Scales, and the layers that a recipe keeps finer: Q4_K_M is near 4.9 bits per weight.
OVERHEAD_BITS = 1


@dataclass(frozen=True)
class Need:
    what: str
    folder: Path
    kept_bytes: int | None
    scratch_bytes: int = 0  # freed before the next build starts


def confirm_space(choices: Sequence[WeightsChoice], progress: Progress) -> None:
    needs = _needs(choices, progress)
    for need in needs:
        size = "size unknown" if need.kept_bytes is None else format_bytes(need.kept_bytes)
        if need.scratch_bytes:
            size += f", plus {format_bytes(need.scratch_bytes)} of temporary files"
        progress.note(f"{need.what}: {size}.")
    _check_disks(needs)
    peak = _peak_bytes(needs)
    if any(need.kept_bytes is None for need in needs):
        amount = "an unknown amount of disk space"
        amount += f" (at least {format_bytes(peak)})" if peak else ""
    elif peak > ASK_ABOVE_BYTES:
        amount = f"{format_bytes(peak)} of disk space"
    else:
        return
    if not progress.confirm(f"This needs {amount}. Go on?"):
        raise BadInput(
            f"This needs {amount}, and whybench asks before it uses that much.",
            "Add --yes to agree.",
        )


def _needs(choices: Sequence[WeightsChoice], progress: Progress) -> list[Need]:
    """List the space needed. Arms share files and builds, and each is counted once."""
    needs = []
    counted: set[Path] = set()
    builds: dict[tuple[Path, str, str], WeightsChoice] = {}
    for choice in choices:
        source = choice.source
        if names := [n for n in choice.missing_files if source.folder / n not in counted]:
            counted.update(source.folder / name for name in names)
            what = f"To download: {choice.gguf.file_name if choice.gguf else source.name}"
            needs.append(Need(what, hub.hub_cache(), source.size_of(names)))
        if choice.builds:
            builds[choice.weight_paths[0], choice.format, choice.quant] = choice
    return needs + [_build_need(each) for each in builds.values() if not is_built(each, progress)]


def loaded_bytes(choice: WeightsChoice) -> int | None:
    """Return the size of the weights as they would be loaded. Nothing is downloaded or built."""
    if choice.builds:
        return _build_need(choice).kept_bytes
    return choice.source.size_of(choice.weight_files)


def _build_need(choice: WeightsChoice) -> Need:
    what = f"To build (estimated): {choice.source.name} as {choice.format.upper()} {choice.quant}"
    source_bytes = choice.source.size_of(choice.weight_files)
    if source_bytes is None:
        return Need(what, cache_folder("models"), None)
    source_bits = _source_bits(choice)
    weights = source_bytes * 8 // source_bits
    bits = FLOAT_BITS.get(choice.quant.upper()) or nominal_bits(choice.quant) + OVERHEAD_BITS
    if choice.format == "gguf":
        has_two_steps = choice.gguf is None and choice.quant not in CONVERTER_WRITES
    else:
        has_two_steps = choice.requantizes
    scratch_bytes = weights * max(source_bits, 16) // 8 if has_two_steps else 0
    return Need(what, cache_folder("models"), weights * bits // 8, scratch_bytes)


def _source_bits(choice: WeightsChoice) -> int:
    """Estimate the source's bits per weight. Erring low overestimates the build."""
    config = choice.source.config
    if choice.gguf or config is None:
        return nominal_bits((choice.gguf and choice.gguf.label) or "") or 4
    if config.mlx_quantization:
        return config.mlx_quantization.default.bits
    if config.other_quantization:
        return nominal_bits(config.other_quantization) or 4
    return nominal_bits(config.dtype or "f16")


def _peak_bytes(needs: Sequence[Need]) -> int:
    scratch = max((need.scratch_bytes for need in needs), default=0)
    return scratch + sum(need.kept_bytes for need in needs if need.kept_bytes is not None)


def _check_disks(needs: Sequence[Need]) -> None:
    by_disk = map_reduce(needs, lambda need: nearest_existing(need.folder).stat().st_dev)
    for sharing in by_disk.values():
        free = shutil.disk_usage(nearest_existing(sharing[0].folder)).free
        if (peak := _peak_bytes(sharing)) > free:
            folders = " and ".join(sorted({str(need.folder) for need in sharing}))
            raise BadInput(
                f"This needs {format_bytes(peak)} in {folders}; {format_bytes(free)} is free.",
                "Free some space, choose a smaller quant, or move the caches: HF_HOME for "
                "downloads, WHYBENCH_CACHE for builds.",
            )
