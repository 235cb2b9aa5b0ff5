"""Real processes, through the real /proc."""

import os
import sys

import pytest

from tests.host.subject import MIB
from whybench.host.engine_usage import ProcessTree
from whybench.host.linux.proc import Procfs
from whybench.host.readings import Unavailable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class ReadOnlyProcfs(Procfs):
    def reset_high_water(self, pid):
        return False


def peak_mib(tree):
    return tree.measure().peaks["rss_bytes"] / MIB


def test_a_mark_that_cannot_be_reset_counts_only_once_it_rises(engine):
    tree = ProcessTree(engine.pid, ReadOnlyProcfs())
    engine.tell("spike 40")
    tree.forget_peaks()
    assert peak_mib(tree) < 30
    engine.tell("spike 60")
    assert peak_mib(tree) > 60


def test_a_process_found_late_brings_neither_its_old_peak_nor_its_cpu_time(engine):
    tree = ProcessTree(engine.pid, Procfs())
    for command in ("spawn-from-thread", "child spike 60", "child burn 0.1"):
        engine.tell(command)
    tree.forget_peaks()
    cpu_before_s = tree.measure().cpu_s
    tree.grow(thorough=True)
    assert len(tree.pids) == 2
    assert peak_mib(tree) < 50
    assert tree.measure().cpu_s - cpu_before_s < 0.05


def test_a_childs_cpu_time_counts_once_before_and_after_it_ends(engine):
    tree = ProcessTree(engine.pid, Procfs())
    start_s = tree.measure().cpu_s
    engine.tell("spawn")
    engine.tell("child burn 0.15")
    tree.grow(thorough=True)
    running_s = tree.measure().cpu_s - start_s
    engine.tell("reap")
    assert running_s > 0.12
    assert tree.measure().cpu_s - start_s == pytest.approx(running_s, abs=0.1)
    assert tree.pids == {engine.pid}


def test_a_kernel_that_lists_no_children_is_searched_the_slow_way(engine, tmp_path):
    engine.tell("spawn")
    assert len(Procfs(root=tmp_path).children(engine.pid, thorough=True)) == 1


def test_a_zombie_is_not_an_engine_of_no_size(engine):
    engine.process.kill()
    os.waitid(os.P_PID, engine.pid, os.WEXITED | os.WNOWAIT)
    with pytest.raises(Unavailable, match="has ended"):
        ProcessTree(engine.pid, Procfs()).measure()


def test_a_recorded_status_and_an_awkward_name_are_read(recordings, write_files):
    stat = "1 (a) b) S 0 1 1 0 -1 0 9 9 9 9 100 50 20 5 20 0 1 0 7 0"
    root = write_files({"proc/1/stat": stat})
    (root / "proc/1/status").symlink_to(recordings / "linux/proc-pid_status.txt")
    usage = Procfs(root).usage(1)
    assert (usage.memory, usage.cpu_s) == ({"rss_bytes": 13252 * 1024}, 1.75)
