import json
import time

import psutil
import pytest

from whybench.host.macos import tools
from whybench.host.macos.tools import Macmon, parse_sample
from whybench.host.readings import Missing


@pytest.fixture
def program(tmp_path):
    def write(script):
        file = tmp_path / "macmon"
        file.write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{script}\n")
        file.chmod(0o755)
        return file

    return write


def await_reading(running, expected):
    deadline = time.monotonic() + 30
    while (reading := running.source().read()["gpu_temperature_c"]) != expected:
        assert time.monotonic() < deadline, reading
        time.sleep(0.01)


def test_the_newest_sample_is_read_and_macmon_ends_with_the_block(program, recordings, tmp_path):
    recording = recordings / "macos/macmon-0.7-mlx-decode.jsonl"
    with Macmon(program(f"echo $$ > pid; head -n 2 '{recording}'; exec sleep 60")) as running:
        await_reading(running, 43.17)
        assert running.source().read()["cpu_temperature_c"] == 40.04
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("absent", ["0.0", "null"])
def test_a_sensor_that_is_not_there_is_missing(program, absent):
    script = f"""echo '{{"temp": {{"gpu_temp_avg": {absent}}}}}'; echo warning; exec sleep 60"""
    with Macmon(program(script)) as running:
        await_reading(running, Missing("macmon has no such reading on this Mac"))


def test_an_old_sample_is_not_passed_off_as_new(program, monkeypatch):
    with Macmon(program("""echo '{"temp": {"gpu_temp_avg": 50}}'; exec sleep 60""")) as running:
        await_reading(running, 50)
        monkeypatch.setattr(tools, "STALE_AFTER_S", 0)
        silent = Missing("macmon has printed no sample in the last 0 s")
        await_reading(running, silent)


def test_a_crash_is_named_and_macmon_is_restarted(program, monkeypatch):
    monkeypatch.setattr(tools, "FIRST_RESTART_DELAY_S", 0.01)
    script = """[ -e crashed ] || { touch crashed; exit 101; }
    echo '{"temp": {"gpu_temp_avg": 50}}'; exec sleep 60"""
    with Macmon(program(script)) as running:
        await_reading(running, Missing("macmon ended with status 101"))
        await_reading(running, 50)


def test_the_recorded_samples_give_their_power_and_clock(recordings):
    lines = (recordings / "macos/macmon-0.7-mlx-decode.jsonl").read_text().splitlines()
    first, second, *_ = (parse_sample(json.loads(line)) for line in lines)
    assert first == {
        "cpu_temperature_c": 42.23,
        "gpu_temperature_c": 49.97,
        "cpu_power_w": 1.53,
        "gpu_power_w": 24.96,
        "system_power_w": 126.0,
        "gpu_clock_mhz": 1558,
    }
    assert isinstance(second["system_power_w"], Missing)  # there it only repeats the chip's


def test_a_newer_macmons_clock_is_read_and_a_frozen_cpu_counter_is_no_reading():
    readings = parse_sample({"gpu_freq_mhz": 1398, "cpu_power": 0.0, "gpu_power": 0.0})
    assert (readings["gpu_clock_mhz"], readings["gpu_power_w"]) == (1398, 0)
    assert isinstance(readings["cpu_power_w"], Missing)
