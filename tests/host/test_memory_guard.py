import itertools

import pytest

from tests.host.staged import GB


def test_memory_that_grows_by_trial_is_stopped_before_the_trial_that_would_fill_it(stage):
    host = stage(wired_bytes=20 * GB)
    dangers = []
    for wired in (20, 24, 28):
        host.engine["footprint"] = (wired - 3) * GB
        host.trial(wired_bytes=wired * GB)
        dangers.append(host.monitor.danger())
    assert dangers[:2] == [None, None]
    assert "20.0 GB, 24.0 GB, 28.0 GB" in dangers[2]
    host.sample()
    assert host.monitor.danger()
    host.sample(wired_bytes=3 * GB)
    assert host.monitor.danger() is None


def test_the_same_growth_is_a_danger_in_a_trial_and_not_while_the_model_loads(stage):
    host = stage(wired_bytes=0)
    for in_trial in (False, True):
        for wired in (20, 24, 28):
            host.engine["footprint"] = (wired - 3) * GB
            host.sample(wired_bytes=wired * GB)
        assert bool(host.monitor.danger()) == in_trial
        host.monitor.begin_trial()


@pytest.mark.parametrize(
    ("pid", "pressure", "is_danger"),
    [(1, 0, False), (1, 1, False), (None, 0, False), (None, 1, True)],
)
def test_weights_that_are_wired_again_are_no_growth(stage, pid, pressure, is_danger):
    host = stage(wired_bytes=0, memory_pressure=pressure)
    host.engine["footprint"] = 22 * GB
    host.monitor.watch(pid)
    host.monitor.begin_trial()
    for wired in (3, 14, 25):
        host.sample(wired_bytes=wired * GB)
    assert bool(host.monitor.danger()) == is_danger


def test_a_healthy_model_near_the_limit_is_left_alone(stage):
    host = stage(wired_bytes=0, memory_pressure=1)
    for wired in [31.4, 31.45, 31.5, 31.55, 31.2, 31.6] * 10:
        host.trial(wired_bytes=wired * GB)
        host.sample()
        assert host.monitor.danger() is None


@pytest.mark.parametrize(
    ("name", "each_second", "seconds", "words"),
    [
        ("memory_pressure", None, 3, "critical"),
        ("memory_stall_s", 0.8, 10, "stalled"),
        ("swap_out_bytes", 50e6, 25, "swapping"),
    ],
)
def test_pressure_must_last_to_be_a_danger(stage, name, each_second, seconds, words):
    host = stage(**{name: 0})
    values = itertools.count(each_second, each_second) if each_second else itertools.repeat(2)
    for second in range(1, seconds + 5):
        host.sample(**{name: next(values)})
        assert bool(host.monitor.danger()) == (second >= seconds)
    assert words in host.monitor.danger()
    host.monitor.watch(1)
    assert host.monitor.danger() is None
