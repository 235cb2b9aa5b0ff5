"""Downloads and builds what was chosen, and identifies the result by its content."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from whybench.errors import BadInput, Interrupted, WhybenchError
from whybench.models.build import GGUF_NAME, Builder, Unquantised
from whybench.models.choose import WeightsChoice
from whybench.models.config import SAMPLING_KEYS, read_config, read_json, sampling_in
from whybench.models.converter import CONVERTER_VERSION
from whybench.models.gguf import gguf_note, read_gguf
from whybench.models.hub import download_files
from whybench.models.locate import GENERATION_CONFIG, safetensors_model_among
from whybench.models.quants import FLOAT_BITS
from whybench.models.safetensors import mlx_note, read_safetensors
from whybench.models.tensors import Contents
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Weights
from whybench.system.installs.cache import (
    UNFINISHED,
    building,
    cache_folder,
    file_sha256,
    mark_in_use,
)

# Factors of their own, with hashes of their own.
NOT_WEIGHTS = (GENERATION_CONFIG, "chat_template.jinja", "chat_template.json")
# Raise this when a change to our own steps would change what they build.
RECIPE = 1


@dataclass(frozen=True)
class LocalModel:
    path: Path  # the first GGUF shard, or an MLX folder
    weights: Weights


def obtain(
    choice: WeightsChoice,
    tools: Callable[[], Path],
    progress: Progress,
    *,
    trust_remote_code: bool = False,
    pinned_sha256: str | None = None,
    unquantised: Unquantised | None = None,
) -> LocalModel:
    """Download and build a model, as far as the cache lacks it.

    `tools` gives the folder of `llama-quantize` or mlx-lm's `python`, if a build needs it.
    `pinned_sha256` is the hash that a conversion had before. Pins of format 1 may be of the
    converter's own layout and do not say so, so both layouts are tried.
    `unquantised` lets several quants of one model share a conversion.
    """

    def make(layout: WeightsChoice) -> LocalModel:
        return _obtain(Builder(layout, tools, progress, trust_remote_code, unquantised))

    if not (choice.portable and pinned_sha256):
        return make(choice)
    layouts = [choice, replace(choice, portable=False)]
    for layout in sorted(layouts, key=lambda layout: not is_built(layout, progress)):
        try:
            if (model := make(layout)).weights.sha256 == pinned_sha256:
                return model
        except WhybenchError as error:
            if layout.portable or isinstance(error, Interrupted):
                raise
    return make(choice)  # for the caller to refuse, with both hashes


def _obtain(builder: Builder) -> LocalModel:
    choice, progress, source = builder.choice, builder.progress, builder.choice.source
    if not builder.trust_remote_code:
        _refuse_own_architecture(choice)
    code = source.code_files if builder.trust_remote_code and not choice.gguf else ()
    if source.revision and (missing := source.missing([*choice.files, *code])):
        download_files(source.name, source.revision, missing, source.size_of(missing), progress)
    folder, names = source.folder, choice.gguf.shards if choice.gguf else choice.files
    source_sha256 = None
    if choice.builds:
        choice = _checked_for_quantisation(choice, _read(folder, names))
        source_sha256 = _sha256(folder, names, progress)
        folder = _build_once(replace(builder, choice=choice), code)
        names = _built_files(folder)
    contents = _read(folder, names)
    quant, note = _quant_and_note(choice, contents)
    generation = source.folder / GENERATION_CONFIG if GENERATION_CONFIG in choice.files else None
    published = sampling_in(read_json(generation), SAMPLING_KEYS) if generation else {}
    weights = Weights(
        name=source.name,
        format=choice.format,
        sha256=_sha256(folder, names, progress),
        revision=source.revision,
        source_sha256=source_sha256,
        quant=quant,
        quant_note=note,
        bits_per_weight=round(contents.bits_per_weight, 4),
        parameters=contents.parameters,
        size_bytes=sum(path.stat().st_size for path in _tensor_files(folder, names)),
        architecture=contents.architecture,
        trained_context=contents.trained_context,
        published_sampling=contents.sampling | published,
        generation_config_sha256=file_sha256(generation, progress) if generation else None,
    )
    return LocalModel(folder / names[0] if choice.format == "gguf" else folder, weights)


def _built_files(folder: Path) -> tuple[str, ...]:
    return safetensors_model_among([path.name for path in folder.iterdir()]) or (GGUF_NAME,)


def built_sha256(folder: Path, progress: Progress) -> str:
    """Return the hash under which a lock file pins the model that was built in this folder."""
    return _sha256(folder, _built_files(folder), progress)


def _refuse_own_architecture(choice: WeightsChoice) -> None:
    config = choice.source.config
    if choice.format == "mlx" and config and config.model_file:
        raise BadInput(
            f"{choice.source.name} can be loaded only by running its own {config.model_file}.",
            "If you have read that code and trust it, add --trust-remote-code.",
        )


def _checked_for_quantisation(choice: WeightsChoice, base: Contents) -> WeightsChoice:
    """Check for quantised tensors, since a GGUF that is labelled F16 may hold such experts."""
    quantised = [kind for kind in base.shares if kind not in (*FLOAT_BITS, "I32", "I64")]
    if choice.gguf is None or not quantised:
        return choice
    if not choice.may_requantize:
        raise BadInput(
            f"{choice.gguf.file_name} is already quantised: {base.describe_mix()}.",
            f"Use it as it is. --requantize builds {choice.quant} anyway, with the losses of both.",
        )
    return replace(choice, requantizes=True)


def _is_gguf(names: Sequence[str]) -> bool:
    return "config.json" not in names


def _tensor_files(folder: Path, names: Sequence[str]) -> list[Path]:
    return [folder / name for name in names if _is_gguf(names) or name.endswith(".safetensors")]


def _read(folder: Path, names: Sequence[str]) -> Contents:
    files = _tensor_files(folder, names)
    if _is_gguf(names):
        return read_gguf(files)
    return read_safetensors(files, read_config(folder / "config.json"))


def _sha256(folder: Path, names: Sequence[str], progress: Progress) -> str:
    """Give for a single GGUF, what `sha256sum` and the hub say. A GGUF's name is no part of it."""
    hashes = file_hashes(folder, [name for name in names if name not in NOT_WEIGHTS], progress)
    if not _is_gguf(names):
        return digest(hashes)
    return hashes[names[0]] if len(names) == 1 else digest(list(hashes.values()))


