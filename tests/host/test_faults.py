"""No probe or check of the host may end a round, whether it raises, hangs or talks nonsense."""

import inspect
import itertools
import json
import math
import os
import platform
import re
import sys
import threading
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import psutil
import pynvml
import pytest

from tests.host.libsystem import StandInLibSystem
from tests.host.nvml import Card
from tests.host.test_parsers import CARD, CPU, IOREG, MEMINFO, RAPL, VM_STAT
from tests.scripted.lab import eventually, read_lines
from tests.scripted.simulated import (
    Listener,
    SimulatedEngine,
    executed,
    numbered_tests,
    planned,
    rig,
)
from whybench.host import Monitor, check_host, checks, nvidia, processes, waiting
from whybench.host import monitor as monitor_module
from whybench.host.describe import describe_linux
from whybench.host.engine_usage import ProcessTable, Usage
from whybench.host.linux import proc
from whybench.host.macos import sensors, tools
from whybench.host.macos.libsystem import LibSystem
from whybench.host.sleep import inhibitors
from whybench.host.sources import Sources, linux_sources, mac_sources
from whybench.records.telemetry import RATES
from whybench.workflows.request import request_from_flags
from whybench.workflows.round import run_round

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stages Linux's files")
LINUX = {
    "proc/meminfo": MEMINFO,
    "proc/vmstat": "a 1\npswpin 3\npswpout 5\npgmajfault 7\noom_kill 0\n",
    "proc/stat": "cpu  100 0 0 9 9 0 0 50 7 0\n",
    **{f"proc/pressure/{of}": "some total=1\nfull total=1\n" for of in ("cpu", "memory", "io")},
    "proc/cpuinfo": "model name: x\n",
    "proc/self/cgroup": "0::/\n",
    "sys/fs/cgroup/memory.max": "1000",
    "sys/fs/cgroup/memory.current": "10",
    "sys/fs/cgroup/memory.stat": "a 0\nactive_file 0\ninactive_file 0\n",
    "sys/fs/cgroup/cpu.max": "5 10",
    "sys/fs/cgroup/cpu.stat": "throttled_usec 1\n",
    "sys/class/hwmon/hwmon0/name": "k10temp",
    "sys/class/hwmon/hwmon0/temp1_input": "71250",
    "sys/class/power_supply/BAT0/type": "Battery",
    "sys/class/power_supply/BAT0/status": "Full",
    "sys/firmware/acpi/platform_profile": "balanced",
    f"{CPU}/thermal_throttle/package_throttle_count": "6",
    f"{RAPL}/name": "package-0",
    f"{RAPL}/max_energy_range_uj": "1000",
    f"{RAPL}/energy_uj": "9",
    f"{CARD}/mem_info_vram_used": "2048",
}
PAGES = "Pages free: 1.\nPages speculative: 2.\nPages inactive: 4.\n"
MAC_OUTPUT = {"vm_stat": PAGES + VM_STAT, "ioreg": IOREG, "pmset": "Now drawing from 'AC Power'"}
MAC_SYSCTLS = {"hw.memsize": 2**34, "vm.swapusage": bytes(32)}
MAC_SENSORS = {"Tp01": 60, "energy": [], "gpu_states": [], "gpu_hz": []}
NONSENSE = (math.nan, math.inf, -1, 2**64 - 1, "N/A", None, [])
REASONS = {"raise": "it broke", "hang": "answer", "nonsense": "cannot be right|probe failed"}
ENGINE = os.getpid()


@pytest.fixture(params=REASONS)
def fault(request, monkeypatch):
    """Stands in for any probe. It is given the readings that it should make nonsense of."""
    released, values = threading.Event(), itertools.cycle(NONSENSE)

    def misbehave(*_, gives=(), **__):
        if request.param == "raise":
            raise SystemError("it broke")
        if request.param == "hang":
            released.wait()
        return {name: next(values) for name in gives} if gives else math.nan

    misbehave.reason, misbehave.hangs = REASONS[request.param], request.param == "hang"
    monkeypatch.setattr(monitor_module, "SAMPLE_INTERVAL_S", 3600)
    monkeypatch.setattr(monitor_module, "REUSE_S", 0)
    for patience in ("DEVICE_PATIENCE_S", "KERNEL_PATIENCE_S"):
        monkeypatch.setattr(monitor_module, patience, 0.01 if misbehave.hangs else 30)
    yield misbehave
    released.set()


