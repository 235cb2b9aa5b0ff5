"""The NVIDIA GPUs that an engine may use, through NVML."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from whybench.host.gpu_totals import Totals
from whybench.host.linux.proc import text_of
from whybench.host.readings import (
    Missing,
    Pids,
    Reading,
    Readings,
    Source,
    Unavailable,
    explain,
)
from whybench.host.waiting import ask_once

Handle = Any
# Bits of nvmlClocksEventReasons.
REASONS = {"gpu_thermal_throttle": 0x60, "gpu_hardware_slowdown": 0x88, "gpu_power_cap": 0x4}
GIVES = (
    *("gpu_memory_bytes", "gpu_temperature_c", "gpu_busy_share", "gpu_clock_mhz", "gpu_power_w"),
    *("gpu_energy_j", "gpu_thermal_throttle_s", "gpu_power_cap_s", *REASONS),
)
NVIDIA_VENDOR, DISPLAY_CLASS = "0x10de", "0x03"  # PCI's numbers
HOST_PID_NAMESPACE = "pid:[4026531836]"  # the kernel's PROC_PID_INIT_INO
WSL_GPU = "dev/dxg"
UNLISTED = Missing("NVML does not list the engine")


class NvidiaCard:
    def __init__(self, nvml: ModuleType, handle: Handle) -> None:
        self._nvml = nvml
        self._handle = handle
        self.uuid: str = nvml.nvmlDeviceGetUUID(handle)

    def read(self) -> Readings:
        nvml, card, first = self._nvml, self._handle, self._first
        reasons = first(
            lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(card),
            lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(card),
        )
        return {
            "gpu_memory_bytes": first(
                lambda: nvml.nvmlDeviceGetMemoryInfo(card, version=nvml.nvmlMemory_v2).used,
                lambda: nvml.nvmlDeviceGetMemoryInfo(card).used,
            ),
            "gpu_temperature_c": first(
                lambda: nvml.nvmlDeviceGetTemperatureV(card, nvml.NVML_TEMPERATURE_GPU),
                lambda: nvml.nvmlDeviceGetTemperature(card, nvml.NVML_TEMPERATURE_GPU),
            )
            or Missing("NVML reads 0 °C"),
            "gpu_busy_share": first(lambda: nvml.nvmlDeviceGetUtilizationRates(card).gpu / 100),
            "gpu_clock_mhz": first(lambda: nvml.nvmlDeviceGetClockInfo(card, nvml.NVML_CLOCK_SM)),
            "gpu_power_w": first(lambda: nvml.nvmlDeviceGetPowerUsage(card) / 1e3),
            "gpu_energy_j": first(lambda: nvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1e3),
            "gpu_thermal_throttle_s": first(
                lambda: self._field_s(nvml.NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN),
                lambda: self._violation_s(nvml.NVML_PERF_POLICY_THERMAL),
            ),
            "gpu_power_cap_s": first(
                lambda: self._field_s(nvml.NVML_FI_DEV_PERF_POLICY_POWER),
                lambda: self._violation_s(nvml.NVML_PERF_POLICY_POWER),
            ),
            **{
                name: reasons if isinstance(reasons, Missing) else int(bool(int(reasons) & bits))
                for name, bits in REASONS.items()
            },
        }

    def process_memory(self, pids: Pids) -> Reading:
        """Return these processes' GPU memory, which is 0 if NVML lists none of them."""
        nvml = self._nvml
        try:
            listed = nvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
        except nvml.NVMLError:
            return UNLISTED
        # An engine that runs on Vulkan, or through the multi-process service, is in another list.
        for others in (
            nvml.nvmlDeviceGetGraphicsRunningProcesses,
            nvml.nvmlDeviceGetMPSComputeRunningProcesses,
        ):
            if not any(process.pid in pids for process in listed):
                with contextlib.suppress(nvml.NVMLError):
                    listed = others(self._handle)
        held = [process.usedGpuMemory or 0 for process in listed if process.pid in pids]
        return (sum(held) or UNLISTED) if held else 0

    def free_bytes(self) -> Reading:
        return self._first(lambda: self._nvml.nvmlDeviceGetMemoryInfo(self._handle).free)

    def _field_s(self, field: int) -> float:
        (answer,) = self._nvml.nvmlDeviceGetFieldValues(self._handle, [field])
        if answer.nvmlReturn:  # a field that fails does not raise
            raise self._nvml.NVMLError(answer.nvmlReturn)
        return float(answer.value.ullVal / 1e9)

    def _violation_s(self, policy: int) -> float:
        status = self._nvml.nvmlDeviceGetViolationStatus(self._handle, policy)
        return float(status.violationTime / 1e9)

    def _first(self, *calls: Callable[[], float]) -> Reading:
        """Return the first call's result that works. The later calls are for older drivers."""
        nvml = self._nvml
        never = (nvml.NVML_ERROR_NOT_SUPPORTED, nvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        refusals = []
        for call in calls:
            try:
                return call()
            except nvml.NVMLError as error:
                refusals.append(Missing(f"NVML: {error}", lasting=error.value in never))
        return min(refusals, key=lambda refusal: refusal.lasting)


class Gpus:
    """Those that CUDA_VISIBLE_DEVICES leaves to the engine."""

    def __init__(self, nvml: ModuleType, handles: list[Handle], root: Path) -> None:
        self.fault: str | None = None  # of a card that is not among these
        self._lists_our_pids = _shares_pids_with_driver(root)
        self.cards = [NvidiaCard(nvml, handle) for handle in handles]
        self.names: tuple[str, ...] = tuple(map(nvml.nvmlDeviceGetName, handles))
        self.driver: str = nvml.nvmlSystemGetDriverVersion()

    def free_bytes(self) -> int:
        """Add up the free memory of the cards that tell it."""
        free = (card.free_bytes() for card in self.cards)
        return int(sum(each for each in free if not isinstance(each, Missing)))

    def source(self) -> Source:
        totals = Totals()

        def probe(pids: Pids) -> Readings:
            held = {card: card.process_memory(pids) if pids else UNLISTED for card in self.cards}
            own = {card: size for card, size in held.items() if size and size is not UNLISTED}
            if not self._lists_our_pids:
                held = {card: size or UNLISTED for card, size in held.items()}
            cards = {
                card.uuid: card.read() | {"gpu_process_memory_bytes": size}
                for card, size in (own or held).items()
            }
            return totals.combine(cards)

        return Source("NVML", (*GIVES, "gpu_process_memory_bytes"), probe, may_hang=True)


def find_gpus(root: Path = Path("/")) -> Gpus | None:
    """Find the NVIDIA GPUs. Raise Unavailable if the host has one, and its driver fails."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        return ask_once(lambda: _search(root))
    except Exception as error:
        reason = explain(error).reason.rstrip(".")
        raise Unavailable(f"the NVIDIA driver does not work ({reason})") from None


def _search(root: Path) -> Gpus | None:
    import pynvml as nvml  # here, so that Macs and commands that run no model never load it

    handles, faults = [], []
    try:
        nvml.nvmlInit()
        for index in range(nvml.nvmlDeviceGetCount()):
            try:
                handles.append(nvml.nvmlDeviceGetHandleByIndex(index))
            except nvml.NVMLError as error:
                if error.value != nvml.NVML_ERROR_NO_PERMISSION:  # a scheduler bars us from some
                    faults.append(f"GPU {index}: {error}")
        if visible := _visible_handles(nvml, handles):
            gpus = Gpus(nvml, visible, root)
            gpus.fault = f"the NVIDIA driver has lost a card ({faults[0]})" if faults else None
            return gpus
    except nvml.NVMLError as error:
        if error.value == nvml.NVML_ERROR_LIBRARY_NOT_FOUND:
            return None
        faults.append(str(error))
    if (faults or not handles) and _has_nvidia_card(root):
        raise Unavailable(f"NVML: {faults[0] if faults else 'no GPU is open to this user'}")
    return None


def _has_nvidia_card(root: Path) -> bool:
    return (root / WSL_GPU).exists() or any(
        text_of(device / "vendor") == NVIDIA_VENDOR
        and text_of(device / "class").startswith(DISPLAY_CLASS)
        for device in root.glob("sys/bus/pci/devices/*")
    )


def _shares_pids_with_driver(root: Path) -> bool:
    """Say whether NVML knows processes by our ids. In a container or WSL it may not."""
    with contextlib.suppress(OSError):
        namespace = (root / "proc/self/ns/pid").readlink()
        return str(namespace) == HOST_PID_NAMESPACE and not (root / WSL_GPU).exists()
    return False


def _visible_handles(nvml: ModuleType, handles: list[Handle]) -> list[Handle]:
    if (wanted := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return handles
    visible = []
    for entry in wanted.split(","):
        if (handle := _resolve(nvml, entry.strip(), handles)) is None:
            break  # as CUDA does
        visible.append(handle)
    return visible


def _resolve(nvml: ModuleType, entry: str, handles: list[Handle]) -> Handle | None:
    if entry.isdecimal():
        return handles[int(entry)] if int(entry) < len(handles) else None
    if entry.startswith("GPU-"):
        matches = [each for each in handles if nvml.nvmlDeviceGetUUID(each).startswith(entry)]
        return matches[0] if len(matches) == 1 else None
    if entry.startswith("MIG-"):
        with contextlib.suppress(nvml.NVMLError):
            return nvml.nvmlDeviceGetHandleByUUID(entry)
    return None
