"""The real worker process, against a stand-in library that aborts on any misuse."""

import json
import shutil
import subprocess
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from tests.host.libsystem import StandInLibSystem
from tests.scripted.lab import eventually, is_gone
from whybench.host import Monitor, missing_readings
from whybench.host import monitor as monitor_module
from whybench.host.macos import sensors
from whybench.host.macos.libsystem import LibSystem
from whybench.host.readings import Missing
from whybench.host.sources import mac_sources

SINCE_BOOT = 7 * 10**15  # more than 32 bits hold


class Mac:
    """An Ultra: two dies, and channels that must not be added to the totals."""

    def __init__(self, file):
        self.file = file
        self.clock_s = 100.0
        self.keys = {"FNum": 2, "PSTR": 125.5, "PD0R": 131, "Te05": 50, "Tp01": 60, "Ts0P": 30}
        self.keys |= {"Tg05": 70, "Tg0D": 74}
        self.watts = {"DIE_0_CPU Energy": 3, "DIE_1_CPU Energy": 1, "DRAM0_0": 12, "DRAM0_1": 13}
        self.watts |= {"GPU Energy": 36, "GPU0_0": 35, "DIE_0_PACC0_CPU0": 2, "ANE0_0": 0}
        self.energy = dict.fromkeys(self.watts, SINCE_BOOT)
        self.states = {"OFF": SINCE_BOOT, "P1": SINCE_BOOT, "P2": SINCE_BOOT, "P3": 0}
        self.hertz = [0, 400_000_000, 1_400_000_000]
        self.more = ["key|Tp0P|sp78|55", "energy|PACC0|events|0", "energy|Odd|none|0"]
        self.save()

    def elapse(self, seconds, **ticks):
        self.clock_s += seconds
        for name, watts in self.watts.items():
            self.energy[name] += round(watts * seconds * (1e9 if name == "GPU Energy" else 1e3))
        for name, more in ticks.items():
            self.states[name] += more
        self.save()

    def save(self):
        units = {"GPU Energy": "nJ"}
        lines = [
            *(f"key|{key}|flt |{value}" for key, value in self.keys.items()),
            *(f"energy|{name}|{units.get(name, 'mJ')}|{n}" for name, n in self.energy.items()),
            *(f"state|{name}|-|{ticks}" for name, ticks in self.states.items()),
            *(f"hertz|-|-|{hertz}" for hertz in self.hertz),
        ]
        self.file.write_text("\n".join([*lines, *self.more]))


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    if not (compiler := shutil.which("cc")):
        pytest.skip("the stand-in for Apple's frameworks needs a C compiler")
    built = tmp_path_factory.mktemp("frameworks") / "frameworks.so"
    source = Path(__file__).with_name("frameworks.c")
    subprocess.run([compiler, "-std=gnu11", "-shared", "-fPIC", "-o", built, source], check=True)
    return str(built)


@pytest.fixture
def mac(library, tmp_path, monkeypatch):
    mac = Mac(tmp_path / "mac")
    monkeypatch.setenv("STAND_IN_MAC", str(mac.file))
    monkeypatch.setattr(sensors, "LIBRARIES", dict.fromkeys(sensors.LIBRARIES, library))
    clock = SimpleNamespace(monotonic=lambda: mac.clock_s, process_time=float)
    clock.time = clock.monotonic
    monkeypatch.setattr(sensors, "time", clock)
    monkeypatch.setattr(monitor_module, "time", clock)
    monkeypatch.setattr(monitor_module, "SAMPLE_INTERVAL_S", 3600)
    monkeypatch.setattr(monitor_module, "DEVICE_PATIENCE_S", 30)
    with ExitStack() as mac.stack:
        yield mac


def smc(mac):
    mac.save()
    return sensors.smc(mac.stack.enter_context(sensors.Worker("SMC")))


def ioreport(mac):
    mac.save()
    return sensors.ioreport(mac.stack.enter_context(sensors.Worker("IOReport")), "26.1")


def monitor_of(mac, version="26.1"):
    mac.save()
    system = StandInLibSystem({"kern.osproductversion": version}, {1: {"resident": 1}})
    sources = mac_sources(LibSystem(system), mac.stack)
    sources.found = [each for each in sources.found if each.name in ("SMC", "IOReport")]
    monitor = mac.stack.enter_context(Monitor(lambda _: None, lambda: nullcontext(sources)))
    monitor.watch(1)
    return monitor


def trial_of(mac, monitor, seconds):
    monitor.begin_trial()
    mac.elapse(seconds, OFF=50, P1=10, P2=30)
    return monitor.end_trial(tokens=100)


def test_a_trial_on_a_stock_mac_has_its_temperature_power_and_energy_with_the_memorys(mac):
    monitor = monitor_of(mac)
    telemetry = trial_of(mac, monitor, 10)
    assert (telemetry.temperature_c, telemetry.temperature_source) == (72, "SMC GPU")
    assert telemetry.energy_j == pytest.approx(10 * (4 + 25 + 36), abs=0.01)
    assert telemetry.energy_source == "IOReport CPU + IOReport memory + IOReport GPU"
    expected = {"cpu_temperature_c": 55, "system_power_w": 125.5, "gpu_clock_mhz": 1150}
    expected |= {"cpu_power_w": 4, "ram_power_w": 25, "gpu_power_w": 36}
    assert telemetry.after.items() >= expected.items()
    assert missing_readings(monitor.coverage(), has_gpu=True) is None