@pytest.fixture
def hosts(write_files, nvml, monkeypatch):
    """Ways to open the sources of each kind of host, all of whose probes work."""
    root = write_files(LINUX)
    monkeypatch.setattr(tools, "run", lambda command: MAC_OUTPUT[command[0]])
    monkeypatch.setattr(sensors.Worker, "ask", lambda _: MAC_SENSORS)
    monkeypatch.setattr(processes, "_from_proc", dict)

    def linux(*cards):
        nvml.cards = cards
        return linux_sources(root)

    def mac():
        library = StandInLibSystem(MAC_SYSCTLS, {ENGINE: {"resident": 1}})
        return mac_sources(LibSystem(library), ExitStack())

    return [lambda: linux(Card()), linux, mac]


def broken_sources(open_host, fault):
    """Yield the host's sources with each probe broken in turn, and the readings that it owes."""
    whole = open_host()
    assert not whole.reasons, "stage this probe's files or library, above"
    for at, source in enumerate(whole.found):
        sources = open_host()
        sources.found[at] = source._replace(probe=lambda _, of=source: fault(gives=of.gives))
        yield (source.name, source.gives), sources, source.gives
    for method in (name for name in vars(ProcessTable) if not name.startswith("_")):
        sources = open_host()
        setattr(sources.processes, method, fault)
        if method == "usage" and fault.reason == REASONS["nonsense"]:
            sizes = dict.fromkeys(sources.of_engine, math.inf)
            sources.processes.usage = lambda _, sizes=sizes: Usage(0, -1, sizes, sizes)
        # The other methods have no reading of their own to be null.
        yield (type(sources.processes), method), sources, sources.of_engine * (method == "usage")


@contextmanager
def round_on(sources, folder):
    """Run a round of two trials. Yield their telemetry, and the monitor, which is still open."""
    rigs = [rig(SimulatedEngine(lambda *_: "ok"))]
    with Monitor(lambda _: None, lambda: nullcontext(sources)) as monitor:
        monitor.watch(ENGINE)
        saved = executed(planned(folder, rigs, numbered_tests(2)), rigs, host=monitor)
        trials = read_lines(saved.folder / "trials.jsonl")
        assert [trial["score"] for trial in trials] == [1, 1]
        monitor.watch(ENGINE)
        monitor.sample()
        yield [trial["telemetry"] for trial in trials], monitor


def test_a_round_outlives_each_probe_and_its_readings_are_null_with_a_reason(
    fault, hosts, tmp_path
):
    seen = set()
    for probe, sources, owed in (each for host in hosts for each in broken_sources(host, fault)):
        if probe in seen:
            continue
        seen.add(probe)
        with round_on(sources, tmp_path / str(len(seen))) as (trials, monitor):
            sample = json.loads(json.dumps(monitor.sample(), allow_nan=False))
            for name in owed:
                assert sample[name] is None, (probe, name)
                assert re.search(fault.reason, sample["missing"][name]), (probe, name)
            for trial, name in itertools.product(trials, owed):
                parts = [trial, *(trial.get(key, {}) for key in ("before", "after", "counters"))]
                assert {part.get(name) for part in parts} == {None}, (probe, name)
                assert name in trial["missing"] or name == "gpu_resets", (probe, name)
            spared = {name for source in sources.found for name in source.gives} - {*owed, *RATES}
            eventually(lambda on=monitor, names=spared: not names & failed(on, fault))
    assert len(seen) >= 25


def failed(monitor, fault):
    missing = monitor.sample()["missing"]
    return {name for name in missing if re.search(fault.reason, missing[name])}


def test_a_round_outlives_each_probe_that_does_not_start(fault, hosts, tmp_path, monkeypatch):
    add, started = Sources.add, []
    with mock.patch.object(Sources, "add", lambda _, __, *names: started.append(names)):
        hosts_probes = [(host, started.pop()) for host in hosts[::2] if host() for _ in started[:]]
    assert len(hosts_probes) >= 15
    for at, (open_host, owed) in enumerate(hosts_probes):

        def add_broken(sources, find, *names, owed=owed):
            with mock.patch.object(
                waiting, "LIMIT_S", 0.01 if names == owed and fault.hangs else 30
            ):
                add(sources, (lambda: int(fault())) if names == owed else find, *names)

        monkeypatch.setattr(Sources, "add", add_broken)
        with round_on(open_host(), tmp_path / str(at)) as (_, monitor):
            for name in owed:
                assert re.search(fault.reason, monitor.coverage().unavailable[name]), name


