"""Hogs beside a real engine. They are told from other load by their names."""

import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, nullcontext

import pytest

from tests import real
from whybench.engines import Load
from whybench.host import Monitor
from whybench.records.settings import GREEDY, Settings

pytestmark = [
    pytest.mark.real,
    pytest.mark.skipif(sys.platform != "linux", reason="a Mac's census is taken every 10 s"),
]
HOG_BYTES = 1500 * 10**6
HOGS = {
    "cpu": "print(flush=True)\nwhile not select.select([0], [], [], 0)[0]: pass",
    "memory": f"held = b'x' * {HOG_BYTES}; print(flush=True); input()",
}


@contextmanager
def hog(name, code):
    code = f"import select; open('/proc/self/comm', 'wb', 0).write(b'{name}')\n{code}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-S", "-c", code], **pipes) as process:
        process.stdout.readline()
        try:
            yield
        finally:
            process.kill()


def test_hogs_show_in_the_trials_that_they_overlapped_and_in_no_others(tmp_path):
    engine = real.engine("llama.cpp")
    load = Load(str(real.model(engine.format).path))
    launch = engine.complete(load, Settings(context=256, threads=1))
    settings = Settings(**GREEDY, max_tokens=8, sampler_seed=1)
    names = {kind: f"{kind}-{uuid.uuid4().hex[:6]}" for kind in HOGS}
    plan = [None, "cpu", None, "memory", None]
    trials, samples = [], []

    with engine.start(load, launch, tmp_path / "log") as server, Monitor(samples.append) as monitor:
        monitor.watch(server.pid)
        for kind in plan:
            with hog(names[kind], HOGS[kind]) if kind else nullcontext():
                monitor.begin_trial()
                enough, deadline = len(samples) + 2, time.monotonic() + 60
                while len(samples) < enough or not any(
                    "top_cpu_cores" in sample for sample in samples[enough - 1 :]
                ):
                    assert time.monotonic() < deadline
                    assert not server.ask(server.body("Count to fifty.", settings)).failure
                trials.append(monitor.end_trial())

    for kind, trial in zip(plan, trials, strict=True):
        assert (names["cpu"] in trial.top_cpu_cores) == (kind == "cpu")
        assert (names["memory"] in trial.top_memory_bytes) == (kind == "memory")
        assert trial.counters["engine_cpu_s"] > 0
        assert trial.peak_memory_bytes < HOG_BYTES / 2
    busy, full = trials[plan.index("cpu")], trials[plan.index("memory")]
    assert busy.background_cpu_cores > busy.top_cpu_cores[names["cpu"]] / 2
    assert full.top_memory_bytes[names["memory"]] == pytest.approx(HOG_BYTES, rel=0.05)
    assert full.before["system_memory_used_bytes"] > HOG_BYTES
