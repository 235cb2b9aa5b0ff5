"""Picks the files that give the quant that was asked for, and says whether to build from them."""

from dataclasses import dataclass, replace
from pathlib import Path

from whybench.errors import BadInput
from whybench.models import quants
from whybench.models.config import ModelConfig
from whybench.models.locate import GENERATION_CONFIG, Gguf, ModelSource, check_local_gguf
from whybench.records.round import WeightsFormat


@dataclass(frozen=True)
class WeightsChoice:
    source: ModelSource
    format: WeightsFormat
    quant: str  # choosing it again gives the same files
    files: tuple[str, ...]  # of the source, weights first
    gguf: Gguf | None = None  # what is used or built from; None for safetensors
    builds: bool = False
    requantizes: bool = False
    may_requantize: bool = False  # for a source that turns out to be quantised against its label
    # For models that the converter's own layout would tie to recent builds, or to tensors that a
    # fine-tune lacks: convert in the layout that the most builds can load.
    portable: bool = False

    @property
    def converts(self) -> bool:
        """Say whether llama.cpp's converter makes it from safetensors."""
        return self.builds and self.format == "gguf" and self.gguf is None

    @property
    def weight_files(self) -> tuple[str, ...]:
        if self.gguf:
            return self.gguf.shards
        return tuple(name for name in self.files if name.endswith(".safetensors"))

    @property
    def weight_paths(self) -> list[Path]:
        return [self.source.folder / name for name in self.weight_files]

    @property
    def missing_files(self) -> list[str]:
        return self.source.missing(self.files)


def choose(
    source: ModelSource, format: WeightsFormat, quant: str | None, *, requantize: bool = False
) -> WeightsChoice:
    """Choose the files to use or build from. `quant` wins over the source's own `:QUANT`."""
    if format not in source.formats:
        held, engine = ("GGUF", "llama.cpp") if format == "mlx" else ("MLX", "mlx")
        raise BadInput(
            f"{source.name} holds {held} weights, which this engine cannot load.",
            f"Use --engine {engine}, or give the model's original safetensors.",
        )
    wanted = quant or source.quant
    if format == "gguf":
        choice = _choose_gguf(source, wanted, requantize)
    else:
        assert source.config
        choice = _choose_mlx(source, source.config, wanted, requantize)
    source.require(choice.weight_files)
    if source.path and choice.gguf:
        check_local_gguf(source, choice.gguf)
    config = source.config if choice.converts else None
    portable = config is not None and (config.has_linear_attention or config.declares_mtp)
    return replace(choice, may_requantize=requantize, portable=portable)


def _choose_gguf(source: ModelSource, wanted: str | None, requantize: bool) -> WeightsChoice:
    if published := _published_gguf(source, wanted):
        is_unique = [gguf.label for gguf in source.ggufs].count(published.label) == 1
        name = published.label if published.label and is_unique else published.shards[0]
        return WeightsChoice(source, "gguf", name, _gguf_files(source, published), published)
    safetensors = source.safetensors_files
    is_mxfp4 = source.config is not None and source.config.is_mxfp4
    # With --requantize, MXFP4 is short for MXFP4_MOE, and no quant means Q8_0.
    as_published = {quants.MXFP4_BF16, *(() if requantize else ("MXFP4", ""))}
    if is_mxfp4 and quants.gguf_label(wanted or "") in as_published:
        return WeightsChoice(source, "gguf", quants.MXFP4_BF16, safetensors, builds=True)
    label = quants.gguf_label(wanted or "Q8_0")
    label = quants.GGUF_ALIASES.get(label, label)
    config = source.config if source.config and not source.config.mlx_quantization else None
    labels = _labels(source)
    is_plain = config is not None and not config.other_quantization
    can_build = is_plain or requantize or not quants.FLOAT_BITS.keys().isdisjoint(labels)
    usable = labels or [quants.MXFP4_BF16] * is_mxfp4
    if label not in quants.GGUF_BUILDABLE:
        raise _unknown(source, str(wanted), usable, quants.GGUF_BUILDABLE if can_build else ())
    if not can_build:
        raise _already_quantised(source, usable, label)
    if is_plain or not source.ggufs:
        return WeightsChoice(source, "gguf", label, safetensors, None, True, not is_plain)
    finest = max(labels, key=lambda name: (quants.nominal_bits(name), name == "BF16"), default=None)
    base = _only(source, [gguf for gguf in source.ggufs if gguf.label == finest])
    is_quantised = finest not in quants.FLOAT_BITS
    return WeightsChoice(source, "gguf", label, _gguf_files(source, base), base, True, is_quantised)


