"""What the self-test makes of a host's samples."""

import pytest

from whybench.host.response import Response
from whybench.records.round import Host

MB = 10**6
IDLE = {"gpu_temperature_c": 40, "gpu_energy_j": 140, "gpu_power_w": 70, "gpu_memory_bytes": MB}
LOADED = {"gpu_temperature_c": 47, "gpu_energy_j": 400, "gpu_power_w": 200, "engine_cpu_s": 2}
LOADED |= {"gpu_memory_bytes": 600 * MB}


def checks(idle=IDLE, loaded=LOADED, accelerator="cuda", unavailable=()):
    host = Host(platform="", accelerator=accelerator, os="", cpu="", cores=8, memory_bytes=1)

    def samples(readings):
        missing = {name: "it hung" for name in readings if readings[name] is None}
        return [{"interval_s": 2, "missing": missing, **readings}] * 3

    reasons = dict.fromkeys(unavailable, "no sensor")
    response = Response(host, reasons, 150 * MB, samples(idle), samples(loaded))
    return {check.name: check for check in response.checks()}


def test_readings_that_rise_pass_with_their_figures():
    found = checks()
    assert {check.result for check in found.values()} == {"passed"}
    assert found["power"].detail == "went from 70.0 to 200.0 W under load"


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({"gpu_temperature_c": 40}, "temperature"),
        ({"gpu_temperature_c": None}, "temperature"),
        ({"gpu_energy_j": 140}, "power"),
        ({"gpu_memory_bytes": 2 * MB}, "GPU memory"),
        ({"engine_cpu_s": 0}, "CPU time"),
        ({"engine_cpu_s": 2 * 125 / 3}, "CPU time"),
    ],
)
def test_a_reading_that_is_stuck_silent_or_in_the_wrong_unit_fails_alone(change, failed):
    found = checks(loaded=LOADED | change)
    assert [name for name in found if found[name].result != "passed"] == [failed]
    assert found[failed].result == "failed"


def test_a_reading_that_the_host_lacks_neither_passes_nor_fails():
    found = checks(unavailable=["gpu_temperature_c", "gpu_energy_j"])
    assert (found["temperature"].result, found["temperature"].detail) == (
        "not-measured",
        "no sensor",
    )
    assert found["power"].result == "passed"  # from its power, with no counter of energy


def test_a_mac_has_no_gpu_memory_to_check():
    assert set(checks(accelerator="metal")) == {"CPU time", "temperature", "power"}
