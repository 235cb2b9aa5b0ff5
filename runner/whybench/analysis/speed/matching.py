"""The matched-quant rule: when the speeds of two engines may be compared."""

from typing import NamedTuple

from whybench.analysis.core.differences import (
    is_same_host,
)
from whybench.analysis.core.models import have_same_source
from whybench.records.round import Arm, Host, Weights
from whybench.units import listed

MODELS_OWN = "model"  # MLX's unquantised KV cache, in the type that the model computes in
TOLERANCE = 0.05
# MLX adds a 16-bit scale and bias to every 64 weights, whatever the model.
MLX_BITS = {f"{bits}bit": bits + 0.5 for bits in (2, 3, 4, 5, 6, 8)} | {"bf16": 16}
# As llama.cpp's quantize README gives them, for Llama 3.1 8B. A small model's are far higher.
USUAL_GGUF_BITS = {
    "Q2_K": 3.16,
    "Q3_K_S": 3.64,
    "Q3_K_M": 4.0,
    "Q3_K_L": 4.3,
    "IQ4_XS": 4.46,
    "Q4_K_S": 4.67,
    "Q4_K_M": 4.89,
    "Q5_K_S": 5.57,
    "Q5_K_M": 5.7,
    "Q6_K": 6.56,
    "Q8_0": 8.5,
    "F16": 16,
}
ALWAYS_MATCHED = ("Q8_0", "8bit")  # 8.5 bits in any model


class Objection(NamedTuple):
    factor: str
    reason: str
    remedy: str


def mismatch(a: Arm, b: Arm) -> str | None:
    """Say why the two arms' speeds say nothing of their engines and what would match, in sentences.

    None if they may be compared. Arms of different rounds must have their hosts filled in.
    """
    found = objections(a, b)
    return sentences(found) if found else None


def sentences(found: list[Objection]) -> str:
    reasons = "; ".join(each.reason for each in found)
    remedies = dict.fromkeys(each.remedy for each in found)
    return " ".join([f"{reasons[0].upper()}{reasons[1:]}.", *remedies])


def objections(a: Arm, b: Arm) -> list[Objection]:
    """Return what keeps two arms from being matched. What is unknown is not matched."""
    if a.weights is None or b.weights is None or not (a.engine.pinned and b.engine.pinned):
        unknown = [arm for arm in (a, b) if arm.weights is None or not arm.engine.pinned]
        labels = listed(list(dict.fromkeys(arm.engine.label for arm in unknown)))
        reason = f"it is unknown which weights and quant {labels} has loaded"
        return [Objection("weights", reason, "Let whybench load the model, with --engine.")]
    checks = (
        _of_weights(a.weights, b.weights),
        _of_kv_cache(a, b),
        _of_speculation(a, b),
        _of_hosts(a.host, b.host),
    )
    return [objection for objection in checks if objection]


def speculation_of(arm: Arm) -> str | None:
    """Name the arm's speculation as the engine reports it, as `engine_args` can turn it on."""
    if arm.draft:
        return f"the draft model {arm.draft.name} {arm.draft.quant}"
    kinds = (arm.sent.speculative, arm.effective.get("speculative.types"))
    return next((str(kind) for kind in kinds if kind and kind != "none"), None)


def _of_weights(a: Weights, b: Weights) -> Objection | None:
    if not have_same_source(a, b):
        names = f"two sets of weights called {a.name}"
        names = names if a.name == b.name else f"{a.name} and {b.name}"
        reason = f"nothing shows that {names} are the same model"
        if not bits_match(a.bits_per_weight, b.bits_per_weight):
            reason += f", and {_precisions(a, b)}"
        return Objection("model", reason, "Build both from one source, with --quant.")
    if bits_match(a.bits_per_weight, b.bits_per_weight):
        return None
    ours, theirs = matching_quants(a, b)
    quants = f"{ours} on both" if ours == theirs else f"{ours} against {theirs}"
    return Objection("quant", _precisions(a, b), f"{quants} would match.")


def _precisions(a: Weights, b: Weights) -> str:
    return (
        f"the quants differ by more than 5% ({a.quant} has {a.bits_per_weight:.2f} bits per "
        f"weight, {b.quant} has {b.bits_per_weight:.2f})"
    )


def _of_kv_cache(a: Arm, b: Arm) -> Objection | None:
    ours, theirs = _kv_cache_types(a), _kv_cache_types(b)
    if set(ours) & set(theirs):
        return None
    first, second = (" or ".join(kinds) or "unknown" for kinds in (ours, theirs))
    reason = f"the KV caches are {first} and {second}"
    return Objection("kv_cache_type", reason, "Give both the same kv_cache_type.")


def _kv_cache_types(arm: Arm) -> tuple[str, ...]:
    """Return the types that the KV cache may have. f16 and bf16 take the same bytes and time."""
    kind = arm.effective.get("kv_cache_type") or arm.sent.kv_cache_type
    if kind == MODELS_OWN:
        return ("f32",) if arm.weights and arm.weights.quant == "f32" else ("f16", "bf16")
    return (str(kind),) if kind else ()


def _of_speculation(a: Arm, b: Arm) -> Objection | None:
    ours, theirs = speculation_of(a), speculation_of(b)
    if _of_weights(a.draft, b.draft) is None if a.draft and b.draft else ours == theirs:
        return None
    reason = f"speculative decoding differs ({ours or 'none'} against {theirs or 'none'})"
    return Objection("speculative", reason, "Use --set speculative=none.")


def _of_hosts(a: Host | None, b: Host | None) -> Objection | None:
    objection = Objection("host", "they ran on different hosts", "Run both on the same host.")
    return None if is_same_host(a, b) else objection


def bits_match(a: float, b: float) -> bool:
    return max(a, b) <= (1 + TOLERANCE) * min(a, b)


def matching_quants(a: Weights, b: Weights) -> tuple[str, str]:
    """Return a quant for each that would match, changing only one of them if that can be done."""
    if a.format == b.format:
        return a.quant, a.quant
    return _across(a, b) if a.format == "gguf" else _across(b, a)[::-1]


def _across(gguf: Weights, mlx: Weights) -> tuple[str, str]:
    if quant := _nearest(MLX_BITS, gguf.bits_per_weight):
        return gguf.quant, quant
    is_usual = bits_match(USUAL_GGUF_BITS.get(gguf.quant, 0), gguf.bits_per_weight)
    if is_usual and (quant := _nearest(USUAL_GGUF_BITS, mlx.bits_per_weight)):
        return quant, mlx.quant
    return ALWAYS_MATCHED


def _nearest(quants: dict[str, float], bits: float) -> str | None:
    nearest = min(quants, key=lambda quant: abs(quants[quant] - bits))
    return nearest if bits_match(quants[nearest], bits) else None
