"""A model like the user's: 13 tests marked out of 20, rare stalls, and replies that re-roll."""

import math
import random
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from tests.scripted.changing import Bench, prompt_of
from tests.scripted.simulated import numbered_tests, said
from whybench.records.digest import digest
from whybench.records.round import Timing

MARKS = 20
TESTS = [test.but(scorer="judge", points=MARKS) for test in numbered_tests(13)]
VOLATILE = ("Q3", "Q9", "Q12")
BUDGET = {"max_tokens": 8000}
DECODING = {
    "sampled": {"temperature": 0.8, "repeats": 3},
    "greedy": {"repeats": 2},
    "greedy, one pass": {"repeats": 1},
    "greedy, not repeating": {"repeats": 3},
}


@dataclass(frozen=True)
class Harm:
    stalls: float = 0  # added to the rate of each volatile test
    broad: float = 0  # marks that every test loses
    one_test: float = 0  # marks that the first test loses


LOSSES = {
    "15 points, by stalls": Harm(stalls=0.7),
    "8 points, by stalls": Harm(stalls=0.375),
    "6 points, in one test": Harm(one_test=15.6),
    "5 points, broad": Harm(broad=1),
}


@dataclass
class MarkedModel:
    """`churn` is the share of replies that each factor re-rolls. One that harms re-rolls all."""

    seed: int
    decoding: str = "sampled"
    churn: dict = field(default_factory=dict)
    harms: dict = field(default_factory=dict)  # by factor; "-factor" harms until that is changed
    speeds: dict = field(default_factory=dict)  # the ratio that a factor makes
    judge_noise: float = 0  # in marks
    unrecorded: Harm | None = None  # begins after the first round

    def compare(self, results, changed):
        """Run a round before the changes and one after, on different days."""
        draw = self._draw = random.Random(f"{self.seed} host")
        self._losses = {
            test.input: (1.5, draw.uniform(0.05, 0.2))
            if test.input in VOLATILE
            else (draw.uniform(0, 0.8), 0)
            for test in TESTS
        }
        self._drift, self._days, self._requests = draw.uniform(0.03, 0.05), [], count()
        bench, design = Bench(results, self._respond, self._judge), DECODING[self.decoding]
        sides = []
        for at, factors in enumerate([(), changed]):
            self._days.append(draw.gauss(0, self._drift))
            sides.append(bench.round(TESTS, factors, seed=2 * self.seed + at, **design, **BUDGET))
        self._days.append(draw.gauss(0, self._drift))  # of the follow-up
        return bench, *sides

    def _respond(self, body, changed, server):
        prompt = prompt_of(body)
        rounding = [self.seed, prompt, server.engine_args]
        if self.decoding == "sampled":
            rounding.append(body["seed"])
        elif self.decoding == "greedy, not repeating":
            rounding.append(next(self._requests))
        shares = self.churn | {factor.lstrip("-"): 1 for factor in self.harms}
        rerolling = sorted(
            factor
            for factor in changed
            if random.Random(f"{rounding} {factor}").random() < shares.get(factor, 0)
        )
        harms = [h for f, h in self.harms.items() if (f.lstrip("-") in changed) != (f[0] == "-")]
        if self.unrecorded and self._days[1:]:
            harms, rerolling = [*harms, self.unrecorded], [*rerolling, "unrecorded"]
        key = digest([rounding, rerolling])[:12]
        luck, (loss, stalls) = np.random.default_rng(int(key, 16)), self._losses[prompt]
        loss += sum(harm.broad + harm.one_test * (prompt == "Q1") for harm in harms)
        stalls += sum(harm.stalls for harm in harms) * (prompt in VOLATILE)
        timing = self._timing(changed, server)
        if luck.random() < stalls:
            cut_off = {"finish_reason": "length", "completion_tokens": 8000}
            return said("", reasoning=key, timing=timing, **cut_off)
        marks, tokens = max(0, MARKS - luck.poisson(loss)), int(luck.lognormal(7, 0.3))
        return said(f"{marks} {key}", completion_tokens=tokens, timing=timing)

    def _timing(self, changed, server):
        of_start = vars(server).setdefault("luck", self._draw.gauss(0, 0.01))
        speed = 30 * math.exp(self._days[-1] + of_start + self._draw.gauss(0, 0.02))
        speed *= math.prod(self.speeds.get(factor, 1) for factor in changed)
        return Timing(total_s=9000 / speed, decode_tokens_per_s=speed, speed_source="engine")

    def _judge(self, reply):
        error = random.Random(f"{reply} {len(self._days)}").gauss(0, self.judge_noise)
        return min(MARKS, max(0, round(int(reply.split()[0]) + error))) / MARKS
