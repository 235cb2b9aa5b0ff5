"""What a year of saved nights adds to a small round, `show`, `explain` and `list`.

python -m benchmarks.many_rounds

All nights ran the small round's model, and all but the 14,000-test ones its suite, so that none
can be passed over as unrelated. They take 3.5 GB of disk.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from statistics import median

from tests.reports import written
from tests.scripted.lab import Lab
from whybench.plan.schedule import plan_passes
from whybench.store.rounds import SavedRound
from whybench.store.seal import seal
from whybench.store.writing import create_round

NIGHTS, RUNS = 365, 15
THOUGHT = "Let me think again. " * 3200  # about 16,000 tokens
# In a small process of its own, since a child's peak starts at its parent's size.
MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def save_night(results, like, day):
    """Save a night of the default size. One in twelve reasons at length, and one is a benchmark."""
    record, trial, dice = like.record, like.trials()[0], random.Random(day)
    design, suites, thought = record.design, record.suites, ""
    if day % 12 == 6 and day < 360:
        design, thought = design.but(orders=("fixed",), repeats=116), THOUGHT
    elif day % 12 == 9 and day < 360:
        design, suites = design.but(orders=("fixed",)), (written.suite(14_000, "large"),)
    passes = plan_passes([record.arms[0].requested], design, len(suites[0].tests))
    created = record.created - timedelta(days=day)
    changes = {"design": design, "suites": suites, "passes": passes, "created": created}
    saved = create_round(results, record.but(id=f"night-{day}", name=None, **changes))
    with (saved.folder / "trials.jsonl").open("w") as file:
        for each in passes:
            for position, at in enumerate(each.tests, start=1):
                place = {"pass_number": each.number, "order": each.order, "position": position}
                test = {"suite": suites[0].name, "test": suites[0].tests[at].id}
                grade = written.graded(dice.random() < (0.5 if at == 0 else 0.99))
                line = trial.but(**place, **test, **grade, reasoning=thought)
                print(line.model_dump_json(), file=file)
    seal(saved.folder)


def cost(lab, *arguments):
    """Return a command's seconds, and the peak memory of its largest process in MiB."""
    words = [sys.executable, "-m", "whybench", *map(str, arguments)]
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *words], cwd=lab.folder)
    return [*map(float, printed.split())]


def medians(lab, command, folders):
    """Run a command in each folder in turn. The first turn fills the index, and is given apart."""
    turns = []
    for _ in range(RUNS + 1):
        turns.append([cost(lab, *command, "--results", folder) for folder in folders])
        for made in lab.folder.glob("*/*-small*"):
            shutil.rmtree(made)
    by_folder = zip(*turns[1:], strict=True)
    return [[*map(median, zip(*own, strict=True))] for own in by_folder], turns[0][-1][0]


def year(lab):
    rows = ({"input": f"Say ok, {n}.", "target": "ok"} for n in range(13))
    lab.write("own.jsonl", "\n".join(map(json.dumps, rows)))
    small = ["round", "--suite", "own.jsonl", *lab.launch(notes=None)]
    for name in "ab":
        like = SavedRound.open(
            lab.folder / lab.json(*small, "--name", name, "--results", "empty")["round"]
        )
    shutil.copytree(lab.folder / "empty", lab.folder / "year")
    for day in range(1, NIGHTS + 1):
        save_night(lab.folder / "year", like, day)
    small += ["--name", "small", "--order", "fixed"]
    commands = {
        "show": ["show", "b"],
        "explain": ["explain", "a", "b"],
        "round": small,
        "round --no-report": [*small, "--no-report"],
        "list": ["list"],
    }
    seconds = {}
    for label, command in commands.items():
        ((s0, mib0), (s1, mib1)), first = medians(lab, command, ["empty", "year"])
        seconds[label] = s1
        print(
            f"{label:<18} {s0:.2f} → {s1:.2f} s ({s1 / s0:.2f} times), "
            f"{mib0:.0f} → {mib1:.0f} MiB ({mib1 / mib0:.2f} times); the first time {first:.1f} s"
        )
    print(f"list takes {seconds['list'] / seconds['show']:.2f} times as long as show")


def arms(lab):
    dice = random.Random(0)
    for size in (6, 26):
        many = [written.arm(f"top_k={k}", settings={"top_k": k}) for k in range(1, size + 1)]
        for day in range(3):
            written.write(
                lab.folder / f"arms-{size}",
                f"night-{day}",
                lambda _: written.graded(dice.random() < 0.7),
                day=day,
                arms=many,
                suites=[written.suite(200)],
            )
    ((few, _), (many, _)), _ = medians(lab, ["show"], ["arms-6", "arms-26"])
    print(
        f"show on 26 arms takes {many / few:.2f} times as long as on 6, with 4.33 times the trials"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WHYBENCH_HOST_LOCK"] = f"{folder}/host.lock"
        os.environ["WHYBENCH_CACHE"] = f"{folder}/cache"
        year(lab := Lab(Path(folder)))
        arms(lab)
