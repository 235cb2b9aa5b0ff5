"""A follow-up's search: the tests that carry the change, run on ever fewer setups."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pvariance
from typing import Self

from whybench.analysis.core.replies import reply_of
from whybench.analysis.explain.common_scoring import SharedTest
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.score_change import PROMISING, runs_of
from whybench.analysis.stats.changes import clipped, paired_sum
from whybench.analysis.stats.search import PROOF, Carriers, Search
from whybench.plan.follow_up import Setup
from whybench.records.round import LoadedRound, Trial

MIN_SAME_REPLIES = 10  # to say that a step changes none


@dataclass(frozen=True)
class Draw:
    """One test, run on several setups with one seed."""

    repeat: int
    test: SharedTest
    trials: dict[Setup, Trial]  # those with a score

    def change(self, before: Setup, after: Setup) -> float:
        return (self.trials[after].score or 0) - (self.trials[before].score or 0)


def carriers_of(comparison: Comparison) -> Carriers:
    """Return what the two rounds say of which of the shared tests carry their change."""
    means, squares, runs = [], [], []
    for test in comparison.shared:
        entries = test.pair.a, test.pair.b
        sides = [list(runs_of(test, e.side, e.scored).values()) for e in entries]
        means.append(test.change)
        squares.append(test.change**2 + sum(map(pvariance, sides)))
        runs.append(1 if any(e.side.steady for e in entries) else min(map(len, sides)))
    return Carriers(means, squares, runs)


@dataclass(frozen=True)
class FollowUpSearch:
    state: Search[Setup]
    draws: list[Draw]
    ends: tuple[Setup, Setup]  # of the whole chain

    @classmethod
    def of(cls, comparison: Comparison, loaded: LoadedRound, chain: Sequence[Setup]) -> Self:
        """Replay the search in the order of its plan, on which no result had any bearing."""
        setups = {name: setup for setup, name in comparison.ablation.setups().items()}
        index = {test.pair.b.key: at for at, test in enumerate(comparison.shared)}
        keys, passes = list(loaded.record.tests_by_key()), loaded.record.passes
        scored = {trial.key: trial for trial in loaded.trials if trial.score is not None}
        planned: dict[tuple[int, int], dict[Setup, Trial]] = {}
        for each in (each for each in passes if each.stage == "search"):
            for key in (keys[at] for at in each.tests if keys[at] in index):
                own = planned.setdefault((each.repeat, index[key]), {})
                if trial := scored.get((each.number, *key)):
                    own[setups[each.arm]] = trial
        state = Search(carriers_of(comparison), chain)
        for (_, at), own in planned.items():
            state.observe(at, {setup: trial.score or 0 for setup, trial in own.items()})
        draws = [Draw(repeat, comparison.shared[at], own) for (repeat, at), own in planned.items()]
        return cls(state, draws, (chain[0], chain[-1]))

    @property
    def is_over(self) -> bool:
        lacks_scores = 2 * sum(len(d.trials) < len({*self.state.setups}) for d in self.draws)
        return self.state.is_over or lacks_scores > len(self.draws)

    @property
    def step(self) -> tuple[Setup, Setup]:
        """Return the ends of what is left of the chain."""
        return self.state.chain[0], self.state.chain[-1]

    def on(self, *setups: Setup) -> list[Draw]:
        return [draw for draw in self.draws if draw.trials.keys() >= {*setups}]

    def changes(self, before: Setup, after: Setup) -> dict[SharedTest, float]:
        """Return the mean change between two setups, of each test that ran on both."""
        changes = defaultdict(list)
        for draw in self.on(before, after):
            changes[draw.test].append(draw.change(before, after))
        return {test: fmean(own) for test, own in changes.items()}

    def shift(self, *, is_alone: bool) -> float:
        """Return what the tests that ran lose or gain in all, or 0 if they go both ways.

        A step that `is_alone` in changing anything speaks for the whole chain, and is proved.
        """
        setups, alpha = (self.step, PROMISING) if is_alone else (self.ends, 1 / PROOF)
        differences = [draw.change(*setups) for draw in self.on(*setups)]
        value = sum(test.weight * change for test, change in self.changes(*setups).items())
        sums = paired_sum(differences), paired_sum(clipped(differences).tolist())
        return value if any(each.p < alpha and each.value * value > 0 for each in sums) else 0

    def same_replies(self, before: Setup, after: Setup) -> int:
        """Count the draws in which two setups agree. It is 0 unless they agree in all of enough."""
        draws = self.on(before, after)
        agree = all(reply_of(d.trials[before]) == reply_of(d.trials[after]) for d in draws)
        return len(draws) if agree and len(draws) >= MIN_SAME_REPLIES else 0
