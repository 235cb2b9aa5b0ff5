"""What a host has and an engine's build leaves unused."""

from whybench.records.round import Arm, Host
from whybench.units import listed

# The instructions that llama.cpp has kernels for: the host's name for each, and llama.cpp's.
INSTRUCTIONS = {
    "avx": "avx",
    "avx2": "avx2",
    "fma": "fma",
    "f16c": "f16c",
    "avx_vnni": "avx_vnni",
    "avx512f": "avx512",
    "avx512_vnni": "avx512_vnni",
    "amx_int8": "amx_int8",
    "asimd": "neon",
    "asimddp": "dotprod",
    "i8mm": "matmul_int8",
    "sve": "sve",
}
NATIVE = "--engine llama.cpp@source"
FIRST_WITH_CURRENT_SDK = 9596  # conda-forge built earlier ones for Metal with the SDK of macOS 11


def unused_hardware(arm: Arm, host: Host) -> list[str]:
    """Warn of unused hardware with the remedy. What an engine does not report raises no warning."""
    warnings = (_gpu(arm, host), _old_metal(arm), _instructions(arm, host))
    return [warning for warning in warnings if warning]


def _gpu(arm: Arm, host: Host) -> str | None:
    on_cpu = arm.effective.get("device", arm.engine.variant) == "cpu"
    if not (host.gpus and on_cpu) or arm.requested.settings.gpu_layers == 0:
        return None
    remedy = "Check the GPU's driver"
    if arm.engine.engine == "llama.cpp" and arm.engine.origin != "source":
        remedy = f"For a build that is compiled for it, use {NATIVE}"
    return (
        f"{arm.engine.label} runs on the CPU and leaves the {host.gpus[0]} unused. "
        f"{remedy}. To use the CPU, set gpu_layers=0."
    )


def _old_metal(arm: Arm) -> str | None:
    build = arm.engine
    if (build.origin, build.variant) != ("conda-forge", "metal") or not build.version:
        return None
    if int(build.version) >= FIRST_WITH_CURRENT_SDK or arm.effective.get("gpu_layers") == 0:
        return None
    return (
        f"{build.label} was built for an old version of Metal. It may fail on BF16 tensors, start "
        "slowly after a pause, and read prompts slowly on an M5. conda-forge's builds from "
        f"{FIRST_WITH_CURRENT_SDK} on do not; `whybench engine list` names the newest."
    )


def _instructions(arm: Arm, host: Host) -> str | None:
    used = arm.effective.get("cpu_features")
    layers = arm.effective.get("layers")
    all_on_gpu = bool(layers) and arm.effective.get("gpu_layers") == layers
    if not isinstance(used, str) or (all_on_gpu and not arm.effective.get("tensors_on_cpu")):
        return None
    unused = [
        name.upper()
        for flag, name in INSTRUCTIONS.items()
        if flag in host.cpu_features and name not in used.split()
    ]
    if not unused:
        return None
    remedy = f"For a build that is compiled for this CPU, use {NATIVE}."
    if arm.engine.origin in ("source", "pypi"):
        remedy = "It was compiled on this host, so a newer C++ compiler may be needed for them."
    return (
        f"{arm.engine.label} does not use this CPU's {listed(unused)} instructions, so its speeds "
        f"may be well below what the host can do. {remedy}"
    )
