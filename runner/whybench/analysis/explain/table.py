"""A follow-up's sweeps: the same tests, run on A, on B, and with each factor switched."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from statistics import fmean
from typing import Self

from more_itertools import map_reduce

from whybench.analysis.core.replies import is_deterministic, replies_of
from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.comparison import ORDER, Comparison
from whybench.analysis.explain.request_diff import orders_of
from whybench.analysis.explain.sides import Side
from whybench.analysis.stats.changes import Runs, paired_sum, scale_of
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.plan.follow_up import AS_IN_A, Setup, Switch
from whybench.records.finding import Verdict
from whybench.records.round import LoadedRound, Pass, Stage
from whybench.records.suite import TestKey

# A table is judged only at these numbers of repeats, each with an equal share of the error rate.
# That keeps its verdicts valid whenever it is stopped.
LOOKS = (2, 4, 8, 16, 32)
SHARE_OF_CLAIMS = 0.25  # the two rounds and the search have had their chance to find a cause too


@dataclass(frozen=True)
class FollowUpTable:
    comparison: Comparison
    repeats: int
    alpha: float
    keys: frozenset[TestKey]  # of its tests
    cells: dict[Setup, Side]
    failures: dict[Setup, str]  # why a cell is missing
    has_placebos: bool

    @classmethod
    def of(cls, comparison: Comparison, loaded: LoadedRound, stage: Stage) -> Self | None:
        """Read a stage as far as its last whole look, since a test yet to run clears nothing."""
        record, arms = loaded.record, {arm.name: arm for arm in loaded.record.arms}
        # A follow-up of format 1 is one table, which was planned whole.
        looks = LOOKS if record.design.question else (record.design.repeats,)
        passes = _whole_looks(loaded, stage, (1, 2) if stage == "exact" else looks)
        if not passes:
            return None
        numbers, all_keys = {planned.number for planned in passes}, list(record.tests_by_key())
        keys = frozenset(all_keys[at] for at in passes[0].tests)
        needed = keys & {test.pair.b.key for test in comparison.shared}
        orders: dict[Setup, Sequence[str]] = {AS_IN_A: record.design.orders}
        if ORDER in comparison.switches:
            orders = {AS_IN_A: orders_of(comparison.a), frozenset([ORDER]): orders_of(comparison.b)}
        setups = {
            setup: name for setup, name in comparison.ablation.table().items() if name in arms
        }
        trials = [trial for trial in loaded.trials if trial.pass_number in numbers]
        cells, failures = {}, {}
        for (setup, name), order in product(setups.items(), orders):
            own = [trial for trial in trials if trial.arm == name and trial.order in orders[order]]
            if arms[name].failure or needed - {t.test_key for t in own if t.score is not None}:
                unscored = f"some tests got no score in the arm {name}."
                failures[setup | order] = arms[name].failure or unscored
            else:
                cells[setup | order] = Side(record, arms[name], own)
        repeats = len({planned.repeat for planned in passes})
        has_placebos = any(planned.placebo for planned in passes)
        return cls(comparison, repeats, ALPHA / len(looks), keys, cells, failures, has_placebos)

    @cached_property
    def tests(self) -> list[SharedTest]:
        return [test for test in self.comparison.shared if test.pair.b.key in self.keys]

    @property
    def ends(self) -> tuple[Setup, Setup]:
        return AS_IN_A, frozenset(self.comparison.switches)

    @property
    def has_ends(self) -> bool:
        return self.cells.keys() >= {*self.ends}

    @cached_property
    def echoes(self) -> bool:
        """Say whether its A and its B gave the very replies that the two rounds have."""
        return self.has_ends and all(
            replies_of(self.cells[setup].answered[test.pair.b.key]) == replies_of(entry.answered)
            for test in self.tests
            for setup, entry in zip(self.ends, (test.pair.a, test.pair.b), strict=True)
        )

    @cached_property
    def exact(self) -> bool:
        cells = self.cells.values()
        return all(cell.exact for cell in cells) or (self.echoes and all(c.steady for c in cells))

    def steps(self, switch: Switch) -> dict[str, tuple[Setup, Setup]]:
        """Return the cells on either side of switching it `in` to A, and `out` of B."""
        a, b = self.ends
        steps = {"in": (a, frozenset([switch])), "out": (b - {switch}, b)}
        return {way: step for way, step in steps.items() if self.cells.keys() >= {*step}}

    def obstacle(self, switch: Switch) -> str:
        """Say why it has no steps: a cell failed that differs from a sound one in it alone."""
        near = (why for setup, why in self.failures.items() if setup ^ {switch} in self.cells)
        return next(near, next(iter(self.failures.values())))

    def contrast(self, switch: Switch, *, interaction: bool = False) -> dict[Setup, float]:
        """Return each cell's factor in the mean of its steps, or in the second minus the first."""
        steps = self.steps(switch)
        factors: defaultdict[Setup, float] = defaultdict(float)
        for way, (before, after) in steps.items():
            factor = (-1 if way == "in" else 1) if interaction else 1 / len(steps)
            factors[after] += factor
            factors[before] -= factor
        return factors

    def score(self, factors: Mapping[Setup, float]) -> Estimate:
        """Return a contrast of the cells' scores, paired by test and by repeat."""
        terms = []
        for test in self.tests:
            runs = {setup: self._runs[setup][test] for setup in factors}
            repeats = set.intersection(*map(set, runs.values()))
            sums = [sum(f * runs[setup][at] for setup, f in factors.items()) for at in repeats]
            terms += [test.weight * each / len(sums) for each in sums]
        if self.exact:
            return Estimate(tidy(sum(terms)), 0)
        cells = self._runs.values()
        scale = scale_of([[s for own in cells for s in own[test].values()] for test in self.tests])
        one_run = sum(test.weight for test in self.tests) / max(1, len(terms))
        return paired_sum(terms, scale * one_run)

    def change(self, before: Setup, after: Setup) -> Estimate:
        return self.score({after: 1, before: -1})

    def verdict(self, estimate: Estimate, margin: float, claims: int = 1) -> Verdict:
        """Judge one of so many `claims`, at the error rate that is left for this look."""
        if estimate.p < self.alpha * SHARE_OF_CLAIMS / claims:
            return "found"
        return "ruled-out" if self.is_within(estimate, margin) else "undecided"

    def is_within(self, estimate: Estimate, margin: float) -> bool:
        return estimate.reach(1 - 2 * self.alpha) < margin

    def reworded(self, before: Setup, after: Setup) -> dict[SharedTest, float]:
        """Return the tests whose replies differ between two cells, with their change of score."""
        old, new = self.cells[before].answered, self.cells[after].answered
        return {
            test: tidy(fmean(self._runs[after][test].values()) - fmean(runs.values()))
            for test, runs in self._runs[before].items()
            if replies_of(old[test.pair.b.key]) != replies_of(new[test.pair.b.key])
        }

    @cached_property
    def _runs(self) -> dict[Setup, dict[SharedTest, Runs]]:
        """Return each test's score by repeat. With a fixed sampler seed, all repeats are one."""
        has_one_run = any(not c.greedy and is_deterministic(c.arm) for c in self.cells.values())
        return {
            setup: {
                test: map_reduce(
                    (t for t in cell.answered[test.pair.b.key] if t.score is not None),
                    lambda trial: 0 if has_one_run else trial.repeat,
                    partial(test.score, cell),
                    fmean,
                )
                for test in self.tests
            }
            for setup, cell in self.cells.items()
        }


def _whole_looks(loaded: LoadedRound, stage: Stage, looks: Sequence[int]) -> list[Pass]:
    passes = [planned for planned in loaded.record.passes if (planned.stage or "table") == stage]
    repeats = sorted({planned.repeat for planned in passes})
    unfinished = {planned.repeat for planned in unfinished_passes(loaded)}
    whole = next((at for at, repeat in enumerate(repeats) if repeat in unfinished), len(repeats))
    kept = repeats[: max((look for look in looks if look <= whole), default=0)]
    return [planned for planned in passes if planned.repeat in kept]


def unfinished_passes(loaded: LoadedRound) -> list[Pass]:
    ran = Counter(trial.pass_number for trial in loaded.trials)
    failed = {arm.name for arm in loaded.record.arms if arm.failure}
    return [p for p in loaded.record.passes if ran[p.number] < len(p.tests) and p.arm not in failed]
