import time
from contextlib import nullcontext

import pytest

from tests.host.libsystem import StandInLibSystem
from whybench.host import Monitor
from whybench.host.macos.libsystem import LibSystem
from whybench.host.monitor import REUSE_S
from whybench.host.processes import portable_load
from whybench.host.sources import Sources

OF_ENGINE = ("rss_bytes", "footprint_bytes", "engine_cpu_s")


def trial_on(library, during=lambda: None):
    sources = Sources(LibSystem(library), OF_ENGINE, [portable_load()])
    with Monitor(lambda _: None, lambda: nullcontext(sources)) as monitor:
        monitor.watch(1)
        monitor.begin_trial()
        during()
        time.sleep(REUSE_S)
        return monitor.end_trial()


@pytest.mark.parametrize(
    ("resident", "footprint", "best"),
    [(132, 1106, (1106 + 2, "footprint")), (5000, 2500, (5000 + 1, "RSS"))],
)
def test_the_larger_of_footprint_and_rss_is_the_trees_memory(resident, footprint, best):
    shell = {"resident": 1, "footprint": 2}
    server = {"parent": 1, "resident": resident, "footprint": footprint}
    stranger = {"resident": 10**6, "footprint": 10**6}
    telemetry = trial_on(StandInLibSystem(processes={1: shell, 2: server, 3: stranger}))
    assert (telemetry.peak_memory_bytes, telemetry.peak_memory_source) == best
    assert telemetry.peak_rss_bytes == resident + 1


def test_a_footprint_spike_counts_and_the_loads_peak_does_not():
    server = {"resident": 1, "footprint": 100, "interval_peak": 900, "lifetime_peak": 900}

    def spike():
        server["interval_peak"] = max(server["interval_peak"], 300)

    assert trial_on(StandInLibSystem(processes={1: server}), spike).peak_memory_bytes == 300


def test_without_the_private_reset_call_an_old_peak_is_ignored():
    server = {"resident": 1, "footprint": 100, "interval_peak": 900}
    library = StandInLibSystem(processes={1: server})
    library.proc_reset_footprint_interval = None
    assert trial_on(library).peak_memory_bytes == 100


def test_cpu_time_is_converted_from_mach_ticks():
    ticks = {"user": 24_000_000, "system": 12_000_000, "child_user": 6_000_000}
    assert LibSystem(StandInLibSystem(processes={1: ticks})).usage(1).cpu_s == pytest.approx(1.75)


def test_a_zombie_has_no_memory_to_report():
    zombie = {"resident": 5, "footprint": 5, "exit": 1}
    assert (
        "has ended" in trial_on(StandInLibSystem(processes={1: zombie})).missing["peak_rss_bytes"]
    )
