"""The host as a factor: what it is, and nothing about whose it is."""

import contextlib
import math
import os
import platform
import sys
from pathlib import Path

from whybench.errors import BadInput
from whybench.host.linux.cgroup import cpu_quotas
from whybench.host.linux.proc import PAGE_BYTES, text_of, total_bytes
from whybench.host.macos.libsystem import LibSystem
from whybench.host.nvidia import Gpus, find_gpus
from whybench.host.readings import Unavailable
from whybench.host.waiting import ask_or
from whybench.records.round import Host

PLATFORMS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "arm64"): "osx-arm64",
    ("Darwin", "x86_64"): "osx-64",
}
# How the flags that bear on inference start, by their line in /proc/cpuinfo. The two are kept apart
# because `sme` is a matrix extension on ARM and memory encryption on x86.
VECTOR_FLAGS = {
    "flags": ("ssse3", "sse4_2", "avx", "fma", "f16c", "amx"),
    "Features": ("asimd", "i8mm", "bf16", "sve", "sme"),
}
UNKNOWN_CPU = "unknown CPU"
MAX_TIERS = 8
# Cores of one kind differ a little: a DGX Spark's read 718 to 731, and 997 to 1024.
SAME_KIND_OF_CORE = 0.85
MAC_VECTOR_FLAGS = {
    "asimd": "neon",
    "asimdhp": "arm.FEAT_FP16",
    "asimddp": "arm.FEAT_DotProd",
    "asimdfhm": "arm.FEAT_FHM",
    "i8mm": "arm.FEAT_I8MM",
    "bf16": "arm.FEAT_BF16",
    "sme": "arm.FEAT_SME",
    "sme2": "arm.FEAT_SME2",
    "ssse3": "supplementalsse3",
    "sse4_2": "sse4_2",
    "avx": "avx1_0",
    "avx2": "avx2_0",
    "fma": "fma",
    "f16c": "f16c",
    "avx512f": "avx512f",
}


def describe_host() -> Host:
    system, machine = platform.system(), platform.machine()
    if not (name := PLATFORMS.get((system, machine))):
        raise BadInput(
            f"whybench does not run on {system} ({machine}).",
            "Use macOS, or Linux on x86-64 or ARM64. On Windows, run it inside WSL 2.",
        )
    if sys.platform == "darwin":
        return describe_mac(name, LibSystem())
    return describe_linux(name, os.sched_getaffinity(0), Path("/"))


def describe_linux(platform_name: str, allowed_cpus: set[int], root: Path) -> Host:
    """Describe the host, with what is left where a probe fails."""
    cpuinfo: dict[str, str] = ask_or({}, lambda: _first_processor(root))
    features = [
        flag
        for line, wanted in VECTOR_FLAGS.items()
        for flag in cpuinfo.get(line, "").split()
        if flag.startswith(wanted)
    ]
    gpus, gpu_fault = _gpus(root)
    return Host(
        platform=platform_name,
        accelerator="cuda" if gpus else "cpu",
        os=ask_or("Linux", _linux_release),
        cpu=_cpu_name(cpuinfo),
        cores=ask_or(len(allowed_cpus), lambda: usable_cores(allowed_cpus, root)),
        cpu_features=tuple(sorted(features)),
        memory_bytes=ask_or(os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES, total_bytes),
        gpus=gpus.names if gpus else (),
        gpu_driver=gpus.driver if gpus else None,
        gpu_fault=gpu_fault,
    )


def _gpus(root: Path) -> tuple[Gpus | None, str | None]:
    try:
        gpus = find_gpus(root)
    except Unavailable as fault:
        return None, str(fault)
    return gpus, gpus.fault if gpus else None


def describe_mac(platform_name: str, system: LibSystem) -> Host:
    text, number = system.sysctl_text, system.sysctl_number
    if number("sysctl.proc_translated"):
        raise BadInput(
            "This Python is an Intel build running under Rosetta, so it would pick Intel engines.",
            "Install an arm64 Python (from python.org, or Homebrew's in /opt/homebrew), "
            "delete .venv, and run again from a terminal that is not set to open with Rosetta.",
        )
    chip = text("machdep.cpu.brand_string") or UNKNOWN_CPU
    apple_silicon = platform_name == "osx-arm64"
    # Some chips have two fast tiers, so leave out the slow one by name.
    tiers = [f"hw.perflevel{tier}" for tier in range(min(number("hw.nperflevels"), MAX_TIERS))]
    fast = [tier for tier in tiers if text(f"{tier}.name") != "Efficiency"]
    cores = sum(number(f"{tier}.physicalcpu") for tier in fast) or number("hw.physicalcpu")
    features = [flag for flag, key in MAC_VECTOR_FLAGS.items() if number(f"hw.optional.{key}")]
    return Host(
        platform=platform_name,
        accelerator="metal" if apple_silicon else "cpu",
        os=f"macOS {text('kern.osproductversion')} ({text('kern.osversion')})",
        cpu=chip,
        cores=cores or os.cpu_count() or 1,
        cpu_features=tuple(sorted(features)),
        memory_bytes=number("hw.memsize"),
        gpus=(chip,) if apple_silicon else (),
    )


def _first_processor(root: Path) -> dict[str, str]:
    block = (root / "proc/cpuinfo").read_text(errors="replace").partition("\n\n")[0]
    pairs = (line.partition(":") for line in block.splitlines())
    return {key.strip(): value.strip() for key, _, value in pairs}


def _cpu_name(cpuinfo: dict[str, str]) -> str:
    if "model name" in cpuinfo:
        return " ".join(cpuinfo["model name"].split())
    if "CPU part" not in cpuinfo:
        return UNKNOWN_CPU
    # ARM kernels give only the numbers.
    return f"ARM implementer {cpuinfo.get('CPU implementer')}, part {cpuinfo.get('CPU part')}"


def _linux_release() -> str:
    kernel = f"Linux {platform.release()}"
    with contextlib.suppress(OSError):
        return f"{platform.freedesktop_os_release()['PRETTY_NAME']}, {kernel}"
    return kernel


def usable_cores(allowed_cpus: set[int], root: Path) -> int:
    """Count the physical cores that we may use: performance ones if any, within our quota."""
    performance = _cpu_list(text_of(root / "sys/devices/cpu_core/cpus"))  # hybrid Intel chips only
    performance = performance or _big_cores(allowed_cpus, root)
    cores = {
        text_of(root / f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") or str(cpu)
        for cpu in allowed_cpus & performance or allowed_cpus
    }
    # Rounded down: threads that outrun the quota are all paused together.
    return max(1, math.floor(min([len(cores), *(quota for quota, _ in cpu_quotas(root))])))


def _big_cores(cpus: set[int], root: Path) -> set[int]:
    """Return the faster cores of an ARM chip that has several kinds, or else none."""
    files = {cpu: root / f"sys/devices/system/cpu/cpu{cpu}/cpu_capacity" for cpu in cpus}
    capacity = {cpu: int(text) for cpu in cpus if (text := text_of(files[cpu])).isdecimal()}
    low, high = min(capacity.values(), default=0), max(capacity.values(), default=0)
    if low >= SAME_KIND_OF_CORE * high:
        return set()
    return {cpu for cpu in capacity if capacity[cpu] > (low + high) / 2}


def _cpu_list(text: str) -> set[int]:
    """Return the kernel's "0-3,8"."""
    spans = [span.split("-") for span in text.split(",") if span]
    return {cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)}
