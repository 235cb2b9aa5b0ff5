import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.host.nvml import Card
from whybench.host import check_host, checks
from whybench.host.processes import Census, Process
from whybench.system.installs.cache import cache_folder
from whybench.system.process import Child

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="stages Linux's files")
GB = 10**9


@pytest.fixture(autouse=True)
def bare_host(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "ROOT", tmp_path)
    monkeypatch.setattr(checks, "WINDOW_S", 0)
    monkeypatch.setattr(checks, "IDLE_ENGINE_BYTES", 1)


def found(kind, model_bytes=None, folders=(), **options):
    everything = check_host(model_bytes=model_bytes, folders=folders, **options)
    return [f"{each.what} {each.remedy}" for each in everything if each.kind == kind]


def about(pid, **options):
    everything = check_host(model_bytes=None, folders=[], **options)
    return [each.kind for each in everything if f"process {pid}," in each.what]


def test_a_battery_and_low_power_mode_each_have_a_remedy(write_files):
    assert found("battery") == found("low-power") == []
    write_files(
        {
            "sys/class/power_supply/BAT0/type": "Battery\n",
            "sys/class/power_supply/BAT0/status": "Discharging\n",
            "sys/firmware/acpi/platform_profile": "low-power\n",
        }
    )
    assert "Plug it in" in found("battery")[0]
    assert "Turn it off" in found("low-power")[0]


def test_a_model_must_fit_the_host_its_cgroup_or_its_gpus(write_files, nvml):
    assert found("memory", model_bytes=10**6) == []
    assert "110.0 TB" in found("memory", model_bytes=10**14)[0]
    files = {"max": "1000000", "current": "0", "stat": "a 0\nactive_file 0\ninactive_file 0\n"}
    write_files({f"sys/fs/cgroup/memory.{name}": text for name, text in files.items()})
    write_files({"proc/self/cgroup": "0::/\n"})
    assert "1 MB of memory under this cgroup's limit" in found("memory", model_bytes=10**6)[0]
    nvml.cards = [Card(free=8 * GB), Card(free=4 * GB)]
    assert found("memory", model_bytes=10 * GB) == []
    assert "12.0 GB of GPU memory" in found("memory", model_bytes=12 * GB)[0]


@pytest.mark.parametrize(("free", "warnings"), [(GB // 2, 1), (50 * GB, 0)])
def test_a_disk_that_is_nearly_full_is_named_once(tmp_path, monkeypatch, free, warnings):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    assert len(found("disk", folders=[tmp_path / "not/yet/made", tmp_path])) == warnings


@pytest.mark.parametrize(("cpu_s", "named"), [(0.9, True), (0.2, False)])
def test_a_busy_program_is_named(monkeypatch, cpu_s, named):
    censuses = iter(Census(at, {9: Process("backupd", 1, at * cpu_s, 1)}) for at in (0, 1))
    monkeypatch.setattr(checks, "take_census", lambda *_: next(censuses))
    assert any("backupd (0.9 cores)" in each for each in found("busy")) == named


@pytest.mark.parametrize(("installed", "kind"), [(False, "engine"), (True, "leftover")])
def test_an_engine_is_reported_and_left_running(tmp_path, installed, kind):
    program = (cache_folder("environments") if installed else tmp_path) / "llama-server"
    program.symlink_to(shutil.which("sh"))
    command = [program, "-c", "echo; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        engine.stdout.readline()
        assert about(engine.pid) == [kind]
        assert engine.poll() is None


def test_another_rounds_engine_is_no_leftover(tmp_path):
    program = cache_folder("environments") / "llama-server"
    program.symlink_to(shutil.which("sh"))
    with Child([program, "-c", "sleep 60; exit"], tmp_path / "log") as engine:
        assert about(engine.pid) == ["engine"]


def test_only_a_build_that_was_abandoned_is_a_leftover():
    (folder := cache_folder("models") / "unfinished-m").mkdir()
    assert not any(f"cache prune {folder.name}" in each for each in found("leftover"))
    os.utime(folder, (0, 0))
    assert any(f"cache prune {folder.name}" in each for each in found("leftover"))
