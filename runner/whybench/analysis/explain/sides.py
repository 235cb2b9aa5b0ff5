"""The two sides of a comparison, and their tests, paired by what the model was shown."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from more_itertools import map_reduce

from whybench.analysis.core.models import seem_same_model
from whybench.analysis.core.replies import is_greedy, replies_of, reply_of
from whybench.analysis.core.scores import mean_per_test
from whybench.chat.lm_eval import requests_for, task_for
from whybench.records.arm_labels import arms_matching
from whybench.records.round import Arm, LoadedRound, Round, Trial
from whybench.records.suite import Suite, Test, TestKey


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


@dataclass(frozen=True, eq=False)
class SideTest:
    """A test on one side."""

    side: Side
    suite: Suite
    test: Test

    @property
    def key(self) -> TestKey:
        return self.suite.name, self.test.id

    @property
    def name(self) -> str:
        return self.side.record.test_name(self.key)

    @property
    def answered(self) -> list[Trial]:
        return self.side.answered.get(self.key, [])

    @cached_property
    def scored(self) -> list[Trial]:
        return [trial for trial in self.answered if trial.score is not None and self.test.counts]

    @property
    def is_graded_by_person(self) -> bool:
        return any(trial.scorer_grade for trial in self.answered)

    @cached_property
    def mean(self) -> float:
        return mean_per_test(self.scored)[self.key]


@dataclass(frozen=True, eq=False)
class TestPair:
    a: SideTest
    b: SideTest

    @property
    def scored(self) -> bool:
        return bool(self.a.scored and self.b.scored)

    @property
    def private(self) -> bool:
        return self.a.suite.private or self.b.suite.private

    @cached_property
    def same_replies(self) -> bool:
        a, b = self.a.scored or self.a.answered, self.b.scored or self.b.answered
        if not all(self._has_text(entry) for entry in (self.a, self.b)):
            return a == b
        if len(replies_of([*a, *b])) == 1:
            return True
        return self._tally(self.a.side, a) == self._tally(self.b.side, b)

    @staticmethod
    def _has_text(entry: SideTest) -> bool:
        """Say whether the replies were kept, since some tools keep scores alone."""
        return not entry.side.imported or all(t.reply or t.logprobs for t in entry.answered)

    @staticmethod
    def _tally(side: Side, trials: list[Trial]) -> Counter[Hashable]:
        return Counter((None if side.greedy else t.sampler_seed, reply_of(t)) for t in trials)


@dataclass(frozen=True)
class Pairing:
    a: Side
    b: Side
    pairs: list[TestPair]  # in B's order
    removed: list[SideTest]
    added: list[SideTest]


def _as_lm_eval_asks(entry: SideTest, imported: Arm) -> tuple[str, tuple[str, ...]] | None:
    """Return the prompt and the options that a log of lm-eval's would have for a test of ours."""
    test, protocol = entry.test, imported.requested.protocol.but(harness="lm-eval")
    if not task_for(test, protocol) or len(entry.suite.examples_for(test)) < protocol.few_shot:
        return None
    requests = requests_for(entry.suite, test, protocol)
    return requests[0][0].strip(), tuple(sorted(rest.strip() for _, rest in requests if rest))


def pair_tests(a: Side, b: Side) -> Pairing:
    """Pair the tests by their prompts. One whose prompt was edited is removed and added."""
    shots = min(side.arm.requested.protocol.few_shot for side in (a, b))

    theirs = a if a.imported else b
    logged = {(t.input.strip(), tuple(sorted(t.choices))): t for _, t in theirs.record.tests()}

    def shown(entry: SideTest) -> Hashable:
        test = entry.test
        if a.imported != b.imported:  # another tool has no notion of a test's own budget
            if asked := _as_lm_eval_asks(entry, theirs.arm):
                test = logged.get(asked, test)
            return "\n\n".join(test.texts).strip(), test.choices, test.counts
        solved = tuple((each.shown_sha256, each.target) for each in entry.suite.examples[:shots])
        return test.shown_sha256, solved, test.counts

    olds, news = ([SideTest(side, *each) for each in side.record.tests()] for side in (a, b))
    waiting: defaultdict[Hashable, dict[TestKey, SideTest]] = defaultdict(dict)
    for old in olds:
        waiting[shown(old)][old.key] = old
    offers = {new: waiting[shown(new)] for new in news}
    # Namesakes first, since several tests may share one prompt.
    partners = {new: offer.pop(new.key) for new, offer in offers.items() if new.key in offer}
    for new, offer in offers.items():
        if offer and new not in partners:
            partners[new] = offer.pop(next(iter(offer)))
    taken = set(partners.values())
    return Pairing(
        a,
        b,
        pairs=[TestPair(partners[new], new) for new in news if new in partners],
        removed=[old for old in olds if old not in taken],
        added=[new for new in news if new not in partners],
    )
