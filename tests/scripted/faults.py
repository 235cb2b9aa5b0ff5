"""Kills a command, or a server of its own, at a random moment, and goes on with it to its end."""

import contextlib
import json
import random
import shutil
import signal
import time
from collections import Counter
from dataclasses import dataclass

import psutil

from tests.models.samples import write_gguf
from tests.scripted.lab import Lab, eventually, is_gone, read_lines

SLOW = {"": {"content": ["o", "k"], "pause": 0.02}}
PATIENCE_S = 300
LAST_LINES = 12  # get half of the kills, since grading and sealing come last
BRIEFLY = ["--no-verify", "--no-report"]


@dataclass
class Job:
    """A command that makes one round, and can be run any number of times in its lab."""

    lab: Lab
    arguments: list
    goes_on_by_itself: bool = False  # if it is run again

    def __post_init__(self):
        self._earlier = set(self.lab.folder.glob("results/*"))
        self.lab.run(*self.arguments)
        self._lines, self._result = len(self._finished_lines()), self._counted()

    def survive(self, seed):
        """Assert that all ends as it does unharmed. Return what was killed, or None if too late."""
        lab, dice = self.lab, random.Random(seed)
        shutil.rmtree(self._folder())
        victim = dice.choice(["runner", "runner", "server"])
        number = dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM])
        first = dice.choice([0, max(0, self._lines - LAST_LINES)])
        moment = dice.randint(first, self._lines)
        runner = lab.start(*self.arguments)
        eventually(lambda: self._folder() and len(self._finished_lines()) >= moment, PATIENCE_S)
        time.sleep(dice.uniform(0, 0.06))
        family, hit = [], False
        with contextlib.suppress(psutil.Error):
            family = psutil.Process(runner.pid).children(recursive=True)
        for process in [runner] if victim == "runner" else filter(is_server, family):
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)
                hit = True
        assert "Traceback" not in runner.communicate()[1]
        folder, before = self._folder(), self._finished_lines()
        hit = hit and not (victim == "runner" and (folder / "seal.json").exists())

        kept = {key_of(json.loads(line)) for line in before}
        assert lab.json("show", folder)["trials"] == len(kept)
        if self.goes_on_by_itself and dice.random() < 0.5:
            lab.run(*self.arguments)
        else:
            lab.run("resume", folder, "--no-report")
        summary = lab.json("show", self._folder())
        assert (summary["status"], summary["sealed"], summary["altered"]) == ("complete", True, [])
        assert self._finished_lines()[: len(before)] == before
        assert self._counted() == self._result
        ours = {process.pid for process in family}
        eventually(lambda: all(map(is_gone, ours)))
        return victim if hit else None

    def _folder(self):
        made = {path.parent for path in self.lab.folder.glob("results/*/round.json")}
        [folder] = made - self._earlier or [None]
        return folder

    def _finished_lines(self):
        trials = self._folder() / "trials.jsonl"
        lines = trials.read_bytes().splitlines(keepends=True) if trials.exists() else []
        return [line for line in lines if line.endswith(b"\n")]

    def _counted(self):
        """Count every line by what it says, so that a reply or a grade that came twice shows."""
        lines = read_lines(self._folder() / "trials.jsonl")
        return Counter((*key_of(t), t["arm"], t["reply"], t["outcome"], t["score"]) for t in lines)


def key_of(line):
    return line["pass"], line["test"]


def is_server(process):
    with contextlib.suppress(psutil.Error):
        return any(word.endswith("server.py") for word in process.cmdline())
    return False


def a_round(lab):
    flags = ["--suite", "four.jsonl", "--order", "fixed,reversed", "--repeats", 2, *BRIEFLY]
    return Job(lab, ["round", *flags, *lab.launch(replies=SLOW)])


def judging(lab):
    """Nearly all of its time goes on the judge."""
    return Job(lab, ["round", *_judged(lab, 12, 0), *BRIEFLY])


def rescoring(lab):
    """It copies a thousand trials, and then asks the judge about some."""
    lab.run("round", *_judged(lab, 6, 500), "--repeats", 2, *BRIEFLY)
    return Job(lab, ["rescore", "--no-report"])


def following_up(lab):
    """Two factors change, and many replies with them, so that it takes several batches."""
    write_gguf(lab.folder / "m.gguf")
    tests = [{"input": f"Q-{n}.", "target": "ok", "scorer": "contains"} for n in range(8)]
    flags = ["--suite", lab.write("eight.json", json.dumps(tests)), "--order", "fixed", *BRIEFLY]
    worse = {
        f"Q-{n}.": {"content": ["no" if n < 2 else "ok then"], "pause": 0.02} for n in range(4)
    }
    lab.run("round", "m.gguf", *flags, *lab.named_build("one", replies=SLOW))
    lab.run("round", "m.gguf", *flags, *lab.named_build("two", replies=worse), "--set", "top_k=5")
    return Job(lab, ["explain", "--run"], goes_on_by_itself=True)


def _judged(lab, essays, others):
    rubric = {"scorer": "judge", "options": {"rubric": "Be kind."}}
    tests = [{"input": f"Essay {n}.", **rubric} for n in range(essays)]
    tests += [{"input": f"Q{n}", "target": "ok" if n % 3 else "no"} for n in range(others)]
    verdicts = {
        f"Essay {n}.": {"content": [json.dumps({"reason": "So so.", "points": n})], "pause": 0.05}
        for n in range(essays)
    }
    judge = lab.server_command("judge", replies=verdicts) + " --port {port}"
    flags = ["--suite", lab.write("judged.json", json.dumps(tests)), "--order", "fixed"]
    return [*flags, *lab.launch(), "--set", f"judge.launch={judge}"]


JOBS = {"round": a_round, "judge": judging, "rescore": rescoring, "follow-up": following_up}
