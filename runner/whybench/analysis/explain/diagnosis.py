"""What two rounds and their follow-ups say: what changed the replies, and whether that matters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from whybench.analysis.explain.ability import Ability, measure_ability
from whybench.analysis.explain.ablation import attribute
from whybench.analysis.explain.causes import behaviour_causes, volatile_finding
from whybench.analysis.explain.comparison import Comparison, run_command
from whybench.analysis.explain.follow_up import FollowUp
from whybench.analysis.explain.results import Measure
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, measure_score_change
from whybench.analysis.explain.speed_and_memory import measures_of
from whybench.records.finding import Finding


@dataclass(frozen=True)
class Diagnosis:
    comparison: Comparison
    follow_ups: Sequence[FollowUp] = ()  # newest first

    @cached_property
    def follow_up(self) -> FollowUp | None:
        """Return the follow-up that the causes rest on."""
        usable = [each for each in self.follow_ups if each.separates_factors and each.has_results]
        return min(usable, key=lambda each: each.record.design.question == "gate", default=None)

    @cached_property
    def score_change(self) -> ScoreChange | None:
        """Return the change, which is exact if a follow-up gave the changed replies again."""
        comparison = self.comparison
        tables = (table for each in self.follow_ups for table in each.tables.values())
        if comparison.score_change and any(
            table.exact and table.echoes and {*table.tests} >= {*comparison.reworded}
            for table in tables
        ):
            return measure_score_change(
                comparison.a, comparison.b, comparison.shared, reproduced=True
            )
        return comparison.score_change

    @cached_property
    def ability(self) -> Ability | None:
        """Return what the two rounds say of the model, or else what fresh runs do."""
        if not self.score_change:
            return None
        seen = measure_ability(self.comparison.shared, self.score_change)
        if seen.verdict != "undecided":
            return seen
        fresh = [ability for each in self.follow_ups if (ability := each.ability(seen))]
        # Factors that only switch together have one summary.
        breaks = {f.summary: f.evidence for f in self._attributed if f.evidence.get("is_break")}
        value = sum(evidence["points"] for evidence in breaks.values()) / 100
        if value * seen.estimate.value > 0 and min(abs(seen.estimate.value), abs(value)) > MARGIN:
            estimate = replace(seen.estimate, value=value)
            fresh.append(replace(seen, estimate=estimate, verdict="found", basis="follow-up"))
        return min(fresh, key=lambda ability: ability.verdict == "undecided", default=seen)

    @cached_property
    def causes(self) -> list[Finding]:
        change, ability = self.score_change, self.ability
        if not (change and ability):
            return []
        causes = self._attributed or behaviour_causes(
            self.comparison, change, matters=ability.verdict == "found"
        )
        return [*causes, volatile_finding(change)] if change.pattern == "volatile" else causes

    @cached_property
    def measures(self) -> tuple[list[Measure], list[Finding]]:
        return measures_of(self.comparison, self.follow_up.tables if self.follow_up else {})

    @property
    def lacks_cause(self) -> bool:
        return any(finding.next == run_command(self.comparison) for finding in self.causes)

    @cached_property
    def _attributed(self) -> list[Finding]:
        change, follow_up = self.score_change, self.follow_up
        if not (change and follow_up) or change.pattern == "unchanged":
            return []
        return attribute(change, follow_up) if follow_up.table or follow_up.proof else []
