"""All that two sides show by themselves, before any follow-up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from whybench.analysis.compare.asking import orders_of
from whybench.analysis.compare.behaviour import ScoreChange, measure_score_change
from whybench.analysis.compare.differences import find_differences
from whybench.analysis.compare.explanation import Delta, Mover
from whybench.analysis.compare.pairing import Pairing, pair_tests
from whybench.analysis.compare.sides import Side
from whybench.analysis.compare.split import split
from whybench.analysis.compare.yardsticks import Regrade, SharedTest, shared_tests
from whybench.analysis.core.differences import Differences
from whybench.plan.follow_up import Ablation, Switch, plan_ablation

ORDER: Switch = ("order",)


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Side
    b: Side
    pairing: Pairing
    shared: list[SharedTest]
    delta: Delta
    movers: list[Mover]
    shift: ScoreChange | None  # None if no test has a score on both sides
    differences: Differences

    @classmethod
    def of(cls, a: Side, b: Side, regrade: Regrade) -> Self:
        pairing = pair_tests(a, b)
        shared = shared_tests(pairing.pairs, regrade)
        delta, movers = split(pairing, shared)
        found = Differences()
        if (a.record, a.arm) != (b.record, b.arm):
            found = find_differences(pairing, rescored=any(m.part == "scorer" for m in movers))
        shift = measure_score_change(a, b, shared) if shared else None
        return cls(a, b, pairing, shared, delta, movers, shift, found)

    @property
    def orders_differ(self) -> bool:
        """In a way that may matter."""
        differ = set(orders_of(self.a)) != set(orders_of(self.b))
        return differ and "order" in self.differences.changes

    @cached_property
    def board(self) -> Ablation:
        a, b, candidates = self.a, self.b, self.differences.candidates
        if a.imported or b.imported:
            reason = "an imported round does not say enough to be run again"
            return Ablation(a.arm, b.arm, (), dict.fromkeys(candidates, reason))
        return plan_ablation(a.placed, b.placed, candidates, orders_differ=self.orders_differ)

    @property
    def switches(self) -> tuple[Switch, ...]:
        by_order = self.orders_differ and "order" not in self.board.held
        return (*self.board.switches, *[ORDER] * by_order)

    def named_in(self, switch: Switch) -> list[str]:
        """Those of its factors that are known to differ. Another server counts as the engine."""
        return [factor for factor in switch if factor in self.differences.changes] or ["engine"]
