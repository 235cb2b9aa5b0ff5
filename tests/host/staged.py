"""A host whose readings and clock a test sets, and whose sampler moves only when told to."""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

from tests.host.libsystem import StandInLibSystem
from whybench.host import Monitor
from whybench.host import monitor as monitor_module
from whybench.host.macos.libsystem import LibSystem
from whybench.host.readings import Source
from whybench.host.sources import Sources

GB = 10**9


class StagedHost:
    def __init__(self, readings):
        self.readings = readings
        self.engine = {"resident": GB, "footprint": GB}
        self.clock_s = 100.0
        self.asleep_s = 0.0

    def elapse(self, seconds, **readings):
        self.clock_s += seconds
        self.readings.update(readings)

    def sample(self, **readings):
        self.elapse(1, **readings)
        return self.monitor.sample()

    def trial(self, seconds=1, tokens=None, **readings):
        self.monitor.begin_trial()
        self.elapse(seconds, **readings)
        return self.monitor.end_trial(tokens=tokens)


@contextmanager
def staged(monkeypatch, readings):
    host = StagedHost(readings)
    clock = SimpleNamespace(monotonic=lambda: host.clock_s, process_time=float, sleep=host.elapse)
    clock.time = lambda: host.clock_s + host.asleep_s
    monkeypatch.setattr(monitor_module, "time", clock)
    monkeypatch.setattr(monitor_module, "take_census", lambda _: None)
    monkeypatch.setattr(monitor_module, "SAMPLE_INTERVAL_S", 3600)
    sources = Sources(
        LibSystem(StandInLibSystem(processes={1: host.engine})),
        ("rss_bytes", "footprint_bytes", "engine_cpu_s"),
        [
            Source("stage", tuple(readings), lambda _: dict(host.readings)),
            Source("the clocks", ("slept_s",), lambda _: {"slept_s": host.asleep_s}),
        ],
        {"cpu_temperature_c": "no sensor", "on_battery": "no battery"},
        {"wired_bytes": 32 * GB},
    )
    with Monitor(lambda _: None, lambda: nullcontext(sources)) as host.monitor:
        host.monitor.watch(1)
        yield host
