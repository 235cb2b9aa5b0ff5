import json
import time

import pytest

from whybench.host.amd import amd_gpus
from whybench.host.linux import sysfs
from whybench.host.linux import sysfs as energy
from whybench.host.readings import Unavailable


@pytest.fixture
def recorded_root(recordings, write_files):
    tree = json.loads((recordings / "linux/sysfs-sensors.json").read_text())
    root = write_files(tree["files"])
    for name, target in tree["symlinks"].items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).symlink_to(target)
    return root


def temperature(root):
    source = sysfs.cpu_temperature(root)
    return source.read()["cpu_temperature_c"], source.name


def chip(number, name, millidegrees):
    folder = f"sys/class/hwmon/hwmon{number}"
    return {f"{folder}/name": f"{name}\n", f"{folder}/temp1_input": f"{millidegrees}\n"}


def test_the_package_sensor_is_read_from_hwmon(recorded_root):
    assert temperature(recorded_root) == (55.0, "hwmon coretemp")


def test_a_thermal_zone_stands_in_for_hwmon(recorded_root):
    (recorded_root / "sys/class/hwmon/hwmon0").unlink()
    assert temperature(recorded_root) == (12.376, "thermal zone cpu-thermal")


def test_the_hottest_socket_counts_and_a_hotter_disk_does_not(write_files):
    chips = chip(0, "nvme", 90000) | chip(1, "k10temp", 50000) | chip(2, "k10temp", 61500)
    assert temperature(write_files(chips)) == (61.5, "hwmon k10temp")


def test_other_sensors_do_not_pass_for_the_cpus(write_files):
    files = chip(0, "nvme", 40000) | {"sys/class/thermal/thermal_zone0/type": "acpitz\n"}
    with pytest.raises(Unavailable, match="no CPU sensor"):
        temperature(write_files(files))


def test_zero_is_no_temperature(write_files):
    assert "reads 0 °C" in temperature(write_files(chip(0, "coretemp", 0)))[0].reason


def test_a_packages_throttling_counts_once(recorded_root):
    assert sysfs.cpu_throttling(recorded_root).read() == {"cpu_throttle_events": 30}


def test_rapl_counts_the_package_alone_and_across_its_wrap(recorded_root):
    source, zones = energy.rapl(recorded_root), recorded_root / "sys/class/powercap"
    (zones / "intel-rapl:0/energy_uj").write_text("1000000\n")
    (zones / "intel-rapl:0:0/energy_uj").write_text("200000000000\n")
    joules = (262143328850 - 240422366267) / 1e6 + 1
    assert source.read() == {"cpu_energy_j": pytest.approx(joules)}


def test_a_recorded_amd_gpu_is_read_and_its_power_becomes_energy(
    recordings, write_files, monkeypatch
):
    files = json.loads((recordings / "linux/sysfs-amdgpu.json").read_text())["files"]
    power = {"sys/class/drm/card0/device/hwmon/hwmon4/power1_average": "150000000\n"}
    source = amd_gpus(write_files(files | power))
    for clock_s in (10, 12):
        monkeypatch.setattr(time, "monotonic", lambda now=clock_s: now)
        readings = source.read()
    names = ("gpu_memory_bytes@card0", "gpu_busy_share", "gpu_power_w", "gpu_energy_j")
    assert tuple(map(readings.get, names)) == (1490378752, 0.04, 150, 300)
    assert readings["gpu_temperature_c"].lasting


def test_an_amd_gpu_is_the_engines_only_if_it_holds_memory_there(write_files):
    client = "drm-driver:\tamdgpu\ndrm-client-id:\t9\ndrm-memory-vram:\t2000 KiB\n"
    client += "drm-memory-gtt: \t48 KiB\ndrm-memory-cpu: \t7 KiB\n"
    files = {"proc/1/fdinfo/0": "pos:\t0", "proc/2/fdinfo/3": client, "proc/2/fdinfo/4": client}
    source = amd_gpus(write_files(files | {"sys/class/drm/card0/device/mem_info_vram_used": "5"}))
    on_cpu, on_gpu, hidden = (source.read([pid])["gpu_process_memory_bytes"] for pid in (1, 2, 3))
    assert (on_cpu, on_gpu) == (0, 2048 * 1024)
    assert "unknown" in hidden.reason


@pytest.mark.parametrize(("status", "on_battery"), [("Discharging", 1), ("Not charging", 0)])
def test_the_hosts_battery_counts_and_a_mouses_does_not(write_files, status, on_battery):
    files = {"BAT0/type": "Battery", "BAT0/status": status}
    files |= {"mouse/type": "Battery", "mouse/scope": "Device", "mouse/status": "Discharging"}
    root = write_files({f"sys/class/power_supply/{name}": text for name, text in files.items()})
    assert sysfs.battery(root).read() == {"on_battery": on_battery}