def test_on_macos_27_energy_is_the_gpus_alone_and_the_start_says_so(mac):
    monitor = monitor_of(mac, "27.0.1")
    telemetry = trial_of(mac, monitor, 10)
    assert (telemetry.energy_j, telemetry.energy_source) == (360, "IOReport GPU")
    assert "cpu_energy_j" not in telemetry.counters
    assert "macOS 27" in missing_readings(monitor.coverage(), has_gpu=True)


def test_a_virtual_mac_has_no_readings_and_the_start_says_why(mac):
    mac.keys = mac.energy = mac.watts = mac.states = {}
    mac.more = []
    monitor = monitor_of(mac)
    monitor.begin_trial()
    telemetry = monitor.end_trial()
    assert (telemetry.temperature_c, telemetry.energy_j) == (None, None)
    warning = missing_readings(monitor.coverage(), has_gpu=True)
    assert "temperature (this Mac has no SMC, as in a virtual machine)" in warning
    assert "energy (this Mac has no energy counters" in warning


def test_a_library_that_is_gone_is_a_reason(mac, monkeypatch):
    monkeypatch.setitem(sensors.LIBRARIES, "IOReport", "/no/such/library")
    found = monitor_of(mac).coverage()
    assert "lacks the library" in found.unavailable["energy_j"]
    assert found.measured["gpu_temperature_c"] == "SMC"


def test_sleeping_and_broken_sensors_are_left_out_of_the_mean(mac):
    mac.keys |= {"Tp02": 6.7, "Tp03": -4, "Tp04": 40, "Tp05": "nan", "Tp06": 900, "Tp07": "refused"}
    mac.keys |= {"Tg05": 2.4, "Tg0D": 0}
    source = smc(mac)
    readings = source.read()
    assert readings["cpu_temperature_c"] == 55
    assert not readings["gpu_temperature_c"].lasting
    mac.keys["Tg05"] = 81
    mac.save()
    assert source.read()["gpu_temperature_c"] == 81


def test_a_desktop_whose_total_reads_zero_has_the_power_of_its_supply(mac):
    mac.keys["PSTR"] = 0
    assert smc(mac).read()["system_power_w"] == 131
    mac.keys["PD0R"] = 0
    assert smc(mac).read()["system_power_w"].lasting


def test_counters_that_grow_in_steps_never_read_as_no_power(mac):
    source, watts = ioreport(mac), []
    for second in range(1, 13):
        mac.clock_s += 1
        mac.energy["DIE_0_CPU Energy"] += 20_000 * (second % 2 == 0)
        mac.save()
        watts.append(source.read()["cpu_power_w"])
    assert watts[0] == sensors.TOO_EARLY
    assert all(6 <= each <= 12 for each in watts[1:])


def test_a_counter_that_stops_is_unknown_even_when_it_catches_up(mac):
    source = ioreport(mac)
    mac.watts = {}
    mac.elapse(6)
    stopped = source.read()
    assert (stopped["gpu_power_w"], stopped["gpu_clock_mhz"]) == (0, 0)  # a GPU may well be idle
    mac.watts = {"DIE_0_CPU Energy": 617}
    mac.elapse(1)
    assert stopped["cpu_energy_j"].lasting
    assert source.read()["cpu_power_w"] == stopped["cpu_energy_j"]


def test_a_channel_without_a_value_or_a_state_without_a_clock_is_unknown(mac):
    source = ioreport(mac)
    mac.watts, mac.energy["GPU Energy"] = {}, -(2**63)
    mac.elapse(1, P2=5, P3=5)
    readings = source.read()
    assert isinstance(readings["gpu_energy_j"], Missing)
    assert isinstance(readings["gpu_clock_mhz"], Missing)


@pytest.mark.parametrize(("fault", "said"), [("crash", "crashed"), ("hang", "hung")])
def test_a_worker_that_fails_costs_its_own_readings_until_it_is_restarted(mac, fault, said):
    others = set(psutil.Process().children(recursive=True))
    temperatures, worker = smc(mac), mac.stack.enter_context(sensors.Worker("IOReport"))
    energy = sensors.ioreport(worker, "26.1")
    worker._socket.settimeout(0.2 if fault == "hang" else 30)
    mac.more = [f"fault|IOReport|-|{fault}"]
    mac.save()
    failed = Missing(f"the process that reads IOReport {said}")
    assert energy.read()["gpu_energy_j"] == failed
    assert temperatures.read()["gpu_temperature_c"] == 72

    mac.more = []
    mac.save()
    assert energy.read()["gpu_energy_j"] == failed  # not at once
    mac.elapse(2)
    assert energy.read()["gpu_power_w"] == 36
    ours = set(psutil.Process().children(recursive=True)) - others
    mac.stack.close()
    assert ours
    eventually(lambda: all(is_gone(each.pid) for each in ours))
    assert isinstance(energy.read()["gpu_energy_j"], Missing)


def test_a_capture_has_the_raw_keys_and_channels(mac):
    raw = {name: json.loads(text) for name, text in sensors.raw_values().items()}
    assert set(raw["SMC"]) == {"PSTR", "PD0R", "Te05", "Tp01", "Tg05", "Tg0D"}
    assert ["GPU Energy", "nJ", SINCE_BOOT] in raw["IOReport"]["energy"]
