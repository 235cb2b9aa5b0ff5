"""Settings that are fixed at an engine's start, against what the engine says that it is doing."""

from whybench.execute.knobs.proof import Knob, Proof, applied, ignored, unverified
from whybench.records import Arm
from whybench.units import spell

REPORTED = ("context", "threads", "gpu_layers", "kv_cache_type", "flash_attention", "engine_args")
CONTEXT_ROUNDING = 256  # llama.cpp rounds a context up by less than this


def as_reported(arm: Arm, knob: Knob) -> Proof:
    if knob.name == "engine_args":
        return unverified("the engine started with them, but whybench cannot tell what they do")
    reported, layers = arm.effective.get(knob.name), arm.effective.get("layers")
    if reported is None:
        return unverified("the engine does not report it")
    agrees = reported == knob.value
    if knob.name == "context" and isinstance(reported, int):
        agrees = 0 <= reported - knob.value < CONTEXT_ROUNDING
    elif knob.name == "gpu_layers" and isinstance(layers, int):
        agrees = reported == (layers if knob.value == "all" else min(knob.value, layers))
    reason = f"the engine reports {spell(reported)}"
    return (applied if agrees else ignored)(reason, "engine report", reported=reported)
