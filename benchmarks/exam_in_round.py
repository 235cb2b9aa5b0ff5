"""An exam of causes planted inside one round, taken by the real planner, executor and analyses.

    python -m benchmarks.exam_in_round [CASES] [FIRST_SEED]

A simulated engine and host hide one cause in each seeded case. The analyses see only the saved
round. A case is right if they name the cause and no other, and has a false cause if they find or
implicate anything that was not planted. Exits with 1 if a target is missed.
"""

import math
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from tests.analysis.builders import FIXTURE
from tests.analysis.rounds_run import executed_to_the_end
from tests.scripted.simulated import (
    SimulatedEngine,
    SimulatedHost,
    numbered_tests,
    rig,
    said,
)
from whybench.analysis.host.findings import host_findings
from whybench.analysis.order import order_findings
from whybench.analysis.volatility import volatile_findings
from whybench.plan.config import Config, make_plan
from whybench.plan.options import Options
from whybench.records.round import Timing
from whybench.records.settings import Settings
from whybench.records.telemetry import Telemetry
from whybench.store.writing import create_round
from whybench.suites.contents import make_suite

CAUSES = ("position", "carry-over", "intrinsic", "volatile", "heat", "load", "nothing")
CASES, TESTS, PASSES, DROP = 280, 13, 26, 0.3
FIRST_SEED = 5000  # the rules were tuned on lower ones
LATE = 9
SPEED_NOISE, AUTOCORRELATION = 0.05, 0.5
# The power that the methods had in their own simulation, with no correction for other tests.
EXPECTED = {"position": 100, "carry-over": 64, "volatile": 100, "heat": 83, "load": 83}


class World:
    """The engine and its host. Temperature and load wander in every case, guilty or not."""

    def __init__(self, cause, greedy, seed):
        self.cause, self.greedy = cause, greedy
        self.draw = draw = random.Random(f"in-round {seed}")
        self.rates = {
            f"Q{number}": float(draw.random() < 0.75) if greedy else draw.uniform(0.5, 0.95)
            for number in range(1, TESTS + 1)
        }
        self.speeds = {prompt: draw.uniform(25, 40) for prompt in self.rates}
        self.culprit, self.victim = draw.sample(sorted(self.rates), 2)
        if cause == "intrinsic":
            self.victim = f"Q{draw.randint(LATE, TESTS)}"
        self.rates[self.victim] = self._victims_rate()
        self.noise = self.warmth = self.load = 0

    def _victims_rate(self):
        if self.cause == "volatile":
            return 0.5
        if self.cause == "intrinsic":
            return 0 if self.greedy else 0.8 - DROP
        return 1 if self.greedy else self.rates[self.victim]

    def respond(self, body, server):
        prompt, history = body["messages"][-1]["content"], server.history
        rate = self.rates[prompt]
        if self._is_struck(prompt, history):
            rate = 0 if self.greedy else rate - DROP
        # Every reply is a fresh draw: equal seeds do not give the analyses exact evidence here.
        if self.draw.random() < rate:
            return said("ok", timing=self._timing(prompt))
        if prompt == self.victim and self.cause in ("intrinsic", "volatile"):
            return said("", reasoning="Hm", finish_reason="length", timing=self._timing(prompt))
        return said("no", timing=self._timing(prompt))

    def _is_struck(self, prompt, history):
        if self.cause == "position":
            return len(history) + 1 >= LATE
        # When greedy, the harder case: one harmful pair, which meets twice in 26 passes.
        is_exposed = prompt == self.victim or not self.greedy
        return self.cause == "carry-over" and history[-1:] == [self.culprit] and is_exposed

    def _timing(self, prompt):
        draw = self.draw
        fresh = SPEED_NOISE * math.sqrt(1 - AUTOCORRELATION**2)
        self.noise = AUTOCORRELATION * self.noise + draw.gauss(0, fresh)
        self.warmth = min(1, max(0, self.warmth + draw.gauss(0.002, 0.05)))
        if draw.random() < 0.05:
            self.load = 0 if self.load else draw.uniform(1, 2)
        slowing = {"heat": 0.15 * self.warmth, "load": 0.075 * self.load}.get(self.cause, 0)
        return Timing(decode_tokens_per_s=self.speeds[prompt] * math.exp(self.noise - slowing))

    def telemetry(self):
        return Telemetry(
            before={"cpu_temperature_c": 50 + 35 * self.warmth + self.draw.gauss(0, 1)},
            background_cpu_cores=self.load + abs(self.draw.gauss(0, 0.05)),
            peak_memory_bytes=round(self.draw.gauss(2e9, 1e7)),
            peak_memory_source="RSS",
            slept_s=0,
        )

    def options(self):
        """The round that a user with this worry would run."""
        if self.cause == "intrinsic":
            return Options(order=("fixed",), suspect=self.victim[1:])
        return Options(order=("fixed" if self.cause == "volatile" else "balanced",), repeats=PASSES)

    def names_it(self, finding):
        about = finding.topic, finding.subject, finding.verdict
        victim, culprit = self.victim[1:], self.culprit[1:]
        match self.cause:
            case "position":
                return about == ("position", "score", "found")
            case "carry-over":
                subject = victim if self.greedy else "score"
                is_culprit = finding.evidence.get("after") == culprit
                return about == ("carry-over", subject, "found") and is_culprit
            case "intrinsic":
                return finding.subject == victim and finding.evidence.get("answer") == "intrinsic"
            case "volatile":
                return about == ("volatile", victim, "found")
        return about == ("host", "thermal" if self.cause == "heat" else self.cause, "implicated")

    def is_false(self, finding):
        if finding.verdict not in ("found", "implicated") or self.names_it(finding):
            return False
        if finding.topic == "volatile":  # a sampled test that fails one time in ten is volatile
            return not 0.05 < self.rates[f"Q{finding.subject}"] < 0.95
        if finding.topic != self.cause or finding.subject in ("speed", "memory"):
            return True
        return finding.evidence.get("after", self.culprit[1:]) != self.culprit[1:]


