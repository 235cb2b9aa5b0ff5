import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.host.nvml import StandInNvml
from tests.host.staged import staged
from tests.host.subject import Subject

RECORDINGS = Path(__file__).parents[2] / "../shared/data/telemetry"


@pytest.fixture
def recordings():
    if not RECORDINGS.is_dir():
        pytest.skip("the telemetry recordings are not in ../shared/data")
    return RECORDINGS


@pytest.fixture
def write_files(tmp_path):
    """Lays out a stand-in for / and returns its root."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return write


@pytest.fixture(autouse=True)
def nvml(monkeypatch):
    """NVML with no cards, until a test adds some."""
    library = StandInNvml()
    monkeypatch.setitem(sys.modules, "pynvml", library)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return library


@pytest.fixture
def engine():
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("subject.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        subject = Subject(run)
        subject.tell("hold 0")
        yield subject


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """Installs a shell script as a program. Nothing else is on the PATH, but `cat`."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "cat").symlink_to(shutil.which("cat"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr("whybench.host.macos.tools.SYSTEM_PATH", str(folder))

    def install(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return install


@pytest.fixture
def mac_programs(programs, recordings):
    start = f"cd '{recordings}/macos';"
    programs("vm_stat", f"{start} cat vm_stat-mte-swapping.txt")
    programs("ioreg", f"{start} cat ioreg-m3ultra-excerpt.txt")
    programs("pmset", f'{start} [ "$2" ] && cat pmset-batt-battery.txt || cat pmset-custom.txt')


@pytest.fixture
def stage(monkeypatch):
    with contextlib.ExitStack() as stack:
        yield lambda **readings: stack.enter_context(staged(monkeypatch, readings))
