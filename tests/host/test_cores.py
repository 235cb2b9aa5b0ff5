import pytest

from whybench.host.describe import usable_cores

ALL = set(range(16))
EIGHT_CORES_OF_TWO_THREADS = {
    f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": f"{cpu % 8},{cpu % 8 + 8}\n"
    for cpu in ALL
}
HYBRID = {"sys/devices/cpu_core/cpus": "0-2,8-10\n"}


def capacities(*values):
    return {f"sys/devices/system/cpu/cpu{n}/cpu_capacity": f"{c}\n" for n, c in enumerate(values)}


def v1(quota):
    return {
        "proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/docker/unseen\n0::/\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us": f"{quota}\n",
        "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n",
    }


def v2(own, parent="max"):
    return {
        "proc/self/cgroup": "0::/jobs/ours\n",
        "sys/fs/cgroup/jobs/ours/cpu.max": f"{own} 100000\n",
        "sys/fs/cgroup/jobs/cpu.max": f"{parent} 100000\n",
    }


@pytest.mark.parametrize(
    ("allowed", "files", "cores"),
    [
        pytest.param(ALL, {}, 8, id="threads share a core"),
        pytest.param({0, 8, 1}, {}, 2, id="affinity"),
        pytest.param(ALL, HYBRID, 3, id="performance cores"),
        pytest.param({4, 5}, HYBRID, 2, id="pinned to efficiency cores"),
        pytest.param(ALL, v1(-1), 8, id="v1 without a quota"),
        pytest.param(ALL, v1(400000), 4, id="v1 in a container"),
        pytest.param(ALL, v2("max"), 8, id="v2 without a quota"),
        pytest.param(ALL, v2(250000), 2, id="rounded down"),
        pytest.param(ALL, v2(50000), 1, id="never none"),
        pytest.param(ALL, v2(600000, parent=300000), 3, id="an ancestor's quota"),
    ],
)
def test_cores_are_physical_and_ours_to_use(write_files, allowed, files, cores):
    assert usable_cores(allowed, write_files(EIGHT_CORES_OF_TWO_THREADS | files)) == cores


@pytest.mark.parametrize(
    ("values", "cores"),
    [
        pytest.param([718] * 5 + [997] * 5 + [731] * 5 + [1017] * 4 + [1024], 10, id="DGX Spark"),
        pytest.param([300] * 4 + [800] * 3 + [1024], 4, id="three kinds"),
        pytest.param([997] * 3 + [1024], 4, id="one kind"),
    ],
)
def test_an_arm_chips_little_cores_are_left_out(write_files, values, cores):
    assert usable_cores(set(range(len(values))), write_files(capacities(*values))) == cores
