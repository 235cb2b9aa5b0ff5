import os

import pytest

from whybench.host.linux import cgroup, proc
from whybench.host.readings import Unavailable
from whybench.host.sources import linux_sources

GIB = 2**30


@pytest.fixture
def root(recordings, write_files):
    names = {f"proc/{name}": f"proc-{name}" for name in ("meminfo", "vmstat", "stat")}
    names |= {f"proc/pressure/{name}": f"pressure-{name}" for name in ("cpu", "memory", "io")}
    folder = recordings / "linux"
    return write_files({path: (folder / f"{names[path]}.txt").read_text() for path in names})


def test_recorded_kernel_counters(root):
    ticks = os.sysconf("SC_CLK_TCK")
    assert proc.memory(root).read()["system_memory_used_bytes"] == (3997272 - 3386876) * 1024
    assert proc.paging(root).read()["major_faults"] == 1713
    assert proc.cpu_time(root).read() == {
        "cpu_busy_s": (6002 + 152 + 8398 + 1174) / ticks,
        "steal_s": 0,
    }
    assert proc.stalls(root).read() == {
        "cpu_stall_s": 14.036781,
        "memory_stall_s": 0,
        "io_stall_s": 159.229614,
    }


def test_swap_is_in_bytes_and_steal_is_not_busy_time(write_files):
    root = write_files(
        {"proc/vmstat": "a 1\npswpin 3\npswpout 5\n", "proc/stat": "cpu  100 0 0 9 9 0 0 50 7 0\n"}
    )
    paging, page = proc.paging(root).read(), os.sysconf("SC_PAGE_SIZE")
    assert (paging["swap_in_bytes"], paging["swap_out_bytes"]) == (3 * page, 5 * page)
    assert paging["oom_kills"].lasting
    assert proc.cpu_time(root).read() == {"cpu_busy_s": 1, "steal_s": 0.5}


def test_a_file_that_is_absent_or_garbled_costs_only_its_readings(root):
    (root / "proc/pressure/io").unlink()
    (root / "proc/meminfo").write_text("?")
    sources = linux_sources(root)
    readings = {name: each for source in sources.found for name, each in source.read().items()}
    assert "No such file" in sources.reasons["memory_stall_s"]
    assert "probe failed" in readings["swap_used_bytes"].reason
    assert readings["major_faults"] == 1713


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b\n",
            "sys/fs/cgroup/a/b/memory.max": "max\n",
            "sys/fs/cgroup/a/memory.max": f"{4 * GIB}\n",
            "sys/fs/cgroup/a/memory.current": f"{4 * GIB}\n",
            "sys/fs/cgroup/a/memory.stat": f"anon 1\ninactive_file {2 * GIB}\nactive_file {GIB}\n",
        },
        {
            "proc/self/cgroup": "4:memory:/a\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
            "sys/fs/cgroup/memory/a/memory.limit_in_bytes": f"{4 * GIB}\n",
            "sys/fs/cgroup/memory/a/memory.usage_in_bytes": f"{4 * GIB}\n",
            "sys/fs/cgroup/memory/a/memory.stat": "rss 1\nactive_file 5\n"
            f"total_inactive_file {2 * GIB}\ntotal_active_file {GIB}\n",
        },
    ],
    ids=["version 2", "version 1"],
)
def test_a_cgroup_that_is_full_of_page_cache_is_not_full(write_files, files):
    limit = cgroup.memory_limit(write_files(files), host_bytes=64 * GIB)
    assert limit.limit_bytes == 4 * GIB
    assert cgroup.memory(limit).read() == {"cgroup_memory_used_bytes": GIB}


def test_time_lost_to_a_cpu_quota_is_read_only_where_there_is_one(write_files):
    root = write_files({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"})
    with pytest.raises(Unavailable, match="no cgroup limits"):
        cgroup.throttling(root)
    write_files(
        {"sys/fs/cgroup/cpu.max": "5 10", "sys/fs/cgroup/cpu.stat": "throttled_usec 2500\n"}
    )
    assert cgroup.throttling(root).read() == {"cgroup_throttled_s": 0.0025}
