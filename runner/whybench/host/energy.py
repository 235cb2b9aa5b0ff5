"""Energy: from Intel's and AMD's RAPL counters, or summed from readings of power."""

import time
from pathlib import Path

from whybench.host.files import KeptFile, text_of
from whybench.host.readings import Missing, Pids, Reading, Readings, Source, Unavailable


class Meter:
    """A reading of power is a mean over the moments before it, and stands for the whole gap."""

    def __init__(self) -> None:
        self._joules = 0.0
        self._read_at: float | None = None

    def add(self, watts: Reading) -> Reading:
        if isinstance(watts, Missing):
            return watts
        now = time.monotonic()
        if self._read_at is not None:
            self._joules += watts * (now - self._read_at)
        self._read_at = now
        return self._joules


class _RaplPackage:
    def __init__(self, zone: Path) -> None:
        self._file = KeptFile(zone / "energy_uj")
        self._range = int(text_of(zone / "max_energy_range_uj"))
        self._last = int(self._file.read())
        self._total = 0

    def joules(self) -> float:
        now = int(self._file.read())
        self._total += (now - self._last) % self._range  # it wraps within the hour
        self._last = now
        return self._total / 1e6


def rapl(root: Path) -> Source:
    """Whole packages only: their other zones are parts of them."""
    zones = sorted(root.glob("sys/class/powercap/intel-rapl:*"))
    packages = [
        _RaplPackage(zone) for zone in zones if text_of(zone / "name").startswith("package")
    ]
    if not packages:
        raise Unavailable("this host has no RAPL counters")

    def probe(_: Pids) -> Readings:
        return {"cpu_energy_j": sum(package.joules() for package in packages)}

    return Source("RAPL", ("cpu_energy_j",), probe, may_hang=True)
