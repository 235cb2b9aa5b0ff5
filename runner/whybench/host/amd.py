"""AMD's GPUs, through sysfs."""

import re
from pathlib import Path

from whybench.host.gpu_totals import Totals
from whybench.host.linux.proc import text_of
from whybench.host.readings import (
    Meter,
    Missing,
    Pids,
    Reading,
    Readings,
    Source,
    Unavailable,
)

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
