"""What a trial's record says of a host whose readings are known."""

import re
from pathlib import Path

import pytest

from tests.host.staged import GB
from whybench.host.readings import Missing
from whybench.records.telemetry import COUNTERS, LEVELS, RATES, Telemetry


def test_levels_have_a_before_peak_and_after_and_counters_their_growth(stage):
    host = stage(gpu_temperature_c=50, major_faults=1000)
    host.monitor.begin_trial()
    host.sample(gpu_temperature_c=90, major_faults=1004)
    host.elapse(0.5, gpu_temperature_c=70, major_faults=1007)
    telemetry = host.monitor.end_trial()
    moments = (telemetry.before, telemetry.peak, telemetry.after)
    assert [each["gpu_temperature_c"] for each in moments] == [50, 90, 70]
    assert telemetry.counters["major_faults"] == 7
    assert host.trial(0.02, major_faults=1009).counters["major_faults"] == 2


def test_trials_shorter_than_a_tick_share_a_reading_and_their_counters_are_unknown(stage):
    host = stage(major_faults=0, wired_bytes=0)
    trials = [host.trial(0.004, major_faults=n, wired_bytes=n) for n in (1, 2, 3)]
    assert [trial.counters["major_faults"] for trial in trials] == [None, None, 3]
    assert "too short" in trials[0].missing["major_faults"]
    assert [trial.after["wired_bytes"] for trial in trials] == [0, 0, 3]
    assert [trial.slept_s for trial in trials] == [0, 0, 0]


def test_no_reading_is_shared_across_a_new_engine(stage):
    host = stage()
    assert host.trial(0.001).peak_rss_bytes == GB
    host.monitor.watch(None)
    assert host.trial(0.001).peak_rss_bytes is None


def test_a_trial_that_starts_after_a_pause_is_not_charged_for_it(stage):
    host = stage(major_faults=0)
    host.trial()
    host.elapse(0.1, major_faults=500)
    assert host.trial().counters["major_faults"] == 0


def test_before_has_the_rates_of_the_last_second(stage):
    still = dict.fromkeys(["cpu_busy_s", "memory_stall_s", "swap_in_bytes", "swap_out_bytes"], 0)
    host = stage(**still, cpu_throttle_events=3)
    assert host.trial().missing["throttled"] == "nothing had been sampled yet"
    host.sample()
    host.sample(cpu_busy_s=1.5, memory_stall_s=0.25, swap_out_bytes=4096, cpu_throttle_events=4)
    assert {name: host.trial().before[name] for name in RATES} == {
        "background_cpu_cores": 1.5,
        "memory_stall_share": 0.25,
        "swap_bytes_per_s": 4096,
        "throttled": 1,
    }
    assert host.sample()["throttled"] == 0


def test_what_the_host_lacks_is_said_once_and_what_failed_is_said_in_its_trial(stage):
    host = stage(
        cpu_busy_s=0, wired_bytes=GB, gpu_power_w=Missing("not on this card", lasting=True)
    )
    telemetry = host.trial(wired_bytes=Missing("it hung"))
    assert (telemetry.after["wired_bytes"], telemetry.missing["wired_bytes"]) == (None, "it hung")
    assert telemetry.missing["temperature_c"] == "no sensor"
    unavailable = host.monitor.coverage().unavailable
    assert unavailable["gpu_power_w"] == "not on this card"
    assert unavailable["on_battery"] == "no battery"
    assert not unavailable.keys() & {*telemetry.missing, *telemetry.before, *telemetry.counters}


def test_energy_adds_its_parts_and_is_shared_among_the_tokens(stage):
    host = stage(cpu_energy_j=10, gpu_energy_j=1000)
    telemetry = host.trial(tokens=50, cpu_energy_j=30, gpu_energy_j=1080)
    assert (telemetry.energy_j, telemetry.joules_per_token) == (100, 2)
    assert telemetry.energy_source == "stage CPU + stage GPU"
    assert "no tokens" in host.trial(tokens=0).missing["joules_per_token"]


@pytest.mark.parametrize(
    ("seconds", "gpu_energy_j", "reason"), [(0.01, 5, "too short"), (1, Missing("hung"), "hung")]
)
def test_energy_that_would_mislead_is_null(stage, seconds, gpu_energy_j, reason):
    host = stage(cpu_energy_j=0, gpu_energy_j=0)
    telemetry = host.trial(seconds, tokens=5, cpu_energy_j=1, gpu_energy_j=gpu_energy_j)
    assert (telemetry.energy_j, telemetry.joules_per_token) == (None, None)
    assert reason in telemetry.missing["energy_j"]


def test_each_gpu_has_its_own_peaks_and_counters(stage):
    host = stage(**{"gpu_power_w@GPU-a": 300, "gpu_energy_j@GPU-a": 10, "gpu_power_w@GPU-b": 5})
    telemetry = host.trial(**{"gpu_power_w@GPU-a": 200, "gpu_energy_j@GPU-a": 260})
    assert telemetry.gpus == {
        "GPU-a": {"gpu_power_w": 300, "gpu_energy_j": 250},
        "GPU-b": {"gpu_power_w": 5},
    }


def test_a_gpu_that_the_engine_does_not_use_does_not_give_the_temperature(stage):
    host = stage(gpu_process_memory_bytes=0, gpu_temperature_c=35, cpu_temperature_c=80)
    assert host.trial().temperature_c == 80
    assert host.trial(gpu_process_memory_bytes=GB).temperature_c == 35


def test_a_gpu_that_the_engine_does_not_use_does_not_give_the_energy(stage):
    host = stage(gpu_process_memory_bytes=0, cpu_energy_j=0, gpu_energy_j=0)
    telemetry = host.trial(cpu_energy_j=30, gpu_energy_j=500)
    assert (telemetry.energy_j, telemetry.energy_source) == (30, "stage CPU")


@pytest.mark.parametrize("awake_s", [12, 0.001])
def test_an_hour_asleep_shows_in_the_trial_that_it_fell_in(stage, awake_s):
    host = stage()
    host.monitor.begin_trial()
    host.elapse(awake_s)
    host.asleep_s += 3588
    assert host.monitor.end_trial().slept_s == 3588
    assert host.trial().slept_s == 0


def test_the_footprint_leads_where_the_allocator_understates_and_swap_growth_is_kept(stage):
    host = stage(swap_used_bytes=GB)
    host.monitor.begin_trial()
    host.engine["footprint"] = 11 * GB
    host.elapse(1, swap_used_bytes=3 * GB)
    telemetry = host.monitor.end_trial(allocator_peak_bytes=5 * GB)
    assert (telemetry.peak_memory_bytes, telemetry.allocator_peak_bytes) == (11 * GB, 5 * GB)
    assert telemetry.after["swap_used_bytes"] - telemetry.before["swap_used_bytes"] == 2 * GB


def test_conditions_are_known_with_or_without_an_engine_or_a_sample(stage):
    host = stage(cpu_temperature_c=61, cpu_busy_s=0)
    host.monitor.watch(None)
    assert host.monitor.now() == (61, 0)
    host.sample()
    host.sample(cpu_busy_s=2, cpu_temperature_c=Missing("it hung"))
    assert host.monitor.now() == (None, 2)


def test_the_manual_defines_every_name():
    manual = (Path(__file__).parents[2] / "docs/methods/telemetry.md").read_text()
    assert {*LEVELS, *COUNTERS, *RATES, *Telemetry.model_fields} <= set(
        re.findall(r"`(\w+)`", manual)
    )
