"""The GPUs that an engine may use: NVIDIA's through NVML, AMD's through sysfs, and their totals."""

import contextlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from types import ModuleType
from typing import Any

from whybench.errors import WhybenchError
from whybench.host.linux.proc import text_of
from whybench.host.readings import (
    Meter,
    Missing,
    Pids,
    Reading,
    Readings,
    Source,
    Unavailable,
    is_counter,
)

ADDED = ("gpu_memory_bytes", "gpu_process_memory_bytes", "gpu_power_w")
Handle = Any
# Bits of nvmlClocksEventReasons.
REASONS = {"gpu_thermal_throttle": 0x60, "gpu_hardware_slowdown": 0x88, "gpu_power_cap": 0x4}
GIVES = (
    *("gpu_memory_bytes", "gpu_temperature_c", "gpu_busy_share", "gpu_clock_mhz", "gpu_power_w"),
    *("gpu_energy_j", "gpu_thermal_throttle_s", "gpu_power_cap_s", *REASONS),
)
# Without persistence mode, a driver takes seconds to wake each GPU.
WAKE_LIMIT_S = 60.0
UNLISTED = Missing("NVML does not list the engine")
# For each reading, its file under a card's folder, and what that is divided by.
FILES = {
    "gpu_memory_bytes": ("mem_info_vram_used", 1),
    "gpu_busy_share": ("gpu_busy_percent", 100),
    "gpu_temperature_c": ("hwmon/*/temp1_input", 1e3),
    "gpu_power_w": ("hwmon/*/power1_[ai]*[et]", 1e6),  # _average or _input
    "gpu_clock_mhz": ("hwmon/*/freq1_input", 1e6),
}
CLIENT = re.compile(r"drm-client-id:\s*(\d+)")
HELD = re.compile(r"drm-memory-(?:vram|gtt):\s*(\d+) KiB")  # an APU keeps a model in GTT


class Totals:
    """Memory, power and counters are added up. Of any other level, the highest counts."""

    def __init__(self) -> None:
        self._last: dict[str, float] = {}
        self._counted: dict[str, float] = defaultdict(float)

    def combine(self, cards: dict[str, Readings]) -> Readings:
        """Return the totals, and each card's own readings under its id."""
        own = {f"{name}@{id}": each for id in cards for name, each in cards[id].items()}
        names = next(iter(cards.values()))
        totals = {name: self._total(name, [f"{name}@{id}" for id in cards], own) for name in names}
        self._last = {key: each for key, each in own.items() if not isinstance(each, Missing)}
        return {**totals, **self._last}

    def _total(self, name: str, keys: list[str], own: Readings) -> Reading:
        values = {key: each for key in keys if not isinstance(each := own[key], Missing)}
        needs_all = name in ADDED or is_counter(name)
        if not values or (needs_all and len(values) < len(keys)):
            return next(own[key] for key in keys if key not in values)
        if not is_counter(name):
            return sum(values.values()) if name in ADDED else max(values.values())
        # By steps, or a card that the engine takes up would bring its whole past.
        steps = [value - self._last.get(key, value) for key, value in values.items()]
        if min(steps) < 0:
            return Missing("the driver restarted its counter")
        self._counted[name] += sum(steps)
        return self._counted[name]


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

    def process_memory(self, pids: Pids) -> int:
        """Return these processes' GPU memory, or 0 if NVML does not list them."""
        try:
            processes = self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
        except self._nvml.NVMLError:
            return 0
        return sum(process.usedGpuMemory or 0 for process in processes if process.pid in pids)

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

    def __init__(self, nvml: ModuleType, handles: list[Handle]) -> None:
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
            own = {card: held for card in self.cards if (held := card.process_memory(pids))}
            # In a container, NVML lists the host's process ids, or ours with no bytes.
            cards = {
                card.uuid: card.read() | {"gpu_process_memory_bytes": own.get(card, UNLISTED)}
                for card in own or self.cards
            }
            return totals.combine(cards)

        return Source("NVML", (*GIVES, "gpu_process_memory_bytes"), probe, may_hang=True)


def find_gpus() -> Gpus | None:
    """Find the NVIDIA GPUs. None without a working driver or a visible GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return None
    import pynvml  # here, so that Macs and commands that run no model never load it

    found: Future[Gpus | None] = Future()

    def search() -> None:
        try:
            pynvml.nvmlInit()
            handles = _visible_handles(pynvml)
            found.set_result(Gpus(pynvml, handles) if handles else None)
        except pynvml.NVMLError:
            found.set_result(None)
        except Exception as error:
            found.set_exception(error)

    threading.Thread(target=search, name="NVML start", daemon=True).start()
    try:
        return found.result(WAKE_LIMIT_S)
    except TimeoutError:
        raise WhybenchError(
            f"The NVIDIA driver did not answer within {WAKE_LIMIT_S:g} s.",
            "Check it with nvidia-smi, or set CUDA_VISIBLE_DEVICES to nothing to run on the CPU.",
        ) from None


def _visible_handles(nvml: ModuleType) -> list[Handle]:
    handles = []
    for index in range(nvml.nvmlDeviceGetCount()):
        with contextlib.suppress(nvml.NVMLError):  # a scheduler may bar us from some
            handles.append(nvml.nvmlDeviceGetHandleByIndex(index))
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


class _Card:
    def __init__(self, folder: Path) -> None:
        self.id = text_of(folder / "unique_id") or folder.parent.name
        self._files = {name: min(folder.glob(FILES[name][0]), default=None) for name in FILES}
        self._meter = Meter()

    def read(self) -> Readings:
        readings: Readings = {}
        for name, file in self._files.items():
            if file is None:
                readings[name] = Missing("amdgpu has no such file for this card", lasting=True)
            elif (text := text_of(file)).isdecimal():
                readings[name] = int(text) / unit if (unit := FILES[name][1]) > 1 else int(text)
            else:
                readings[name] = Missing("amdgpu did not answer, as when a card is suspended")
        return readings | {"gpu_energy_j": self._meter.add(readings["gpu_power_w"])}


def amd_gpus(root: Path) -> Source:
    found = sorted(root.glob("sys/class/drm/card*/device/mem_info_vram_used"))
    if not (cards := [_Card(file.parent) for file in found]):
        raise Unavailable("no NVIDIA or AMD GPU was found")
    totals = Totals()

    def probe(pids: Pids) -> Readings:
        readings = totals.combine({card.id: card.read() for card in cards})
        return readings | {"gpu_process_memory_bytes": _process_memory(root, pids)}

    gives = (*FILES, "gpu_energy_j", "gpu_process_memory_bytes")
    return Source("amdgpu", gives, probe, may_hang=True, resolution_s=2)


def _process_memory(root: Path, pids: Pids) -> Reading:
    """Return the engine's GPU memory: 0 on the CPU, beside a GPU that only draws the desktop."""
    files = [text_of(file) for pid in pids for file in root.glob(f"proc/{pid}/fdinfo/*")]
    if not files:
        return Missing("the engine's open files are unknown")
    # Several open files may share one client.
    clients = {found[1]: text for text in files if (found := CLIENT.search(text))}
    return sum(int(size) for text in clients.values() for size in HELD.findall(text)) * 1024
