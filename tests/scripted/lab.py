"""A user's working folder, from which the real command line is run."""

import contextlib
import json
import multiprocessing.forkserver
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.scripted.warm import run_main

SERVER = Path(__file__).with_name("server.py")
TESTS = ["Q-a", "Q-b", "Q-c", "Q-d"]
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.scripted.warm"])


class Lab:
    def __init__(self, folder):
        with contextlib.chdir(SERVER.parents[2]):  # where `tests` can be imported from
            multiprocessing.forkserver.ensure_running()
        self.folder = folder
        self.notes = folder / "asked.jsonl"
        rows = [json.dumps({"id": text[-1], "input": text, "target": "ok"}) for text in TESTS]
        self.write("four.jsonl", "\n".join(rows))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def server_command(self, name="script", /, **script):
        path = self.write(f"{name}.json", json.dumps({"notes": str(self.notes), **script}))
        return shlex.join([sys.executable, "-S", str(SERVER), str(path)])

    def launch(self, **script):
        return ["--launch", self.server_command(**script) + " --port {port}"]

    def own_build(self, **script):
        """The scripted server, posing as the user's own llama-server."""
        text = f'#!/bin/sh\nexec {self.server_command(template="{prompt}", **script)} "$@"\n'
        path = self.write("my build/bin/llama-server", text)
        path.chmod(0o755)
        return path

    def named_build(self, name, **script):
        """The flags for a build with a script of its own, so that two builds can differ."""
        command = self.server_command(name, template="{prompt}", **script)
        program = self.write(f"{name}/llama-server", f'#!/bin/sh\nexec {command} "$@"\n')
        program.chmod(0o755)
        return ["--engine", f"llama.cpp@{program}", "--set", "gpu_layers=0"]

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "whybench", *map(str, arguments)],
            cwd=self.folder,
            text=True,
            **{"stdin": subprocess.DEVNULL, "stdout": -1, "stderr": -1, **options},
        )

    def run(self, *arguments, expect=0):
        """The real `main`, in a process of its own. `start` has a new interpreter too."""
        with tempfile.NamedTemporaryFile("r") as stdout, tempfile.NamedTemporaryFile("r") as stderr:
            outputs = [stdout.name, stderr.name]
            job = [[*map(str, arguments)], self.folder, dict(os.environ), outputs]
            process = FORKS.Process(target=run_main, args=job, daemon=True)
            process.start()
            process.join(timeout=900)
            out, err = stdout.read(), stderr.read()
        assert "Traceback" not in err, err
        assert process.exitcode == expect, out + err
        return subprocess.CompletedProcess(arguments, expect, out, err)

    def json(self, *arguments, expect=0):
        return json.loads(self.run(*arguments, "--json", expect=expect).stdout)

    def round(self, *arguments, expect=0):
        return self.json("round", "--suite", "four.jsonl", "--no-report", *arguments, expect=expect)

    def lines(self, summary, name="trials.jsonl"):
        return read_lines(self.folder / summary["round"] / name)

    def asked(self):
        return read_lines(self.notes) if self.notes.exists() else []

    def tests_by_process(self):
        """For each server process that was asked a test: which, in order."""
        seen = {}
        for note in self.asked():
            if note["prompt"] in TESTS:
                seen[note["pid"]] = seen.get(note["pid"], "") + note["prompt"][-1]
        return list(seen.values())


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def eventually(condition, patience_s=30):
    deadline = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
