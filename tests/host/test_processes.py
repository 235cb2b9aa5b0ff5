import os

from tests.host.subject import MIB
from whybench.host.processes import Census, Process, ProcessTally, take_census

GB = 10**9


def census(taken_at, left_out=(), **processes):
    rows = {int(key[1:]): Process(name, 1, *use) for key, (name, *use) in processes.items()}
    return Census(taken_at, rows, frozenset(left_out))


def test_programs_are_ranked_by_what_they_used_meanwhile():
    tally = ProcessTally(census(0, p1=("old", 900, GB), p2=("cc", 5, 1)))
    tally.add(census(1, p1=("old", 900.01, GB), p2=("cc", 6, 1), p3=("cc", 1, 2 * GB)))
    tally.add(census(2, p1=("old", 900.01, GB), p4=("new", 0.5, 1)))
    assert list(tally.top_cpu_cores().items()) == [("cc", 1), ("new", 0.25)]
    assert tally.top_memory_bytes() == {"cc": 2 * GB + 1, "old": GB}


def test_one_census_alone_tells_nothing():
    tally = ProcessTally(first := census(0, p1=("cc", 5, GB)))
    tally.add(first)
    tally.add(None)
    assert (tally.top_cpu_cores(), tally.top_memory_bytes()) == (None, None)


def test_an_engine_that_is_no_longer_watched_does_not_bring_its_past():
    tally = ProcessTally(census(0, left_out=[7]))
    tally.add(census(1, p7=("llama-server", 5000, 1)))
    assert tally.top_cpu_cores() == {}


def test_a_real_process_is_counted_unless_it_is_ours(engine):
    engine.tell("hold 20")
    engine.tell("burn 0.05")
    found = take_census().processes[engine.pid]
    assert (found.parent, found.cpu_s >= 0.03, found.rss_bytes > 20 * MIB) == (os.getpid(), 1, 1)
    assert not {engine.pid, os.getpid()} & take_census([engine.pid]).processes.keys()
