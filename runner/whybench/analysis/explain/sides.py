"""One side of a comparison: an arm, its trials, and how far its replies repeat."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from more_itertools import map_reduce

from whybench.analysis.core.models import seem_same_model
from whybench.analysis.core.replies import is_greedy, replies_of
from whybench.records.arm_labels import arms_matching
from whybench.records.round import Arm, LoadedRound, Round, Trial
from whybench.records.suite import TestKey


@dataclass(frozen=True, eq=False)
class Side:
    record: Round
    arm: Arm
    trials: Sequence[Trial]
    round_reference: str = ""  # how a command can name the round, if not by its id
    stopped: bool = False  # cleanly, by its deadline
    altered: Sequence[str] = ()
    is_damaged: bool = False  # some lines of its trials cannot be read

    @classmethod
    def of(cls, loaded: LoadedRound, arm: Arm, reference: str = "") -> Self:
        own = [trial for trial in loaded.trials if trial.arm == arm.name]
        is_damaged = bool(loaded.damaged_lines)
        return cls(loaded.record, arm, own, reference, loaded.stopped, loaded.altered, is_damaged)

    @property
    def whole_round(self) -> str:
        return self.round_reference or self.record.id

    @property
    def reference(self) -> str:
        """Return what a command calls it. A number stands in for a long stored name."""
        names, name = [arm.name for arm in self.record.arms], self.arm.name
        number = str(names.index(name) + 1) if name in names else name
        is_long = self.record.label_of(name) != name and arms_matching(names, number) == [name]
        return self._with_arm(self.whole_round, number if is_long else name)

    @property
    def name(self) -> str:
        """Return what a finding's subject calls it."""
        return self._with_arm(self.record.name or self.record.id, self.arm.name)

    @property
    def label(self) -> str:
        """Return what a sentence calls it."""
        arm = self.record.label_of(self.arm.name)
        return self._with_arm(self.record.name or self.record.id, arm)

    def _with_arm(self, round_name: str, arm: str) -> str:
        return f"{round_name}:{arm}" if self.record.arms[1:] else round_name

    @property
    def placed(self) -> Arm:
        return self.record.with_host(self.arm)

    @property
    def imported(self) -> bool:
        return self.record.is_imported

    @property
    def greedy(self) -> bool:
        return is_greedy(self.arm)

    @cached_property
    def answered(self) -> dict[TestKey, list[Trial]]:
        """Return the trials that have a reply, by test."""
        return map_reduce((t for t in self.trials if t.has_reply), lambda trial: trial.test_key)

    @cached_property
    def overflowed(self) -> set[TestKey]:
        return {trial.test_key for trial in self.trials if trial.outcome == "overflow"}

    def run_of(self, trial: Trial) -> int:
        """Number a trial's run. Trials with the same sampler seed are one run."""
        if self.greedy or trial.sampler_seed is None:
            return trial.pass_number
        return trial.repeat if self.arm.sent.sampler_seed is None else 0

    @cached_property
    def exact(self) -> bool:
        """Say whether it is greedy, and reruns have shown that it repeats its replies."""
        if not self.greedy or not self.answered:
            return False
        confirmed = 0
        for trials in self.answered.values():
            if len(replies_of(trials)) == 1:
                confirmed += len(trials) > 1
                continue
            reruns = [same for same in map_reduce(trials, self._sequence_of).values() if same[1:]]
            if not reruns or any(len(replies_of(same)) > 1 for same in reruns):
                return False
            confirmed += 1
        return 2 * confirmed > len(self.answered)  # a round may end within its second pass

    @cached_property
    def steady(self) -> bool:
        """Say whether it is greedy, and nothing shows that its replies vary."""
        return self.greedy and all(len(replies_of(own)) == 1 for own in self.answered.values())

    @cached_property
    def order_free(self) -> bool:
        """Say whether its replies were the same in different orders."""
        compared = False
        for trials in self.answered.values():
            by_seed = map_reduce(trials, lambda trial: 0 if self.greedy else self.run_of(trial))
            for same in by_seed.values():
                if len(replies_of(same)) > 1:
                    return False
                compared = compared or len({self._sequence_of(trial) for trial in same}) > 1
        return compared

    def _sequence_of(self, trial: Trial) -> Hashable:
        return self._sequences.get(trial.pass_number)

    @cached_property
    def _sequences(self) -> dict[int, int]:
        """Return a number for each distinct sequence of tests, by pass."""
        seen: dict[Hashable, int] = {}
        return {
            p.number: seen.setdefault(None if p.order == "standalone" else p.tests, len(seen))
            for p in self.record.passes
            if p.arm == self.arm.name
        }


def comparable_arm(arm: Arm, other: Round) -> Arm | None:
    """Return the arm of another round that is most like this one, if any ran its model."""
    arms = [old for old in other.arms if not old.failure and seem_same_model(old, arm)]
    return max(arms, key=lambda old: _likeness(old, arm), default=None)


def _likeness(one: Arm, other: Arm) -> tuple[bool, ...]:
    return (
        one.name == other.name,
        one.weights == other.weights,
        one.requested.settings == other.requested.settings,
        one.requested.protocol == other.requested.protocol,
        one.engine == other.engine,
    )