def findings_of(world, seed, results):
    settings = Settings(temperature=0 if world.greedy else 0.8)
    arm_rig = rig(SimulatedEngine(world.respond), settings=settings)
    config = Config((arm_rig.arm.requested,), world.options().but(seed=seed))
    plan = make_plan(config, [make_suite("s", None, numbered_tests(TESTS))])
    parts = {key: getattr(plan, key) for key in ("kind", "design", "suites", "passes")}
    saved = create_round(results, FIXTURE.record.but(id="exam", arms=(arm_rig.arm,), **parts))
    saved = executed_to_the_end(saved, [arm_rig], SimulatedHost(world.telemetry))
    trials = saved.trials()
    return [
        *order_findings(saved.record, arm_rig.arm, trials),
        *volatile_findings(saved.record, arm_rig.arm, trials, []),
        *host_findings(saved.record, arm_rig.arm, trials),
    ]


def run_case(seed):
    cause, greedy = CAUSES[seed % len(CAUSES)], seed // len(CAUSES) % 2 == 0
    world = World(cause, greedy, seed)
    with tempfile.TemporaryDirectory() as results:
        findings = findings_of(world, seed, Path(results))
    false = [f"{f.topic} {f.subject}" for f in findings if world.is_false(f)]
    is_named = cause == "nothing" or any(map(world.names_it, findings))
    return {
        "seed": seed,
        "cause": cause,
        "greedy": greedy,
        "right": is_named and not false,
        "false_cause": bool(false),
        "named_falsely": false,
    }


def run_exam(cases=CASES, first_seed=FIRST_SEED):
    return [run_case(seed) for seed in range(first_seed, first_seed + cases)]


def tally(results, key):
    return f"{sum(result[key] for result in results)} of {len(results)}"


def main():
    results = run_exam(*map(int, sys.argv[1:]))
    groups = defaultdict(list)
    for result in results:
        groups[result["cause"], result["greedy"]].append(result)
    print("| Planted | Right, greedy | Right, sampled | Expected, sampled | False cause |")
    print("|---|---|---|---|---|")
    for cause in CAUSES:
        greedy, sampled = groups[cause, True], groups[cause, False]
        expected = f"{EXPECTED[cause]}%" if cause in EXPECTED else ""
        cells = [tally(greedy, "right"), tally(sampled, "right"), expected]
        print(f"| {cause} | {' | '.join(cells)} | {tally(greedy + sampled, 'false_cause')} |")
    greedy = [result for result in results if result["greedy"]]
    print(f"\nRight when greedy: {tally(greedy, 'right')} (target: 99%).")
    print(f"A false cause: {tally(results, 'false_cause')} (target: at most 5%).")
    for result in results:
        if result["false_cause"] or (result["greedy"] and not result["right"]):
            print("Missed:", result)
    false_rate = fmean(result["false_cause"] for result in results)
    sys.exit(fmean(result["right"] for result in greedy) < 0.99 or false_rate > 0.05)


if __name__ == "__main__":
    main()