def _quant_and_note(choice: WeightsChoice, contents: Contents) -> tuple[str, str | None]:
    declared = contents.declared_quant or contents.commonest_kind
    if choice.format == "mlx":
        # For some architectures mlx-lm keeps routers finer than it was asked to.
        quant = declared if declared.startswith("mixed") else choice.quant
        note = mlx_note(quant, contents)
    else:
        published = None if choice.builds else choice.gguf
        quant = (published.label or declared) if published else choice.quant
        note = gguf_note(quant, contents)
    if choice.requantizes:
        note = f"Built from weights that were already quantised. {note or ''}".strip()
    return quant, note


def _build_once(builder: Builder, code: tuple[str, ...]) -> Path:
    """Return a build's folder, after building it if it is new."""
    choice, progress = builder.choice, builder.progress
    name = _name(choice, progress)
    if code:
        name += f"-{digest(file_hashes(choice.source.folder, code, progress))[:8]}"
    folder = mark_in_use(cache_folder("models") / name, f"{choice.source.name} {choice.quant}")
    with building(name, progress):
        if not folder.exists():
            scratch = cache_folder("models") / f"{UNFINISHED}{name}"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            try:
                builder.build(scratch).rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    builder.share(folder)
    return folder


def file_hashes(folder: Path, names: Iterable[str], progress: Progress) -> dict[str, str]:
    return {name: file_sha256(folder / name, progress) for name in names}


def _family(choice: WeightsChoice) -> str:
    source_bytes = sum(path.stat().st_size for path in choice.weight_paths)
    return f"{choice.format}-{choice.quant}-{source_bytes}"


def _name(choice: WeightsChoice, progress: Progress) -> str:
    """Name a build, without any engine's version: engines are compared on the same weights."""
    if choice.gguf:
        inputs: object = [file_sha256(path, progress) for path in choice.weight_paths]
    else:
        inputs = file_hashes(choice.source.folder, choice.files, progress)
    converter = CONVERTER_VERSION if choice.converts else None
    if choice.portable:
        converter = f"{converter} portable"
    return f"{_family(choice)}-{digest([inputs, converter, RECIPE])[:16]}"


def is_built(choice: WeightsChoice, progress: Progress) -> bool:
    """Say whether it is built. The source is hashed only if weights of just this size were."""
    if choice.missing_files or not any(cache_folder("models").glob(f"{_family(choice)}-*")):
        return False
    return any(cache_folder("models").glob(f"{_name(choice, progress)}*"))
