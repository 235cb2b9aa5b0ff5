"""What whybench costs beside a bare loop and three other harnesses, on the same tests.

python -m benchmarks.harness.cost [RUNS [HARNESS…]]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.harness.peers import HARNESSES, HERE, PEERS, QUIET, write_tests
from whybench.reports.text import table
from whybench.reports.wording import figure

TESTS = 1000
MIB = 1 << 20
POLL_S = 0.05


@contextmanager
def instant_server():
    with subprocess.Popen([sys.executable, HERE / "instant_server.py"], stdout=-1) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.kill()


def watched(command, folder):
    """Runs it. Gives its seconds, and the resident memory of its processes over time."""
    own = {"WHYBENCH_HOST_LOCK": str(folder / "host.lock"), "HF_HOME": str(folder / "hf")}
    began, memory = time.perf_counter(), []
    with (folder / "output.log").open("w+") as log:
        environment = os.environ | QUIET | own
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        family = [process]
        while process.poll() is None:
            with suppress(psutil.Error):
                if len(memory) % 10 == 9:  # looking for children costs more than reading them
                    family = [process, *process.children(recursive=True)]
                memory.append((time.time(), sum(each.memory_info().rss for each in family)))
            with suppress(psutil.TimeoutExpired):
                process.wait(POLL_S)
        seconds = time.perf_counter() - began
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read()[-3000:]}")
    return seconds, memory


def measure(name, url):
    command = HARNESSES[name](url, TESTS)
    with tempfile.TemporaryDirectory() as scratch:
        write_tests(folder := Path(scratch), TESTS)
        seconds, memory = watched(command, folder)
        asked = httpx.get(f"{url}/tally", trust_env=False).json()
        assert len(asked) == TESTS, f"{name} asked {len(asked)} tests"
        help_s = None if "loop" in name else watched([command[0], "--help"], folder)[0]
    return {
        "whole command, s": seconds,
        "a trial, ms": 1000 * (asked[-1] - asked[0]) / (TESTS - 1),
        "peak in trials, MiB": max(rss for when, rss in memory if when <= asked[-1]) / MIB,
        "peak, MiB": max(rss for _, rss in memory) / MIB,
        "--help, s": help_s,
    }


def main(runs=3, *names):
    names = names or list(HARNESSES)
    with instant_server() as url, tempfile.TemporaryDirectory() as byte_code:
        # Users have their byte-code cached, so a first turn compiles it and is not counted.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=byte_code)
        _, *turns = [{name: measure(name, url) for name in names} for _ in range(1 + int(runs))]
    medians = {
        name: {
            what: value and median(turn[name][what] for turn in turns)
            for what, value in turns[0][name].items()
        }
        for name in names
    }
    rows = [[name, *(figure(v, ".2f") for v in own.values())] for name, own in medians.items()]
    print(table(["harness", *medians[names[0]]], rows), end="\n\n")
    ours = medians["whybench"]
    for what, rivals, most in [
        ("whole command, s", PEERS, 1),
        ("a trial, ms", ["bare httpx loop"], 3),
        ("--help, s", PEERS, 1),
    ]:
        if figures := {name: medians[name][what] for name in rivals if name in medians}:
            best = min(figures, key=figures.get)
            print(f"{what}: {ours[what] / figures[best]:.2f} times {best}'s (target: under {most})")


if __name__ == "__main__":
    main(*sys.argv[1:])
