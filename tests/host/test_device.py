import threading
import time

from whybench.host.waiting import Device

FOREVER_S = 3600  # a test that waited this long would never end
READING = "an answer"
LATE = "no answer"


def test_a_hang_is_waited_for_once_and_the_device_is_used_again_when_it_wakes(monkeypatch):
    awake, calls = threading.Event(), []

    def probe(pids):
        calls.append(pids)
        awake.wait()
        return READING

    with Device("the driver", probe, LATE) as device:
        assert device.ask({1}, 0)() == LATE
        with monkeypatch.context() as later:
            an_hour_on = time.monotonic() + FOREVER_S
            later.setattr(time, "monotonic", lambda: an_hour_on)
            assert device.ask({2}, FOREVER_S)() == LATE
        collect = device.ask({3}, FOREVER_S)
        awake.set()
        assert collect() == READING
    assert calls == [{1}]


def test_a_device_that_was_too_slow_last_time_is_not_waited_for(monkeypatch):
    clock, awake = [0.0], threading.Event()
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])

    def probe(_):
        if clock[0]:
            awake.wait()
        clock[0] += 2 * FOREVER_S
        return READING

    with Device("the driver", probe, LATE) as device:
        assert device.ask((), 9 * FOREVER_S)() == READING
        assert device.ask((), FOREVER_S)() == LATE
        awake.set()


def test_a_recent_answer_is_used_again_only_on_request():
    answers = iter("abc")
    with Device("the driver", lambda _: next(answers), LATE) as device:
        asked = [device.ask((), FOREVER_S, reuse_s)() for reuse_s in (FOREVER_S, FOREVER_S, 0)]
    assert asked == ["a", "a", "b"]
