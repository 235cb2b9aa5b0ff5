import struct
from contextlib import ExitStack

import pytest

from tests.host.libsystem import StandInLibSystem
from whybench.host.macos import sensors, tools
from whybench.host.macos.libsystem import LibSystem
from whybench.host.processes import Process, parse_ps
from whybench.host.sources import mac_sources

PAGE = 16384


def test_every_source_of_a_mac_reads_its_recording(mac_programs, monkeypatch):
    monkeypatch.setitem(sensors.LIBRARIES, "System", "/not/even/on/a/real/Mac")
    swap = struct.pack("=3QIi", 4096, 1024, 3072, PAGE, 1)
    library = StandInLibSystem({"kern.memorystatus_vm_pressure_level": 4, "vm.swapusage": swap})
    library.sysctls["hw.memsize"] = 2**36
    library.thermal_level = 2
    with ExitStack() as stack:
        sources = mac_sources(LibSystem(library), stack)
    readings = {name: each for source in sources.found[1:] for name, each in source.read().items()}
    del readings["slept_s"]
    assert readings == {
        "memory_pressure": 2,
        "system_memory_used_bytes": 2**36 - (2224 + 7185 + 604240) * PAGE,
        "swap_used_bytes": 3072,
        "wired_bytes": 849173 * PAGE,
        "compressor_bytes": 1006679 * PAGE,
        "swap_in_bytes": 132821769 * PAGE,
        "swap_out_bytes": 142542991 * PAGE,
        "compressed_bytes": 30887022521 * PAGE,
        "decompressed_bytes": 28746367914 * PAGE,
        "on_battery": 1,
        "low_power_mode": 0,
        "gpu_memory_bytes": 8669544448,
        "gpu_busy_share": 0.97,
        "gpu_resets": 0,
        "thermal_pressure": 2,
    }


def test_the_systems_programs_are_found_whatever_the_path(programs, tmp_path, monkeypatch):
    programs("ioreg", "echo found")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert tools.run(tools.IOREG) == "found\n"


def test_mains_power_is_no_battery(recordings):
    text = (recordings / "macos/pmset-batt-ac.txt").read_text()
    assert tools.parse_battery(text) == {"on_battery": 0}


@pytest.mark.parametrize(
    ("line", "low"), [("lowpowermode 1", 1), ("powermode 1", 1), ("powermode 2", 0)]
)
def test_low_power_mode_is_read_in_either_spelling(line, low):
    assert tools.parse_power_mode(f"Currently in use:\n {line}\n") == {"low_power_mode": low}


def test_a_sysctl_that_is_not_there_is_not_normal_pressure():
    assert LibSystem(StandInLibSystem()).memory_pressure().read()["memory_pressure"].reason


def test_ps_gives_names_without_their_paths():
    text = "    1     0 125:03.50  2048 /sbin/launchd\n 77 1 0:00.25 16 /A b.app/Helper (GPU)\n"
    assert parse_ps(text) == {
        1: Process("launchd", 0, 7503.5, 2048 * 1024),
        77: Process("Helper (GPU)", 1, 0.25, 16 * 1024),
    }
