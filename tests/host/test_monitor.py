import errno
import json
import queue
import sys
import threading
import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from tests.host.nvml import Card
from tests.host.subject import MIB
from whybench.host import Monitor, waiting
from whybench.host import monitor as monitor_module
from whybench.host.monitor import DEVICE_PATIENCE_S

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux's RSS peak")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """No sample unless a test asks for them, and no device is late on a busy machine."""
    monkeypatch.setattr(monitor_module, "SAMPLE_INTERVAL_S", 3600)
    monkeypatch.setattr(monitor_module, "DEVICE_PATIENCE_S", 30)
    monkeypatch.setattr(monitor_module, "REUSE_S", 0)


@pytest.fixture
def samples(monkeypatch):
    monkeypatch.setattr(monitor_module, "SAMPLE_INTERVAL_S", 0.01)
    return queue.SimpleQueue()


@pytest.fixture
def card(nvml):
    nvml.cards = [Card(temperature=60)]
    return nvml.cards[0]


@pytest.fixture
def monitor(engine):
    with Monitor(lambda _: None) as monitor:
        monitor.watch(engine.pid)
        yield monitor


def trial(monitor, engine, *commands):
    monitor.begin_trial()
    for command in commands:
        engine.tell(command)
    return monitor.end_trial()


def await_sample(samples, name, value):
    while samples.get(timeout=30)[name] != value:
        pass


def test_a_spike_shows_in_its_own_trial_and_in_no_other(monitor, engine):
    engine.tell("spike 80")  # as loading a model would
    before, during, after = (trial(monitor, engine, f"spike {size}") for size in (0, 40, 0))
    assert 35 * MIB < during.peak_rss_bytes - before.peak_rss_bytes < 45 * MIB
    assert abs(after.peak_rss_bytes - before.peak_rss_bytes) < 5 * MIB
    assert (during.peak_memory_bytes, during.peak_memory_source) == (during.peak_rss_bytes, "RSS")


def test_a_tree_that_grows_during_a_trial_is_followed(monitor, engine):
    grown = trial(monitor, engine, "spawn", "child spawn", "child child spike 60")
    assert grown.peak_rss_bytes - trial(monitor, engine).peak_rss_bytes > 50 * MIB


def test_an_unknown_engine_has_reasons_in_place_of_readings(monitor, engine):
    monitor.watch(None)
    telemetry = trial(monitor, engine)
    for name in ("peak_rss_bytes", "peak_memory_bytes", "background_cpu_cores"):
        assert getattr(telemetry, name) is None
        assert "process is unknown" in telemetry.missing[name]
    assert telemetry.system_memory_used_bytes > 0


def test_an_engine_that_dies_leaves_its_trial_a_reading_and_the_next_none(monitor, engine):
    monitor.begin_trial()
    engine.process.kill()
    engine.process.wait()
    assert monitor.end_trial().peak_rss_bytes > 0
    assert "has ended" in trial(monitor, engine).missing["peak_rss_bytes"]


def test_the_engines_work_is_counted_as_its_own(monitor, engine):
    assert trial(monitor, engine, "burn 0.1").counters["engine_cpu_s"] >= 0.08
    assert trial(monitor, engine).counters["engine_cpu_s"] <= 0.02


def test_background_cpu_is_unknown_across_a_restart(monitor, engine):
    monitor.begin_trial()
    monitor.watch(engine.pid)
    assert "engine changed" in monitor.end_trial().missing["background_cpu_cores"]


def test_even_an_instant_trial_has_its_own_gpu_readings(card, monitor, engine):
    for used, degrees in [(900 * MIB, 80), (500 * MIB, 60)]:
        card.processes, card.temperature = {engine.pid: used}, degrees
        telemetry = trial(monitor, engine)
        assert telemetry.peak_memory_bytes == telemetry.peak_rss_bytes + used
        assert telemetry.peak_memory_source == "RSS + NVML process memory"
        assert (telemetry.temperature_c, telemetry.temperature_source) == (degrees, "NVML")


def test_a_peak_that_only_the_sampler_saw_stays_with_its_trial(card, engine, samples):
    card.processes = {engine.pid: MIB}
    with Monitor(samples.put) as monitor:
        monitor.watch(engine.pid)
        monitor.begin_trial()
        for degrees in (70, 90, 65):
            card.temperature = degrees
            await_sample(samples, "gpu_temperature_c", degrees)
        assert monitor.end_trial().temperature_c == 90
        assert trial(monitor, engine).temperature_c == 65


def test_a_hung_driver_costs_only_its_readings(card, nvml, monitor, engine, monkeypatch):
    monkeypatch.setattr(monitor_module, "DEVICE_PATIENCE_S", 0.01)
    released = threading.Event()
    nvml.nvmlDeviceGetComputeRunningProcesses = lambda _: released.wait() and []
    telemetry = trial(monitor, engine)
    released.set()
    assert telemetry.missing["energy_j"] == "NVML did not answer in time"
    assert telemetry.peak_memory_bytes == telemetry.peak_rss_bytes > 0
    assert telemetry.peak_memory_source == "RSS without GPU memory: NVML did not answer in time"
    assert telemetry.temperature_source != "NVML"


def test_a_driver_that_takes_60_ms_is_waited_for(card, nvml, monkeypatch):
    """Device's clock moves only by what the driver takes, so a busy machine changes nothing."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def slow_energy(card):
        clock.now += 0.06
        return card.millijoules

    nvml.nvmlDeviceGetTotalEnergyConsumption = slow_energy
    monkeypatch.setattr(waiting, "time", clock)
    monkeypatch.setattr(monitor_module, "DEVICE_PATIENCE_S", DEVICE_PATIENCE_S)
    result = Future.result
    monkeypatch.setattr(Future, "result", lambda self, wait=1: result(self, 30 if wait else 0))
    with Monitor(lambda _: None) as monitor:
        monitor.begin_trial()
        card.millijoules += 5000
        assert monitor.end_trial().counters["gpu_energy_j"] == 5


def test_samples_are_json_with_a_wall_clock_time_and_a_reason_for_each_null(samples):
    started = time.time()
    with Monitor(samples.put):
        sample = json.loads(json.dumps(samples.get(timeout=30)))
    assert started <= sample["time"] <= time.time() + 0.001
    assert sample["rss_bytes"] is None
    assert sample["missing"].keys() == {name for name in sample if sample[name] is None}


def test_sampling_survives_a_full_disk_and_ends_with_the_block(samples):
    def record(_):
        samples.put(threading.current_thread())
        raise OSError(errno.ENOSPC, "No space left on device")

    with Monitor(record):
        samples.get(timeout=30)
        sampler = samples.get(timeout=30)
    assert not sampler.is_alive()
