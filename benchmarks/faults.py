"""Kills a round, its judge, a rescoring and a follow-up at seeded moments, and checks each end.

python -m benchmarks.faults [KILLS [JOB ...]]
"""

import os
import sys
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

from tests.scripted.faults import JOBS
from tests.scripted.lab import Lab


def main(kills="100", *names):
    names = names or list(JOBS)
    for at, name in enumerate(names):
        share, killed = len(range(at, int(kills), len(names))), Counter()
        with tempfile.TemporaryDirectory() as folder:
            os.environ["WHYBENCH_CACHE"] = f"{folder}/cache"
            os.environ["WHYBENCH_HOST_LOCK"] = f"{folder}/host.lock"
            job, seeds = JOBS[name](Lab(Path(folder))), count()
            while killed["runner"] + killed["server"] < share:
                print(f"{name}, seed {(seed := next(seeds))}", file=sys.stderr)
                killed[job.survive(seed)] += 1
        print(
            f"{name}: {share} kills ({killed['runner']} of the runner, {killed['server']} of its "
            f"server; {killed[None]} more hit nothing). Each ended as it does unharmed.",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
