"""How often `bisect` finds a build that is planted among 64, and what that costs.

Usage: python -m benchmarks.exam_bisect [HISTORIES [FIRST_SEED]]
"""

import os
import random
import sys
import tempfile
from pathlib import Path
from statistics import median

from tests.scripted.history import BUILDS, Fault, History
from whybench.errors import BadInput

CASES = {
    "Replies: one test breaks": ("replies", Fault(breaks=True), {"churn": 0}),
    "Replies that never repeat, and no change": ("replies", Fault(), {"repeats_itself": False}),
    "Memory: 10% more": ("memory", Fault(memory=1.1), {}),
    "Speed: 15% less": ("speed", Fault(speed=0.85), {}),
    "Speed: 5% less": ("speed", Fault(speed=0.95), {}),
    "Speed: drift alone": ("speed", Fault(), {}),
    "Score: 15 points by stalls": ("score", Fault(stalls=0.65), {}),
    "Score: the same, sampled": ("score", Fault(stalls=0.65), {"temperature": 0.7}),
    "Score: 7 points in one test": ("score", Fault(breaks=True), {}),
    "Score: 5 points, broad": ("score", Fault(marks=1), {}),
    "Score: churn alone": ("score", Fault(), {}),
}


def sit(measure, fault, options, seed):
    """Return the outcome, with the trials and the starts that it took."""
    planted = random.Random(f"planted {seed}").randrange(1, len(BUILDS))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["WHYBENCH_CACHE"] = folder
        history = History(Path(folder), planted, fault, seed, **options)
        try:
            result = history.bisect(measure)
        except BadInput:  # the two rounds do not differ
            return "open", 0, 0
    right = f"mlx@{BUILDS[planted]}" if fault != Fault() else None
    outcome = "open" if not result.first_bad else "right" if result.first_bad == right else "wrong"
    return outcome, history.trials, history.starts


def main(histories=20, first_seed=1000):
    print("| Planted | Found | Another build blamed | None blamed | Trials | Starts |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, case in CASES.items():
        runs = [sit(*case, seed) for seed in range(first_seed, first_seed + histories)]
        tally = [sum(run[0] == outcome for run in runs) for outcome in ("right", "wrong", "open")]
        costs = [round(median([run[at] for run in runs if run[at]] or [0])) for at in (1, 2)]
        print("|", " | ".join(map(str, [name, *tally, *costs])), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
