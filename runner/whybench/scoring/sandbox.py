"""Runs a model's code where it can do no harm."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from whybench.scoring.sandbox_walls import (
    PYTHON,
    Walls,
    no_walls,
    numpy_files,
)
from whybench.scoring.scorer import NoGrade
from whybench.system.process import Child, log_tail
from whybench.system.process_table import PSUTIL_ERRORS

HARNESS = Path(__file__).with_name("sandbox_harness.py")
POLL_S = 0.01
# CPU time is what counts, so that a busy host changes no grade. The clock is for code that waits.
CLOCK_S_PER_CPU_S = 6


@dataclass(frozen=True)
class Limits:
    cpu_s: int = 10
    memory_bytes: int = 1 << 30
    file_bytes: int = 8 << 20  # for each file, and for the output


@dataclass(frozen=True)
class Sandbox:
    name: str  # bubblewrap, sandbox-exec or none
    walls: Walls
    limits: Limits = Limits()

    def run(self, parts: Mapping[str, str]) -> str | None:
        """Run named pieces of Python in turn, in one module. Returns why they failed, if they did.

        Raises NoGrade if they could not be started.
        """
        token = secrets.token_hex(16)
        with tempfile.TemporaryDirectory(prefix="whybench-", ignore_cleanup_errors=True) as name:
            log, folder = Path(name, "log"), Path(name, "job").resolve()
            command = self._prepared(folder, parts)
            environment = _environment(folder / "scratch") | {"TOKEN": token}
            with Child(command, log, environment) as child:
                excess = self._watch(child)
            reports = re.findall(f"^{token} (.*)", log.read_text(errors="replace"), re.MULTILINE)
            match reports:
                case []:
                    said = (
                        " ".join(log_tail(log, lines=2).split())
                        or excess
                        or "it gave no error message"
                    )
                    raise NoGrade(f"the sandbox did not start: {said}")
                case ["started", "passed"]:
                    return None
                case ["started", failure]:
                    return str(failure).removeprefix("failed ")
        return excess or self._ending(child.wait())

    def _prepared(self, folder: Path, parts: Mapping[str, str]) -> list[str | Path]:
        (folder / "scratch").mkdir(parents=True)
        (folder / "packages").mkdir()
        for path in numpy_files():
            (folder / "packages" / path.name).symlink_to(path)
        job = {
            "parts": parts,
            "limits": asdict(self.limits),
            "confined": self.walls is not no_walls,
        }
        (folder / "job.json").write_text(json.dumps(job))
        harness = shutil.copy(HARNESS, folder)
        return [*self.walls(folder), PYTHON, "-P", "-S", "-B", harness, folder / "job.json"]

    def _watch(self, child: Child) -> str | None:
        """Wait until the program ends, or breaks a limit that the kernel does not keep."""
        clock_s = self.limits.cpu_s * CLOCK_S_PER_CPU_S
        deadline = time.monotonic() + clock_s
        while child.exit_status() is None:
            if time.monotonic() > deadline:
                return f"was still waiting after {clock_s} s"
            if sys.platform != "linux" and _resident_bytes(child) > self.limits.memory_bytes:
                return f"used over {self.limits.memory_bytes >> 20} MiB of memory"
            time.sleep(POLL_S)
        return None

    def _ending(self, status: int) -> str:
        if status == 128 + signal.SIGXCPU:
            return f"ran for over {self.limits.cpu_s} s of CPU time"
        return f"ended with status {status} before its tests had finished"


def _environment(scratch: Path) -> dict[str, str]:
    loader = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    return loader | {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONPATH": str(scratch.with_name("packages")),
        "OPENBLAS_NUM_THREADS": "1",  # each reserves memory too
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "MALLOC_ARENA_MAX": "1",  # or each thread would reserve 64 MiB of the memory limit
    }


def _resident_bytes(child: Child) -> int:
    with contextlib.suppress(*PSUTIL_ERRORS):
        return psutil.Process(child.pid).memory_info().rss if child.pid else 0
    return 0
