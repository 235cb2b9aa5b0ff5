"""Which passes a follow-up runs next. See docs/methods/diagnosis.md."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from whybench.analysis.core.duration import seconds_for
from whybench.analysis.core.replies import is_deterministic
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.follow_up import FollowUp
from whybench.analysis.explain.pairing import TestPair
from whybench.analysis.explain.search import FollowUpSearch
from whybench.analysis.explain.table import LOOKS
from whybench.analysis.speed.matching import mismatch
from whybench.analysis.stats.search import MAX_DRAWS
from whybench.plan.follow_up import Setup, draws_of, plan_draws, plan_sweep, with_placebos
from whybench.records.round import Pass, Stage

ENOUGH_ECHOES = 4  # fewer replies can come again by luck, so they are run twice
PARTNER_REPEATS = 16  # that are spent on a second cause, when the search hints at one
SPEED_TESTS, SPEED_REPEATS = 2, 8
SLACK = 1.25  # of a batch's likely time, so that its last arm is not cut off


@dataclass(frozen=True)
class Steering:
    """Each method returns a batch, which is empty if no run of its kind would tell more."""

    diagnosis: Diagnosis
    follow_up: FollowUp
    seconds_left: float | None = None

    def for_score(self) -> list[Pass]:
        """Go on until the change of the score has its cause, and is known to matter or not."""
        diagnosis, proof = self.diagnosis, self.follow_up.proof
        change, ability = diagnosis.score_change, diagnosis.ability
        if not (change and ability):
            return []
        if diagnosis.lacks_cause and (batch := self._exact()):
            return batch
        is_tabled = "table" in self.follow_up.tables
        lacks_ability = ability.is_open if is_tabled else ability.verdict == "undecided"
        if proof and proof.state.has_found:
            return self._check() or (self.table() if lacks_ability or self._lacks_partner else [])
        if change.moved and (diagnosis.lacks_cause or lacks_ability):
            return self._search(self.follow_up.search) or self.table()
        return []

    def for_gate(self) -> list[Pass]:
        """Narrow the bounds of the change. A search can only prove a fall, so it needs one."""
        change = self.diagnosis.score_change
        if not (change and self.follow_up.comparison.can_rebuild_a):
            return []
        has_fallen = 100 * change.estimate.value < -(self.follow_up.record.design.threshold or 0)
        batch = [] if change.repeatable else self._exact()
        return batch or self._search(self.follow_up.search if has_fallen else None) or self.table()

    def for_speed(self) -> list[Pass]:
        """Interleave the arms on a few short tests, until speed, length and memory have a cause."""
        comparison, table = self.follow_up.comparison, self.follow_up.tables.get("speed")
        named = [comparison.named_in(switch) for switch in comparison.ablation.switches]
        alone = [factors[0] for factors in named if not factors[1:]]
        if "quant" not in alone and mismatch(comparison.a.placed, comparison.b.placed):
            alone = [factor for factor in alone if factor != "engine"]
        open_verdicts = ("undecided",) if table else ("undecided", "confounded")
        is_open = any(
            "found" not in measure.causes.values() and measure.causes.get(factor) in open_verdicts
            for measure in self.diagnosis.measures[0]
            if measure.name != "tokens" or "table" not in self.follow_up.tables
            for factor in alone
        )
        if not is_open or (table and table.repeats >= SPEED_REPEATS):
            return []
        quickest = sorted(comparison.answered, key=_mean_seconds)[:SPEED_TESTS]
        return self._sweep("speed", quickest, table.repeats if table else LOOKS[0])

    def table(self) -> list[Pass]:
        """Run every test on every arm, as far as the next look."""
        comparison, table = self.follow_up.comparison, self.follow_up.tables.get("table")
        change, exact = comparison.score_change, self.follow_up.tables.get("exact")
        if table and (table.exact or not table.has_ends or table.repeats >= LOOKS[-1]):
            return []
        if not change or change.pattern == "unchanged":
            return []
        if self._is_frozen and not self._can_reroll:
            # The same runs would give the same replies, so only further tests can tell more.
            if table or (exact and exact.tests == comparison.shared):
                return []
            is_for_gate = self.follow_up.record.design.question == "gate"
            if change.churn and (is_for_gate or not self.diagnosis.lacks_cause):
                return []
        batch = self._sweep("table", comparison.answered, table.repeats if table else LOOKS[0])
        return self._rerolled(batch)

    def _exact(self) -> list[Pass]:
        """Run the replies that changed again, if both sides seem to repeat theirs."""
        comparison, table = self.follow_up.comparison, self.follow_up.tables.get("exact")
        change, sides = comparison.score_change, (comparison.a, comparison.b)
        if not (change and all(side.steady or side.exact for side in sides)):
            return []
        if any(each.stage in ("search", "table") for each in self.follow_up.record.passes):
            return []
        stand_alone = all(side.steady and not side.arm.sent.prompt_cache for side in sides)
        pairs = [test.pair for test in comparison.reworded]
        if comparison.orders_differ or not stand_alone:
            pairs = comparison.answered
        if not table:
            is_sure = change.repeatable or len(pairs) >= ENOUGH_ECHOES
            return self._sweep("exact", pairs, 1 if is_sure else 2)
        # Without an echo, either the engine does not repeat itself, or A is no longer what it was.
        may_repeat = change.repeatable or not (comparison.can_rebuild_a and table.has_ends)
        if table.repeats == 1 and not table.exact and may_repeat:
            return self._sweep("exact", pairs, 1)
        return []

    def _search(self, search: FollowUpSearch | None) -> list[Pass]:
        comparison = self.follow_up.comparison
        if not search or search.is_over or "table" in self.follow_up.tables:
            return []
        if self._is_frozen and not self._can_reroll:
            return []
        setups = list(dict.fromkeys(search.state.setups))
        picked = search.state.pick(self._draws_that_fit(len(setups)))
        tests = self._indexes(comparison.shared[at].pair for at in picked)
        return self._draws(setups, draws_of(self.follow_up.record, tests))

    def _check(self) -> list[Pass]:
        """Try the cause alone, first on the draws that proved it, which two arms have run."""
        if not (check := self.follow_up.check):
            return []
        before, alone, after = check.state.setups
        searched = {each.arm for each in self.follow_up.record.passes if each.stage == "search"}
        if self._names[alone] in searched or check.is_over:
            return self._search(check)
        draws: dict[int, list[int]] = defaultdict(list)
        for draw in check.on(before, after):
            draws[draw.repeat] += self._indexes([draw.test.pair])
        return self._draws([alone], draws)

    @property
    def _lacks_partner(self) -> bool:
        """Say whether another factor seems to take part, and has been neither named nor cleared."""
        if not (table := self.follow_up.tables.get("table")):
            return self.follow_up.hints_at_partner
        verdicts = [f.verdict for f in self.diagnosis.causes if f.topic == "cause"]
        is_missing = "undecided" in verdicts and verdicts.count("found") < 2
        is_worth = self.follow_up.hints_at_partner and table.repeats < PARTNER_REPEATS
        return self.diagnosis.lacks_cause or (is_missing and is_worth)

    def _sweep(self, stage: Stage, pairs: Iterable[TestPair], repeats: int) -> list[Pass]:
        arms = self.follow_up.comparison.ablation.table().values()
        return plan_sweep(self.follow_up.record, stage, arms, self._indexes(pairs), repeats)

    def _draws(self, setups: Sequence[Setup], draws: dict[int, list[int]]) -> list[Pass]:
        failed = {arm.name for arm in self.follow_up.record.arms if arm.failure}
        arms = [self._names[setup] for setup in setups if self._names[setup] not in failed]
        return self._rerolled(plan_draws(self.follow_up.record, arms, draws))

    def _rerolled(self, batch: list[Pass]) -> list[Pass]:
        wants = self._is_frozen and self._can_reroll
        return with_placebos(self.follow_up.record, batch) if wants else batch

    @cached_property
    def _is_frozen(self) -> bool:
        """Say whether a side gives the same replies however often it is run."""
        comparison, table = self.follow_up.comparison, self.follow_up.tables.get("exact")
        if table and not table.exact:
            return False
        return any(
            side.steady or side.exact if side.greedy else is_deterministic(side.arm)
            for side in (comparison.a, comparison.b)
        )

    @cached_property
    def _can_reroll(self) -> bool:
        """Say whether placebos would give fresh draws. A plain break needs none."""
        change, arms = self.diagnosis.score_change, self.follow_up.record.arms
        if change and change.exact and not change.churn:
            return False
        able = all(arm.has_placebo or not is_deterministic(arm) for arm in arms if not arm.failure)
        return able and self.follow_up.rerolls is not False

    def _draws_that_fit(self, arms: int) -> int:
        seen = self.follow_up.loaded.trials or self.follow_up.comparison.b.trials
        if self.seconds_left is None or not (each := seconds_for(seen, arms)):
            return MAX_DRAWS
        starts = seconds_for(seen, 0, arms) or 0
        return max(1, int((self.seconds_left - starts) / (SLACK * each)))

    @cached_property
    def _names(self) -> dict[Setup, str]:
        return self.follow_up.comparison.ablation.setups()

    def _indexes(self, pairs: Iterable[TestPair]) -> list[int]:
        index = {key: at for at, key in enumerate(self.follow_up.record.tests_by_key())}
        return [index[pair.b.key] for pair in pairs]


def _mean_seconds(pair: TestPair) -> float:
    return fmean(trial.total_s or 0 for trial in (*pair.a.answered, *pair.b.answered))
