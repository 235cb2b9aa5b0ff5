"""How often `verify` is right about servers that honour, drop or only echo a knob.

    python -m benchmarks.knob_verdicts [--seeds N] [--first-seed N]

Exits with 1 unless at least 95% of the verdicts on deterministic servers are right, and at most
3% of the knobs that do nothing are called applied.
"""

import argparse
import itertools
import random
import statistics
import sys
from collections import Counter
from typing import NamedTuple

from tests.scripted.knobs import EVERY_FIELD, KNOBS, KnobServer, verified, without
from whybench.reports.text import table

MIN_RIGHT, MAX_FALSE_ALARMS = 0.95, 0.03
CONDUCTS = ("honours", "drops", "echoes")
NOISES = (0.01, 0.05, 0.2, 1)  # from a reply that seldom parts from itself, to one that always does
VERDICTS = ("applied", "ignored", "unverified")


class Case(NamedTuple):
    knob: str
    conduct: str
    noisy: bool
    verdict: str
    requests: int

    @property
    def right(self) -> bool:
        return self.verdict == ("applied" if self.conduct == "honours" else "ignored")


def run_case(knob: str, conduct: str, noisy: bool, seed: int) -> Case:
    chance = random.Random(f"{knob} {conduct} {noisy} {seed}")
    script = {
        "reads": EVERY_FIELD if conduct == "honours" else without(knob),
        "echoes": conduct == "echoes",
        "noise": chance.choice(NOISES) if noisy else 0,
        "renders": chance.random() < 0.25,
        "reasons": knob.startswith(("reasoning", "thinking")),
        "habit": {"temperature": chance.choice([0, 0.8])},
        "seed": chance.getrandbits(32),
    }
    with KnobServer(script) as server:
        (arm,) = verified(server, {knob: KNOBS[knob]})
    verdict = next(finding.verdict for finding in arm.knobs if finding.subject == knob)
    return Case(knob, conduct, noisy, verdict, len(server.asked))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5, help="cases of each kind")
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    cases = [run_case(*kind) for kind in itertools.product(KNOBS, CONDUCTS, (False, True), seeds)]

    rows = []
    for noisy, conduct in itertools.product((False, True), CONDUCTS):
        alike = [case for case in cases if (case.noisy, case.conduct) == (noisy, conduct)]
        counts = Counter(case.verdict for case in alike)
        requests = statistics.median(case.requests for case in alike)
        server = f"{'noisy' if noisy else 'deterministic'}, {conduct}"
        rows.append([server, *(str(counts[verdict]) for verdict in VERDICTS), f"{requests:.0f}"])
    print(table(["server", *VERDICTS, "median requests"], rows))

    steady = [case for case in cases if not case.noisy]
    idle = [case for case in cases if case.conduct != "honours"]
    right = sum(case.right for case in steady)
    alarms = sum(case.verdict == "applied" for case in idle)
    print(f"\nRight on deterministic servers: {right} of {len(steady)} ({right / len(steady):.1%})")
    print(f"False 'applied': {alarms} of {len(idle)} ({alarms / len(idle):.1%})")
    for case in cases:
        if not case.right and (not case.noisy or case.verdict != "unverified"):
            print(f"  wrong: {case}")
    return int(right < MIN_RIGHT * len(steady) or alarms > MAX_FALSE_ALARMS * len(idle))


if __name__ == "__main__":
    sys.exit(main())
