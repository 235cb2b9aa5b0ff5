"""Every sensor's parser on small texts of our own, for a clone that has no recordings."""

import pytest

from whybench.host.amd import amd_gpus
from whybench.host.linux import proc, sysfs
from whybench.host.macos import tools

VM_STAT = """Mach Virtual Memory Statistics: (page size of 16384 bytes)
Pages free:                                 900.
Pages wired down:                            10.
Pages occupied by compressor:                20.
Decompressions:                              30.
Compressions:                                40.
Swapins:                                     50.
Swapouts:                                    60.
"""
IOREG = (
    '"PerformanceStatistics" = {"In use system memory (driver)"=1,"recoveryCount"=2,'
    '"Device Utilization %"=75,"In use system memory"=4096}'
)
MEMINFO = "MemTotal: 900 kB\nMemAvailable: 400 kB\nSwapTotal: 8 kB\nSwapFree: 5 kB\n"
CARD = "sys/class/drm/card0/device"
CPU = "sys/devices/system/cpu/cpu0"
RAPL = "sys/class/powercap/intel-rapl:0"


def test_vm_stat_counts_in_pages():
    pages = {name: size // 16384 for name, size in tools.parse_vm_stat(VM_STAT).items()}
    assert pages == {
        "wired_bytes": 10,
        "compressor_bytes": 20,
        "decompressed_bytes": 30,
        "compressed_bytes": 40,
        "swap_in_bytes": 50,
        "swap_out_bytes": 60,
    }


@pytest.mark.parametrize(
    ("parse", "text", "expected"),
    [
        (tools.parse_battery, "Now drawing from 'AC Power'\n", {"on_battery": 0}),
        (tools.parse_battery, "Now drawing from 'Battery Power'\n", {"on_battery": 1}),
        (tools.parse_power_mode, " sleep 1\n lowpowermode   1\n", {"low_power_mode": 1}),
        (tools.parse_power_mode, " powermode   2\n", {"low_power_mode": 0}),
        (
            tools.parse_ioreg,
            IOREG,
            {"gpu_memory_bytes": 4096, "gpu_busy_share": 0.75, "gpu_resets": 2},
        ),
    ],
)
def test_a_macs_programs_are_read(parse, text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    ("source", "files", "name", "expected"),
    [
        (
            proc.memory,
            {"proc/meminfo": MEMINFO},
            "system_memory_used_bytes",
            500 * 1024,
        ),
        (
            proc.stalls,
            {
                f"proc/pressure/{kind}": "some avg10=0 total=2500000\nfull avg10=0 total=2500000\n"
                for kind in ("cpu", "memory", "io")
            },
            "io_stall_s",
            2.5,
        ),
        (
            sysfs.cpu_temperature,
            {
                "sys/class/hwmon/hwmon1/name": "k10temp",
                "sys/class/hwmon/hwmon1/temp1_input": "71250",
            },
            "cpu_temperature_c",
            71.25,
        ),
        (
            sysfs.cpu_throttling,
            {
                f"{CPU}/thermal_throttle/package_throttle_count": "6",
                f"{CPU}/topology/physical_package_id": "0",
            },
            "cpu_throttle_events",
            6,
        ),
        (
            amd_gpus,
            {f"{CARD}/mem_info_vram_used": "2048", f"{CARD}/gpu_busy_percent": "50"},
            "gpu_memory_bytes",
            2048,
        ),
    ],
)
def test_a_linux_hosts_files_are_read(write_files, source, files, name, expected):
    assert source(write_files(files)).read()[name] == expected


def test_rapl_is_read_across_its_wrap(write_files):
    files = {"name": "package-0", "max_energy_range_uj": "10000000", "energy_uj": "9000000"}
    source = sysfs.rapl(write_files({f"{RAPL}/{name}": text for name, text in files.items()}))
    write_files({f"{RAPL}/energy_uj": "2000000"})
    assert source.read() == {"cpu_energy_j": 3}
