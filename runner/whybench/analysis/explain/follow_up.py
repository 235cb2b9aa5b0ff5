"""A saved follow-up, read as evidence on the pair of arms that it follows up."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from whybench.analysis.core.replies import is_deterministic, reply_of
from whybench.analysis.explain.ability import Ability
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.score_change import MARGIN
from whybench.analysis.explain.search import FollowUpSearch
from whybench.analysis.explain.table import FollowUpTable
from whybench.plan.follow_up import AS_IN_A, Switch
from whybench.records.round import LoadedRound, Round, Stage

MIN_REROLLED = 0.25  # of the tests that ran more than once


def is_follow_up(record: Round, comparison: Comparison) -> bool:
    """Say whether a round follows up this very pair of arms. A gate's has only A and B."""
    parents = tuple(dict.fromkeys([comparison.a.record.id, comparison.b.record.id]))
    if (record.kind, record.parents) != ("follow-up", parents):
        return False
    if record.design.question not in (None, "cause", "gate"):
        return False
    arms, wanted = (
        [arm.requested for arm in own] for own in (record.arms, comparison.ablation.arms())
    )
    needed = 2 if record.design.question == "gate" else len(comparison.ablation.table())
    return arms == wanted[: max(needed, len(arms))]


@dataclass(frozen=True)
class FollowUp:
    comparison: Comparison
    loaded: LoadedRound

    @property
    def record(self) -> Round:
        return self.loaded.record

    @property
    def separates_factors(self) -> bool:
        return len(self.record.arms) >= len(self.comparison.ablation.table())

    @cached_property
    def tables(self) -> dict[Stage, FollowUpTable]:
        stages: tuple[Stage, ...] = "exact", "table", "speed"
        read = {stage: FollowUpTable.of(self.comparison, self.loaded, stage) for stage in stages}
        return {stage: table for stage, table in read.items() if table}

    @property
    def has_all_tests(self) -> bool:
        """Say whether it can go on. A round that was resumed since may have answered more."""
        return self.record.tests_by_key().keys() >= {p.b.key for p in self.comparison.answered}

    @property
    def has_results(self) -> bool:
        return bool(self.tables or (self.search and self.search.draws))

    @property
    def table(self) -> FollowUpTable | None:
        """Return the table that says most about the score."""
        exact = self.tables.get("exact")
        table = self.tables.get("table") or (exact if exact and exact.exact else None)
        return table if table and table.tests else None

    @cached_property
    def live(self) -> list[Switch]:
        """Return the switches, less those that were seen to change no greedy reply."""
        table = self.tables.get("exact")
        return [
            switch
            for switch in self.comparison.switches
            if not (table and table.exact and (steps := table.steps(switch).values()))
            or any(table.reworded(*step) for step in steps)
        ]

    @cached_property
    def search(self) -> FollowUpSearch | None:
        """Return the search, which may have yet to begin. None if this follow-up can have none."""
        ablation, arms = self.comparison.ablation, {arm.name: arm for arm in self.record.arms}
        steps = zip(ablation.switches, ablation.chain()[1:], strict=True)
        chain = [AS_IN_A, *(setup for switch, setup in steps if switch in self.live)]
        if not self.separates_factors:
            chain = [AS_IN_A, ablation.chain()[-1]]
        names = ablation.setups()
        can_run = all(names[setup] in arms and not arms[names[setup]].failure for setup in chain)
        if self.comparison.orders_differ or not (can_run and chain[1:] and self.comparison.shared):
            return None
        return FollowUpSearch.of(self.comparison, self.loaded, chain)

    @cached_property
    def rerolls(self) -> bool | None:
        """Say whether its reruns are fresh draws, as a greedy arm's are only if they differ.

        None if no test has run twice on an arm in a way that was meant to re-roll it.
        """
        if not all(map(is_deterministic, self.record.arms)):
            return True
        meant = {p.number for p in self.record.passes if p.stage in ("search", "table", None)}
        tried = {trial.test_key for trial in self.loaded.trials if trial.pass_number in meant}
        replies = defaultdict(list)
        for trial in self.loaded.trials:
            if trial.has_reply and trial.test_key in tried:
                replies[trial.test_key, trial.arm].append(reply_of(trial))
        repeated = {test for (test, _), own in replies.items() if own[1:]}
        rerolled = {test for (test, _), own in replies.items() if len(set(own)) > 1}
        return len(rerolled) >= MIN_REROLLED * len(repeated) if repeated else None

    @property
    def proof(self) -> FollowUpSearch | None:
        """Return the search, if it has proved that some factor changes the score."""
        return self.search if self.search and self.search.state.is_proved and self.rerolls else None

    @property
    def suspects(self) -> list[Switch]:
        """Return the switches among which the search has found a cause."""
        before, after = self.proof.step if self.proof else (AS_IN_A, AS_IN_A)
        return [switch for switch in self.live if switch in after - before]

    @cached_property
    def check(self) -> FollowUpSearch | None:
        """Return the search of whether the cause acts alone, if it was seen only beside others.

        It goes from before the cause's step, to A with the cause alone, to after the step.
        """
        proof = self.proof
        if not (proof and proof.state.has_found and self.separates_factors and proof.step[0]):
            return None
        chain = [proof.step[0], frozenset(self.suspects), proof.step[1]]
        return FollowUpSearch.of(self.comparison, self.loaded, chain)

    @property
    def hints_at_partner(self) -> bool:
        """Say whether a second factor seems to take part in what the search has found."""
        if self.check and self.check.is_over:
            state = self.check.state
            if state.is_shared or not state.has_found or state.chain[0] != self.check.ends[0]:
                return True
        return bool(self.proof and self.proof.state.is_shared)

    def ability(self, seen: Ability) -> Ability | None:
        """Return what its fresh runs say, where the two rounds left it at `seen`."""
        table, by_table = self.tables.get("table"), None
        if table and table.has_ends and self.rerolls and not table.exact:
            estimate = table.change(*table.ends)
            verdict = table.verdict(estimate, MARGIN)
            by_table = Ability(estimate, verdict, "follow-up", table.alpha)
            if verdict == "found":
                return by_table
        proof = self.proof
        if proof and (value := proof.shift(is_alone=not (table or self.hints_at_partner))):
            return Ability(replace(seen.estimate, value=value), "found", "follow-up", seen.alpha)
        return by_table if self.comparison.can_rebuild_a else None
