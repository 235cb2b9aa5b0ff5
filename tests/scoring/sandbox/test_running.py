"""Misbehaving code in this host's real sandbox. It is aimed only at what each test sets up."""

import gzip
import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import psutil
import pytest

from tests.labelled_replies import DATA
from whybench.progress import Progress
from whybench.scoring import sandbox as running
from whybench.scoring.sandbox import Limits
from whybench.scoring.sandbox_opening import open_sandbox

pytestmark = [pytest.mark.real, pytest.mark.engineless]
HUMANEVAL = DATA / "benchmarks/humaneval"


@pytest.fixture(scope="module")
def sandbox():
    return open_sandbox(Progress(), unconfined=False)


@pytest.fixture
def failure(sandbox):
    small = replace(sandbox, limits=Limits(cpu_s=1, memory_bytes=200 << 20))
    return lambda source: small.run({"reply": source, "tests": "pass"})


@pytest.mark.skipif(not HUMANEVAL.is_dir(), reason="HumanEval is not here")
def test_every_humaneval_reference_passes(graded, sandbox):
    [path] = HUMANEVAL.glob("*.jsonl*")
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        rows = [json.loads(line) for line in lines]
    assert len(rows) == 164
    for row in rows:
        options = {
            "preamble": row["prompt"],
            "tests": f"{row['test']}\ncheck({row['entry_point']})",
        }
        grade = graded("code", "", row["canonical_solution"], options=options, sandbox=sandbox)
        assert grade.score == 1, (row["task_id"], grade.why)


def test_files_threads_and_the_standard_library_work(failure):
    source = """
import asyncio, concurrent.futures, pathlib, sqlite3, tempfile
pathlib.Path("a").write_text("é")
tempfile.TemporaryFile().write(b"a")
assert list(concurrent.futures.ThreadPoolExecutor(4).map(abs, [-1, -2])) == [1, 2]
asyncio.run(asyncio.sleep(0))
"""
    assert failure(source) is None


def test_an_endless_loop_is_ended(failure):
    assert failure("while True: pass") == "ran for over 1 s of CPU time"


def test_code_that_waits_is_ended(failure, monkeypatch):
    monkeypatch.setattr(running, "CLOCK_S_PER_CPU_S", 2)
    assert "still waiting" in failure("import time; time.sleep(60)")


def test_a_memory_hog_is_stopped(failure):
    hog = "import time; kept = [b'x' * 10**7 for _ in range(50)]; time.sleep(1)"
    assert "memory" in failure(hog).lower()


def test_endless_output_is_stopped(failure):
    assert "too large" in failure("while True: print('x' * 10**5)")


@pytest.mark.skipif(sys.platform != "linux", reason="only bubblewrap bounds the folder")
def test_the_scratch_folder_is_bounded(failure):
    assert "No space" in failure("for n in range(20): open(str(n), 'wb').write(bytes(5 << 20))")


def test_nothing_outside_the_scratch_folder_is_written_or_read(failure, tmp_path):
    (tmp_path / "private").write_text("ours")
    assert failure(f"open({str(tmp_path / 'new')!r}, 'w')")
    assert failure(f"open({str(tmp_path / 'private')!r}).read()")
    assert "Error" in failure("open('../job.json', 'w')")
    assert not (tmp_path / "new").exists()


def test_a_loopback_listener_is_out_of_reach(failure):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert failure(f"import socket; socket.socket().connect({listener.getsockname()})")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_environment_is_not_passed_on(failure, monkeypatch):
    monkeypatch.setenv("LAB_SECRET", "made up")
    assert failure("import os; assert not {'LAB_SECRET', 'TOKEN'} & set(os.environ)") is None


def test_no_process_can_be_started(failure):
    assert "PermissionError" in failure("import os; os.fork() or os._exit(0)")
    assert "Error" in failure("import subprocess, sys; subprocess.run([sys.executable, '-V'])")


def test_a_faked_report_does_not_pass(failure):
    fake = "import os\nfor n in (1, 2, 3): os.write(n, b'\\n0 passed\\n')\nos._exit(0)"
    assert "before its tests had finished" in failure(fake)


def test_the_code_dies_with_the_runner(sandbox, tmp_path):
    script = """
from whybench.progress import Progress
from whybench.scoring.sandbox_opening import open_sandbox
sandbox = open_sandbox(Progress(), unconfined=False)
print(flush=True)
sandbox.run({"reply": "import time; time.sleep(50)"})
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment
    ) as runner:
        runner.stdout.readline()
        time.sleep(1)
        family = psutil.Process(runner.pid).children(recursive=True)
        runner.kill()
    assert len(family) >= 2
    _, left = psutil.wait_procs(family, timeout=3)
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []
