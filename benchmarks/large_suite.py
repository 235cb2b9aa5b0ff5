"""How time and memory grow from 14,000 tests to 140,000, and how long a grade takes.

python -m benchmarks.large_suite

Each test has ten options, and the suites are JSON Lines. A round is killed at its first trial.
Copies of that trial then complete it for `show`. It takes 600 MB of disk.
"""

import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median
from string import ascii_uppercase
from typing import NamedTuple

from benchmarks.harness.cost import instant_server
from whybench.records.round import Trial
from whybench.records.suite import Test
from whybench.scoring.grader import grade
from whybench.store.rounds import TRIALS_FILE
from whybench.store.seal import seal

SMALL, LARGE, GRADED, POLL_S = 14_000, 140_000, 500, 0.01
WORKING = (
    "Let's work through this step by step.\n\n"
    "1. The depot starts with {before} crates, and {sold} of them are sold on Monday.\n"
    "2. Nothing is delivered that day, so we subtract: {before} - {sold} = {left}.\n"
    "3. As a check, {left} + {sold} = {before}, which is what the depot had at first.\n\n"
)
REPLIES = {
    "choice": {
        "one line": "The answer is ({letter}).",
        "with working": WORKING + "The correct answer is **{letter}. {left} crates are left**.",
        "no stated answer": WORKING + "So {left} crates are left, which is option {letter}.",
    },
    "number": {
        "one line": "The answer is {left}.",
        "with working": WORKING + "The final answer is $\\boxed{{{left}}}$.",
        "no stated answer": WORKING + "So {left} crates are left at the depot.",
    },
}


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    mib: float


def question(n):
    """Return a test's row, and the values that a right reply quotes. No two share their options."""
    sold, right = n % 89 + 2, n % 10
    values = {"before": n + right + sold, "sold": sold, "left": n + right}
    row = {
        "id": f"q{n}",
        "input": "A depot has {before} crates, and sells {sold}. How many are left?".format(
            **values
        ),
        "choices": [f"{n + at} crates are left" for at in range(10)],
        "target": ascii_uppercase[right],
    }
    return row, values | {"letter": row["target"]}


def cost(*arguments, until=None):
    """Run whybench to its end, or kill it once `until` holds.

    A child's peak memory starts at its parent's, so this process never holds a suite.
    """
    words = [sys.executable, "-m", "whybench", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        to_log = [(os.POSIX_SPAWN_DUP2, log.fileno(), stream) for stream in (1, 2)]
        began = time.perf_counter()
        child = os.posix_spawn(sys.executable, words, os.environ, file_actions=to_log)
        reached = None
        while not (ended := os.wait4(child, os.WNOHANG))[0]:
            if not reached and until and until():
                reached = time.perf_counter()
                os.kill(child, signal.SIGKILL)
            time.sleep(POLL_S)
        _, status, used = ended
        if status and not reached:
            log.seek(0)
            sys.exit(f"whybench {arguments[0]} failed:\n{log.read()[-3000:]}")
    mib = used.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    return Cost((reached or time.perf_counter()) - began, used.ru_utime + used.ru_stime, mib)


def first_trial(suite, results, url):
    shutil.rmtree(results, ignore_errors=True)
    flags = ["--url", url, "--suite", suite, "--order", "fixed", "--results", results]
    trials = partial(results.glob, f"*/{TRIALS_FILE}")
    return cost("round", *flags, until=lambda: any(path.stat().st_size for path in trials()))


def complete(results, size):
    [path], dice = results.glob(f"*/{TRIALS_FILE}"), random.Random(0)
    first = Trial.model_validate_json(path.read_text().partition("\n")[0])
    with path.open("w") as file:
        for n in range(size):
            graded = {"outcome": "scored", "score": float(dice.random() < 0.7), "answer": "A"}
            print(first.but(test=f"q{n}", position=n + 1, **graded).model_dump_json(), file=file)
    seal(path.parent)


def costs(folder, size, url, runs):
    suite, results = folder / f"depot-{size}.jsonl", folder / f"results-{size}"
    with suite.open("w") as file:
        file.writelines(json.dumps(question(n)[0]) + "\n" for n in range(size))
    started = [first_trial(suite, results, url) for _ in range(runs)]
    complete(results, size)
    shown = []
    for _ in range(runs):
        shutil.rmtree(folder / "cache", ignore_errors=True)  # so that no run has an index
        shown.append(cost("show", "--results", results))
    turns = {"first trial": started, "show": shown}
    return {what: Cost(*map(median, zip(*own, strict=True))) for what, own in turns.items()}


def grade_ms(scorer, template):
    """Return the mean time of a grade, each on another test, so that no cache helps."""
    cases = []
    for row, values in map(question, range(SMALL, SMALL + GRADED)):
        own = {"target": str(values["left"]), "choices": ()} if scorer == "number" else {}
        cases.append((Test(**row | own, scorer=scorer), template.format(**values)))

    def grade_all():
        assert all(grade(test, reply, finished=True).score == 1 for test, reply in cases)

    return min(timeit.repeat(grade_all, timer=time.process_time, number=1)) / GRADED * 1000


def main():
    with tempfile.TemporaryDirectory() as folder, instant_server() as url:
        os.environ["WHYBENCH_HOST_LOCK"] = f"{folder}/host.lock"
        os.environ["WHYBENCH_CACHE"] = f"{folder}/cache"
        small, large = costs(Path(folder), SMALL, url, 3), costs(Path(folder), LARGE, url, 1)
    print(f"From {SMALL:,} tests to {LARGE:,} (target: at most 10 times)")
    for what in small:
        each = zip(small[what], large[what], ("s", "s of CPU", "MiB"), strict=True)
        figures = (f"{a:.1f} → {b:.1f} {unit} ({b / a:.1f} times)" for a, b, unit in each)
        print(f"{what:<12} {', '.join(figures)}")
    print("A grade, in CPU time (target: under 1 ms)")
    for scorer, replies in REPLIES.items():
        times = (f"{kind} {grade_ms(scorer, reply):.2f} ms" for kind, reply in replies.items())
        print(f"{scorer:<12} {', '.join(times)}")


if __name__ == "__main__":
    main()