def _published_gguf(source: ModelSource, wanted: str | None) -> Gguf | None:
    if wanted is None:
        default = quants.default_label(labels) if (labels := _labels(source)) else None
        found = [gguf for gguf in source.ggufs if gguf.label == default]
        return _only(source, found) if found else None
    label = quants.gguf_label(wanted)
    synonyms = [{short, full} for short, full in quants.GGUF_ALIASES.items()]
    same = next((names for names in synonyms if label in names), set())
    found = (
        [g for g in source.ggufs if label in (g.label, g.shards[0].upper())]
        or [g for g in source.ggufs if label == g.file_name.upper()]
        or [g for g in source.ggufs if g.label in same]
    )
    return _only(source, found) if found else None


def _labels(source: ModelSource) -> list[str]:
    labels = {gguf.label for gguf in source.ggufs if gguf.label}
    return sorted(labels, key=lambda label: (quants.nominal_bits(label), label))


def _only(source: ModelSource, ggufs: list[Gguf]) -> Gguf:
    if len(ggufs) > 1:
        names = [gguf.shards[0] for gguf in ggufs]
        raise BadInput(
            f"{source.name} has several GGUFs that fit: {', '.join(names)}.",
            f"Name one of them, as in {source.path or source.name}:{names[0]}",
        )
    return ggufs[0]


def _gguf_files(source: ModelSource, gguf: Gguf) -> tuple[str, ...]:
    return (*gguf.shards, GENERATION_CONFIG) if GENERATION_CONFIG in source.sizes else gguf.shards


def _choose_mlx(
    source: ModelSource, config: ModelConfig, wanted: str | None, requantize: bool
) -> WeightsChoice:
    files = source.safetensors_files
    label = quants.mlx_label(wanted) if wanted else None
    packed = config.mlx_quantization
    # Publishers name a mix after its default width, so `4bit` selects `mixed-4/8bit` too.
    if packed and label in (None, packed.label, None if requantize else packed.default.label):
        return WeightsChoice(source, "mlx", packed.label, files)
    if config.is_mxfp4 and (label == "mxfp4" or not (label or requantize)):
        return WeightsChoice(source, "mlx", "mxfp4", files)
    label = label or "8bit"
    usable = [packed.label] if packed else ["mxfp4"] * config.is_mxfp4
    held = packed.label if packed else config.other_quantization
    buildable = (*quants.MLX_BITS, *quants.MLX_DTYPES)
    if label not in buildable:
        offered = buildable if requantize or not held else ()
        raise _unknown(source, str(wanted), usable, offered)
    if held and not requantize:
        raise _already_quantised(source, usable, label)
    # mlx-lm loads plain safetensors as they are.
    builds = held is not None or label != config.dtype
    return WeightsChoice(source, "mlx", label, files, None, builds, held is not None)


def _unknown(
    source: ModelSource, wanted: str, held: list[str], buildable: tuple[str, ...]
) -> BadInput:
    cause = f"{source.name} has no quant '{wanted}'"
    if buildable and quants.gguf_label(wanted) in quants.NEEDS_IMATRIX:
        cause += ", and building it would need an importance matrix"
    unlabelled = [gguf.shards[0] for gguf in source.ggufs if gguf.label is None]
    remedies = [f"It has: {', '.join(held + unlabelled)}."] if held or unlabelled else []
    if buildable:
        remedies.append(f"These can be built for this engine: {', '.join(buildable)}.")
    return BadInput(f"{cause}.", " ".join(remedies) or "Leave out the quant.")


def _already_quantised(source: ModelSource, usable: list[str], label: str) -> BadInput:
    """Refuse to requantise. `usable` are the source's quants that this engine runs as they are."""
    held = ", ".join(usable) or (source.config and source.config.other_quantization)
    instead = f"Use --quant {usable[-1]}, or the" if usable else "Use the"
    return BadInput(
        f"{source.name} has no {label}, only weights that are already quantised: {held}.",
        f"{instead} model's unquantised weights. --requantize builds {label} anyway, with the "
        "losses of both quants.",
    )
