"""The CPU's heat and energy, and the machine's power state, from /sys."""

from pathlib import Path

from whybench.host.linux.proc import KeptFile, text_of
from whybench.host.readings import Pids, Readings, Source, Unavailable

# Chosen by name, since disks and network cards have sensors too. `acpitz` is often not the CPU.
CPU_CHIPS = ("coretemp", "k10temp", "zenpower", "cpu_thermal")
CPU_ZONES = ("x86_pkg_temp", "cpu", "soc")
SAVING_PROFILES = ("low-power", "quiet", "cool")
POWER_STATE_EVERY_S = 10


def cpu_temperature(root: Path) -> Source:
    chips = _labels(root, "sys/class/hwmon/hwmon*/name")
    for chip in CPU_CHIPS:
        # The first input is the whole package, where the chip has such a sensor.
        inputs = [sorted(folder.glob("temp?_input")) for folder in chips if chips[folder] == chip]
        if files := [found[0] for found in inputs if found]:
            return _hottest(f"hwmon {chip}", files)
    zones = _labels(root, "sys/class/thermal/thermal_zone*/type")
    for prefix in CPU_ZONES:
        if folders := [folder for folder in zones if zones[folder].lower().startswith(prefix)]:
            files = [folder / "temp" for folder in folders]
            return _hottest(f"thermal zone {zones[folders[0]]}", files)
    raise Unavailable("no CPU sensor in hwmon or the thermal zones")


def cpu_throttling(root: Path) -> Source:
    """Count throttling, from one CPU of each package, since the others repeat its count."""
    counts = root.glob("sys/devices/system/cpu/cpu*/thermal_throttle/package_throttle_count")
    packages = {text_of(each.parents[1] / "topology/physical_package_id"): each for each in counts}
    if not (files := [KeptFile(path) for path in packages.values()]):
        raise Unavailable("only Intel CPUs on bare metal count their throttling")
    name = "cpu_throttle_events"
    return Source("thermal_throttle", (name,), lambda _: {name: sum(int(f.read()) for f in files)})


def battery(root: Path) -> Source:
    supplies = _labels(root, "sys/class/power_supply/*/type")
    batteries = [
        folder
        for folder, kind in supplies.items()
        if kind == "Battery" and text_of(folder / "scope") != "Device"  # not a mouse's
    ]
    if not batteries:
        raise Unavailable("this host has no battery")

    def probe(_: Pids) -> Readings:
        states = [(folder / "status").read_text().strip() for folder in batteries]
        return {"on_battery": int("Discharging" in states)}

    return Source("power_supply", ("on_battery",), probe, every_s=POWER_STATE_EVERY_S)


def power_profile(root: Path) -> Source:
    if not (file := root / "sys/firmware/acpi/platform_profile").exists():
        raise Unavailable("this host's firmware has no power profiles")

    def probe(_: Pids) -> Readings:
        return {"low_power_mode": int(file.read_text().strip() in SAVING_PROFILES)}

    return Source("platform_profile", ("low_power_mode",), probe, every_s=POWER_STATE_EVERY_S)


def _hottest(name: str, files: list[Path]) -> Source:
    """Read the hottest of these files, of which there is one for each socket or cluster."""

    def probe(_: Pids) -> Readings:
        if (millidegrees := max(int(file.read_bytes()) for file in files)) <= 0:
            raise Unavailable(f"{name} reads {millidegrees / 1000:g} °C")
        return {"cpu_temperature_c": millidegrees / 1000}

    return Source(name, ("cpu_temperature_c",), probe, may_hang=True)


def _labels(root: Path, pattern: str) -> dict[Path, str]:
    return {file.parent: text_of(file) for file in sorted(root.glob(pattern))}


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
    """Read the energy of whole packages, since their other zones are parts of them."""
    zones = sorted(root.glob("sys/class/powercap/intel-rapl:*"))
    packages = [
        _RaplPackage(zone) for zone in zones if text_of(zone / "name").startswith("package")
    ]
    if not packages:
        raise Unavailable("this host has no RAPL counters")

    def probe(_: Pids) -> Readings:
        return {"cpu_energy_j": sum(package.joules() for package in packages)}

    return Source("RAPL", ("cpu_energy_j",), probe, may_hang=True)
