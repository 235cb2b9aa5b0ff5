"""A scheduler and workers on loopback, each a process that the real command line started."""

import json
import os
import subprocess
import sys
import time

import psutil

OTHER_VERSION = "import whybench.version as v; v.__version__ = '0.0.1'; import whybench.__main__"


class Cluster:
    def __init__(self, lab):
        self.lab = lab
        self.processes = []
        self.workers = {}  # by the host's id

    def start_scheduler(self, *flags):
        self.scheduler = self._start("scheduler", "--listen", "127.0.0.1:0", *flags)
        self.address = announcement(self.scheduler)["scheduler"]

    def start_workers(self, *hosts, program=("-m", "whybench")):
        """Each name is a host, with a lock and a working folder of its own. Gives their ids."""
        started = [self._start("worker", self.address, host=h, program=program) for h in hosts]
        ids = [announcement(worker)["host"] for worker in started]
        self.workers |= zip(ids, started, strict=True)
        return ids

    def start_round(self, *flags):
        flags = ["--fleet", self.address, "--no-report", "--json", *flags]
        self.processes.append(self.lab.start("round", *flags))
        return self.processes[-1]

    def first_trial(self, coordinator, results="results"):
        """Waits for as long as a busy machine takes to start all those processes."""
        while not (trials := self.trials(results)):
            assert coordinator.poll() is None, coordinator.communicate()
            time.sleep(0.02)
        return trials[0]

    def trials(self, results="results"):
        """While the round is being written."""
        text = b"".join(p.read_bytes() for p in self.lab.folder.glob(f"{results}/*/trials.jsonl"))
        return [json.loads(line) for line in text.split(b"\n")[:-1]]

    def hosts_at_first(self, results="results"):
        (path,) = self.lab.folder.glob(f"{results}/*/round.json")
        arms = json.loads(path.read_text())["arms"]
        return {arm["requested"]["name"]: arm["host"]["fleet_id"] for arm in arms}

    def family(self, host):
        return [child.pid for child in psutil.Process(self.workers[host].pid).children(True)]

    def close(self):
        for process in self.processes:
            process.kill()
        for process in self.processes:
            printed = process.communicate()[1]
            assert "Traceback" not in printed, printed

    def _start(self, *arguments, host="scheduler", program=("-m", "whybench")):
        folder = self.lab.folder.parent / host
        folder.mkdir(exist_ok=True)
        self.processes.append(
            subprocess.Popen(
                [sys.executable, *program, "fleet", *map(str, arguments), "--json"],
                cwd=folder,
                env=os.environ | {"WHYBENCH_HOST_LOCK": str(folder / "host.lock")},
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        )
        return self.processes[-1]


def announcement(process):
    text = ""
    while not text.endswith("}\n"):
        text += (line := process.stdout.readline())
        assert line, process.stderr.read()
    return json.loads(text)


def outcome(coordinator, expect=0):
    out, err = coordinator.communicate(timeout=300)
    assert (coordinator.returncode, "Traceback" in err) == (expect, False), out + err
    return json.loads(out)