def test_a_round_outlives_its_census(fault, hosts, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "_from_proc", fault)
    with round_on(hosts[0](), tmp_path / "results") as (trials, _):
        assert all(trial.get("top_cpu_cores") is None for trial in trials)
        assert all(
            "processes was not read" in trial["missing"]["top_cpu_cores"] for trial in trials
        )


def test_each_check_that_fails_is_a_concern_and_no_error(fault, monkeypatch):
    monkeypatch.setattr(waiting, "LIMIT_S", 0.02 if fault.hangs else 30)
    monkeypatch.setattr(checks, "WINDOW_S", 0)
    monkeypatch.setattr(processes, "_from_proc", dict)
    found = inspect.getmembers(checks, inspect.isgeneratorfunction)
    assert len(found) >= 8
    for name, _ in found:
        with mock.patch.object(checks, name, fault):
            concerns = check_host(model_bytes=1, folders=[])
        failures = [each.what for each in concerns if each.kind == "unchecked"]
        assert any(re.search(fault.reason, what) for what in failures), name


def test_the_host_is_described_although_its_files_cannot_be_read(fault, write_files, monkeypatch):
    root = write_files(LINUX)
    monkeypatch.setattr(waiting, "LIMIT_S", 0.02 if fault.hangs else 30)
    with monkeypatch.context() as patch:
        patch.setattr(type(root), "read_text", fault)
        patch.setattr(psutil, "virtual_memory", fault)
        host = describe_linux("linux-64", {0, 1}, root)
    assert (host.cpu, host.cores, host.memory_bytes > 10**8) == ("unknown CPU", 2, True)


def test_a_whole_round_completes_where_everything_is_broken_and_says_so(lab, nvml, monkeypatch):
    broken = mock.Mock(side_effect=SystemError("it broke"))
    for name in ("virtual_memory", "pids", "cpu_times", "process_iter"):
        monkeypatch.setattr(psutil, name, broken)
    for name in ("children", "cmdline", "net_connections"):
        monkeypatch.setattr(psutil.Process, name, broken)
    monkeypatch.setattr(proc.KeptFile, "read", lambda _: b"\xff -1")
    monkeypatch.setattr(nvidia, "_has_nvidia_card", lambda _: True)
    nvml.refuse("nvmlInit", error=pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    flags = {"launch": lab.launch()[1], "suite": ["four.jsonl"], "order": "fixed"}
    summary = run_round(request_from_flags(flags, heard := Listener()), heard)

    assert summary.status == "complete"
    assert "on the CPU, because the NVIDIA driver does not work" in heard.warnings[0]
    assert any("Could not check the other programs" in each for each in heard.warnings)
    (folder,) = lab.folder.glob("results/*/trials.jsonl")
    telemetry = read_lines(folder)[0]["telemetry"]
    assert "probe failed" in telemetry["missing"]["system_memory_used_bytes"]
    assert "version mismatch" in folder.with_name("report.html").read_text()


def test_a_mac_needs_psutil_for_no_memory_and_reads_each_cores_time(hosts, monkeypatch):
    core = mock.Mock(user=1, nice=2, system=4)
    monkeypatch.setattr(psutil, "virtual_memory", mock.Mock(side_effect=RuntimeError))
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu=False: [core] * 2 if percpu else core)
    readings = {name: each for source in hosts[2]().found for name, each in source.read().items()}
    assert (readings["system_memory_used_bytes"], readings["cpu_busy_s"]) == (2**34 - 7 * 2**14, 14)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert "115 kB of memory is free" in next(checks._memory(10**9)).what


def test_under_wsl_sleep_is_not_measured_and_the_start_says_so(hosts, tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "release", lambda: "6.6.87.2-microsoft-standard-WSL2")
    monkeypatch.setattr("shutil.which", {"systemd-inhibit": "there"}.get)
    monkeypatch.setattr("whybench.host.sleep.SYSTEMD_RUNS", tmp_path)
    assert "wsl" in [concern.kind for concern in check_host(model_bytes=None, folders=[])]
    assert inhibitors() == []
    with round_on(hosts[0](), tmp_path / "results") as (trials, monitor):
        assert [trial.get("slept_s") for trial in trials] == [None, None]
        assert "Windows pauses WSL" in monitor.coverage().unavailable["slept_s"]
