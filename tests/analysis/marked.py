"""Rounds in a lab with marks out of 20, rare stalls, and replies that never repeat.

The planner and the analyses are the real ones. The trials are made up in memory, which is quick.
"""

import itertools
import math

import numpy as np

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from tests.scripted.simulated import numbered_tests
from whybench.analysis.order.sequential import next_suspect_passes
from whybench.plan.config import Config, make_plan
from whybench.plan.options import Options
from whybench.plan.schedule import sampler_seed
from whybench.records.round import LoadedRound
from whybench.records.settings import Settings
from whybench.suites.contents import make_suite

MARKS, TESTS = 20, 13
STEADY_LOSS, VOLATILE_LOSS, STALL_RATES = (0, 0.8), 1.5, (0.05, 0.2)
VOLATILE_SHARE = 3 / 13
# The mean score over all tests like these.
TRUE_SCORE = 100 * (
    (1 - VOLATILE_SHARE) * (1 - np.mean(STEADY_LOSS) / MARKS)
    + VOLATILE_SHARE * (1 - VOLATILE_LOSS / MARKS) * (1 - np.mean(STALL_RATES))
)
SPEED_NOISE, AUTOCORRELATION, PASS_DRIFT = 0.05, 0.5, 0.04
TRIAL_S = 300


def draw_tests(draw, is_volatile):
    """Each test's mean loss in marks, and its rate of stalls."""
    shape = np.shape(is_volatile)
    losses = np.where(is_volatile, VOLATILE_LOSS, draw.uniform(*STEADY_LOSS, shape))
    return losses, np.where(is_volatile, draw.uniform(*STALL_RATES, shape), 0)


def draw_means(draw, losses, stall_rates, runs):
    """Each test's mean score over so many runs."""
    shape = (runs, *losses.shape)
    return ((1 - draw.poisson(losses, shape) / MARKS) * (draw.random(shape) >= stall_rates)).mean(0)


class MarkedLab:
    """Three of 13 tests are volatile, and the ninth is one of them.

    `ninth(before)` gives that test's rate of stalls, by the ids of the tests before it.
    `slowing` is the fall in log speed from the first position to the last.
    `judge_noise` is the deviation of one grade, in marks. With `steady_engine`, every test but
    the ninth has one reply.
    """

    def __init__(
        self, seed, *, greedy=True, ninth=None, slowing=0, judge_noise=0, steady_engine=False
    ):
        self.draw = draw = np.random.default_rng(seed)
        others = draw.choice([at for at in range(TESTS) if at != 8], 2, replace=False)
        self.losses, self.stall_rates = draw_tests(draw, np.isin(range(TESTS), [8, *others]))
        self.volatile = {str(at + 1) for at in np.flatnonzero(self.stall_rates)}
        self.ninth, self.slowing, self.judge_noise = ninth, slowing, judge_noise
        self.steady_engine, self.replies = steady_engine, {}
        self.suite = make_suite("s", None, [t.but(points=MARKS) for t in numbered_tests(TESTS)])
        settings, arm = Settings(temperature=0 if greedy else 0.8), FIXTURE.record.arms[0]
        self.arm = arm.but(
            requested=arm.requested.but(settings=settings, url=None),
            sent=arm.sent.but(temperature=settings.temperature),
        )
        self.numbers = itertools.count()

    def run(self, suite=None, **options):
        """Run a round to its end, batch by batch if it studies a suspect."""
        plan = make_plan(Config((self.arm.requested,), Options(**options)), [suite or self.suite])
        parts = {key: getattr(plan, key) for key in ("kind", "design", "suites")}
        record = FIXTURE.record.but(
            id=f"r{next(self.numbers)}", arms=(self.arm,), passes=(), **parts
        )
        trials, batch = [], plan.passes
        while batch:
            record = record.but(passes=(*record.passes, *batch))
            trials += [trial for planned in batch for trial in self._run_pass(record, planned)]
            loaded = LoadedRound("results/r", record, trials)
            batch = record.design.question and next_suspect_passes(loaded)
        return loaded

    def _run_pass(self, record, planned):
        (suite,), draw, is_alone = record.suites, self.draw, planned.order == "standalone"
        level, noise = draw.normal(0, PASS_DRIFT), draw.normal(0, SPEED_NOISE)
        for slot, at in enumerate(planned.tests):
            test = suite.tests[at]
            before = [] if is_alone else [str(each + 1) for each in planned.tests[:slot]]
            fresh = draw.normal(0, SPEED_NOISE * math.sqrt(1 - AUTOCORRELATION**2))
            noise = AUTOCORRELATION * noise + fresh
            slowing = self.slowing * len(before) / (len(suite.tests) - 1)
            yield BLANK_TRIAL.but(
                arm=planned.arm,
                suite=suite.name,
                test=test.id,
                pass_number=planned.number,
                order=planned.order,
                repeat=planned.repeat,
                position=slot + 1,
                sampler_seed=sampler_seed(record.design.seed, suite.name, test.id, planned.repeat),
                started=None,
                total_s=TRIAL_S,
                decode_tokens_per_s=30 * math.exp(level + noise - slowing),
                **(self._graded(at, before) if test.counts else {"score": None}),
            )

    def _graded(self, at, before):
        reply = self._reply(at, before)
        if self.steady_engine and at != 8:
            reply = self.replies.setdefault(at, reply)
        if not self.judge_noise or reply["outcome"] == "stalled":
            return reply
        marks = round(MARKS * reply["score"] + self.draw.normal(0, self.judge_noise))
        return reply | {"score": min(marks, MARKS) / MARKS}

    def _reply(self, at, before):
        rate = self.ninth(before) if self.ninth and at == 8 else self.stall_rates[at]
        thought = {"reasoning": f"Thought {next(self.numbers)}"}
        if self.draw.random() < rate:
            return thought | {"outcome": "stalled", "score": 0.0}
        lost = int(self.draw.poisson(self.losses[at]))
        return thought | {"outcome": "scored", "score": 1 - lost / MARKS}
