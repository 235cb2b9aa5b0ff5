import pytest

from whybench.host.readings import Missing, differences
from whybench.host.telemetry import Period


def background(seconds, busy_s, runner_s=0, engine_s=0):
    start = {"cpu_busy_s": 500, "engine_cpu_s": 50}
    end = {"cpu_busy_s": 500 + busy_s, "engine_cpu_s": 50 + engine_s}
    return Period(seconds, runner_s, 0, differences(start, end)).background_cpu_cores()


def test_background_is_what_neither_the_engine_nor_the_runner_used():
    assert background(2, busy_s=7.5, runner_s=0.5, engine_s=4) == 1.5


def test_a_stray_tick_cannot_make_it_negative():
    assert background(1, busy_s=2, engine_s=2.01) == 0


@pytest.mark.parametrize(
    ("reading", "reason"),
    [
        (background(0.05, busy_s=0.01), "too short"),
        (background(1, busy_s=1, engine_s=-20), "went back"),
        (Period(1, 0, 0, {"engine_cpu_s": 1}).background_cpu_cores(), "does not count"),
    ],
)
def test_counters_that_cannot_tell_give_no_figure(reading, reason):
    assert isinstance(reading, Missing)
    assert reason in reading.reason
