"""All that two sides show by themselves, before any follow-up."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from whybench.analysis.core.differences import Differences
from whybench.analysis.core.duration import seconds_for
from whybench.analysis.explain.common_scoring import (
    Regrade,
    SharedTest,
    shared_tests,
    was_read_otherwise,
)
from whybench.analysis.explain.factor_diff import find_differences, servers_look_alike
from whybench.analysis.explain.pairing import Pairing, TestPair, pair_tests
from whybench.analysis.explain.request_diff import orders_of
from whybench.analysis.explain.results import Delta, Mover
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, measure_score_change
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.split import split
from whybench.analysis.fingerprint import compare_fingerprints
from whybench.plan.follow_up import Ablation, Switch, plan_ablation
from whybench.records.finding import Command, Finding

ORDER: Switch = ("order",)


@dataclass(frozen=True, eq=False)
class Comparison:
    a: Side
    b: Side
    pairing: Pairing
    shared: list[SharedTest]
    delta: Delta
    movers: list[Mover]
    score_change: ScoreChange | None  # None if no test has a score on both sides
    differences: Differences

    @classmethod
    def of(cls, a: Side, b: Side, regrade: Regrade) -> Self:
        pairing = pair_tests(a, b)
        shared = shared_tests(pairing.pairs, regrade)
        delta, movers = split(pairing, shared)
        found = Differences()
        if (a.record, a.arm) != (b.record, b.arm):
            moved = {mover.test for mover in movers if mover.part == "scorer"}
            reread = any(was_read_otherwise(t.pair, regrade) for t in shared if t.name in moved)
            found = find_differences(pairing, rescored=bool(moved), reread=reread)
        score_change = measure_score_change(a, b, shared) if shared else None
        return cls(a, b, pairing, shared, delta, movers, score_change, found)

    @cached_property
    def answered(self) -> list[TestPair]:
        return [pair for pair in self.pairing.pairs if pair.a.answered and pair.b.answered]

    @cached_property
    def reworded(self) -> list[SharedTest]:
        return [test for test in self.shared if not test.pair.same_replies]

    @cached_property
    def has_moved(self) -> bool:
        """Say whether the score moved enough to be worth more trials, with or without stalls."""
        if not (change := self.score_change):
            return False
        finished = sum(test.weight * test.change_without_stalls for test in self.shared)
        largest = max(abs(change.estimate.value), abs(finished))
        return largest > MARGIN or (change.real and not change.churn)

    @cached_property
    def fingerprints(self) -> list[Finding]:
        return compare_fingerprints(self.a.arm, self.b.arm)

    @property
    def probabilities_differ(self) -> bool:
        return any((f.subject, f.verdict) == ("probabilities", "found") for f in self.fingerprints)

    @property
    def unknown_factors(self) -> list[str]:
        """Return what may have changed unseen, unless two servers can be taken to be alike."""
        found = self.differences
        are_alike = servers_look_alike(found, self.a, self.b) and not self.probabilities_differ
        return [] if found.candidates and are_alike else found.unknown

    @property
    def orders_differ(self) -> bool:
        """Say whether the orders differ in a way that may matter."""
        differ = set(orders_of(self.a)) != set(orders_of(self.b))
        return differ and "order" in self.differences.changes

    @cached_property
    def ablation(self) -> Ablation:
        a, b, candidates = self.a, self.b, self.differences.candidates
        if a.imported or b.imported:
            reason = "an imported log does not hold enough to run it again"
            return Ablation(a.arm, b.arm, (), dict.fromkeys(candidates, reason))
        return plan_ablation(a.placed, b.placed, candidates, orders_differ=self.orders_differ)

    @property
    def switches(self) -> tuple[Switch, ...]:
        by_order = self.orders_differ and "order" not in self.ablation.held
        return (*self.ablation.switches, *[ORDER] * by_order)

    @property
    def can_rebuild_a(self) -> bool:
        """Say whether a follow-up's A is the round's A. A server may have changed since."""
        return not (self.ablation.held or (self.a.arm.requested.url and self.differences.unknown))

    def named_in(self, switch: Switch) -> list[str]:
        """Return those of its factors that are known to differ."""
        # Another server counts as the engine.
        return [factor for factor in switch if factor in self.differences.changes] or ["engine"]


def run_command(comparison: Comparison) -> Command:
    return Command.of("explain", comparison.a.reference, comparison.b.reference, "--run")


def rerun_command(side: Side, repeats: int) -> Command:
    passes = repeats * len(side.record.design.orders)
    seconds = seconds_for(side.trials, passes * len(side.record.tests()), passes)
    return Command.of("round", "--from", side.reference, "--repeats", repeats).taking(seconds)
