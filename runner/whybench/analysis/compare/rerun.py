"""A follow-up round, read as a table: one cell for each setting of the switches."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

from whybench.analysis.compare.asking import orders_of
from whybench.analysis.compare.comparison import ORDER, Comparison
from whybench.analysis.compare.pairing import SideTest
from whybench.analysis.compare.sides import Side
from whybench.analysis.compare.yardsticks import SharedTest
from whybench.analysis.core.replies import replies_of
from whybench.plan.follow_up import Setup, Switch
from whybench.records import LoadedRound
from whybench.stats.changes import contrast
from whybench.stats.estimates import Estimate

AS_IN_A: Setup = frozenset()


@dataclass(frozen=True)
class FollowUpTable:
    id: str
    repeats: int
    switches: tuple[Switch, ...]
    tests: list[SharedTest]
    cells: dict[Setup, Side]
    failures: dict[Setup, str]  # why a cell is missing

    @classmethod
    def of(cls, comparison: Comparison, loaded: LoadedRound) -> Self | None:
        """None if the round is unfinished, since a test that has yet to run clears nothing."""
        record, trials = loaded.record, loaded.trials
        arms = {arm.name: arm for arm in record.arms}
        if len(trials) < sum(len(p.tests) for p in record.passes if not arms[p.arm].failure):
            return None
        keys = {(suite.name, test.id) for suite, test in record.tests()}
        tests = [test for test in comparison.shared if test.pair.b.key in keys]
        orders: dict[Setup, Sequence[str]] = {AS_IN_A: record.design.orders}
        if ORDER in comparison.switches:
            orders = {AS_IN_A: orders_of(comparison.a), frozenset([ORDER]): orders_of(comparison.b)}
        cells, failures = {}, {}
        for (setup, name), order in product(comparison.board.setups().items(), orders):
            own = [trial for trial in trials if trial.arm == name and trial.order in orders[order]]
            scored = {trial.test_key for trial in own if trial.score is not None}
            if arms[name].failure or any(test.pair.b.key not in scored for test in tests):
                unscored = f"the arm {name} left some tests without a score."
                failures[setup | order] = arms[name].failure or unscored
            else:
                cells[setup | order] = Side(record, arms[name], own)
        return cls(record.id, record.design.repeats, comparison.switches, tests, cells, failures)

    @property
    def as_in_b(self) -> Setup:
        return frozenset(self.switches)

    @property
    def exact(self) -> bool:
        return all(cell.exact for cell in self.cells.values())

    def steps(self, switch: Switch) -> dict[str, tuple[Setup, Setup]]:
        """Switching it `in` to A, and `out` of B, as far as the cells are there."""
        steps = {
            "in": (AS_IN_A, frozenset([switch])),
            "out": (self.as_in_b - {switch}, self.as_in_b),
        }
        return {way: step for way, step in steps.items() if self.cells.keys() >= {*step}}

    def obstacle(self, switch: Switch) -> str:
        """Why it has no steps: the failure of a cell that differs from a sound one in it alone."""
        near = (why for setup, why in self.failures.items() if setup ^ {switch} in self.cells)
        return next(near, next(iter(self.failures.values())))

    def echoes(self, setup: Setup, entries: Sequence[SideTest]) -> bool:
        """Whether a cell gave the replies that these entries, one for each test, have."""
        cell = self.cells.get(setup)
        return cell is not None and all(
            replies_of(cell.answered[test.pair.b.key]) == replies_of(entry.answered)
            for test, entry in zip(self.tests, entries, strict=True)
        )

    def effect(
        self, switch: Switch, levels: Mapping[Setup, Estimate], *, interaction: bool = False
    ) -> Estimate:
        """The mean of its steps, or the second step minus the first."""
        steps = self.steps(switch)
        factors: defaultdict[Setup, float] = defaultdict(float)
        for way, (before, after) in steps.items():
            factor = (-1 if way == "in" else 1) if interaction else 1 / len(steps)
            factors[after] += factor
            factors[before] -= factor
        return contrast([(factor, levels[setup]) for setup, factor in factors.items()])
