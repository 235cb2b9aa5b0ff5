"""What the monitor costs on this host, in CPU time, so that other load barely moves the figures.

    .venv/bin/python benchmarks/telemetry_cost.py

Fails if the sampler takes 1% of a core, or if the monitor's memory grows with the trials.
"""

import json
import os
import subprocess
import sys
import time

import psutil

from whybench.host import Monitor
from whybench.host.monitor import REUSE_S

TRIALS = 50_000
SPACED_TRIALS = 500
SAMPLING_S = 20
MAX_SHARE = 0.01
MAX_GROWTH = 1.05  # Python takes memory a mebibyte at a time, which is 2 or 3% of this process
SERVER = """
import sys, threading
for _ in range(64):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print(flush=True)
sys.stdin.read()
"""


def cpu_s():
    """With that of the programs that probes ran. A Mac's two sensor processes are left out."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def trial_ms(monitor, trials, pause_s=0):
    spent_s = 0
    for _ in range(trials):
        if pause_s:
            time.sleep(pause_s)
        started = cpu_s()
        monitor.begin_trial()
        monitor.end_trial()
        spent_s += cpu_s() - started
    return spent_s / trials * 1000


def sampler_share():
    started = cpu_s()
    time.sleep(SAMPLING_S)
    return (cpu_s() - started) / SAMPLING_S


def main():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as engine,
        Monitor(json.dumps) as monitor,
    ):
        engine.stdout.readline()
        monitor.watch(engine.pid)
        share = sampler_share()
        spaced_ms = trial_ms(monitor, SPACED_TRIALS, 2 * REUSE_S)
        before = psutil.Process().memory_info().rss
        close_ms = trial_ms(monitor, TRIALS)
        growth = psutil.Process().memory_info().rss / before
        monitor.begin_trial()
        line = monitor.end_trial().model_dump_json()
    print(f"Sampler, among {len(psutil.pids())} processes: {share:.2%} of a core")
    print(f"A trial straight after another: {close_ms:.2f} ms; after a pause: {spaced_ms:.2f} ms")
    print(f"Memory after {TRIALS:,} trials: {growth:.3f} times that before")
    print(f"A trial's telemetry: {len(line):,} bytes")
    return share >= MAX_SHARE or growth > MAX_GROWTH


if __name__ == "__main__":
    sys.exit(main())
