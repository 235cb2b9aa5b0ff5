"""One side of a comparison: an arm of a saved round, with its trials."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from more_itertools import map_reduce

from whybench.analysis.core.models import seem_same_model
from whybench.analysis.core.replies import is_greedy, replies_of
from whybench.records import Arm, LoadedRound, Round, TestKey, Trial


@dataclass(frozen=True, eq=False)
class Side:
    record: Round
    arm: Arm
    trials: Sequence[Trial]
    round_reference: str = ""  # how a command can name the round, if not by its id
    stopped: bool = False  # cleanly, by its deadline
    altered: Sequence[str] = ()

    @classmethod
    def of(cls, loaded: LoadedRound, arm: Arm, reference: str = "") -> Self:
        own = [trial for trial in loaded.trials if trial.arm == arm.name]
        return cls(loaded.record, arm, own, reference, loaded.stopped, loaded.altered)

    @property
    def whole_round(self) -> str:
        return self.round_reference or self.record.id

    @property
    def reference(self) -> str:
        return self._with_arm(self.whole_round)

    @property
    def label(self) -> str:
        return self._with_arm(self.record.name or self.record.id)

    def _with_arm(self, name: str) -> str:
        return f"{name}:{self.arm.name}" if self.record.arms[1:] else name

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
        """Trials with the same sampler seed are one run, however often they were made."""
        if self.greedy or trial.sampler_seed is None:
            return trial.pass_number
        return trial.repeat if self.arm.sent.sampler_seed is None else 0

    @cached_property
    def exact(self) -> bool:
        """Greedy, and shown by reruns to give the same replies."""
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
    def order_free(self) -> bool:
        """Its replies were the same in different orders."""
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
        """A number for each distinct sequence of tests, by pass."""
        seen: dict[Hashable, int] = {}
        return {
            p.number: seen.setdefault(None if p.order == "standalone" else p.tests, len(seen))
            for p in self.record.passes
            if p.arm == self.arm.name
        }


def comparable_arm(record: Round, arm: Arm, other: Round) -> Arm | None:
    """Return the arm of `other` most like this one, if that ran its model earlier on its tests."""
    if other.kind != "run" or other.created >= record.created:
        return None
    if not (arms := [old for old in other.arms if not old.failure and seem_same_model(old, arm)]):
        return None
    shown = {test.shown_sha256 for _, test in record.tests()}
    shares_a_test = any(test.shown_sha256 in shown for _, test in other.tests())
    return max(arms, key=lambda old: _likeness(old, arm)) if shares_a_test else None


def _likeness(one: Arm, other: Arm) -> tuple[bool, ...]:
    return (
        one.name == other.name,
        one.weights == other.weights,
        one.requested.settings == other.requested.settings,
        one.requested.protocol == other.requested.protocol,
        one.engine == other.engine,
    )
