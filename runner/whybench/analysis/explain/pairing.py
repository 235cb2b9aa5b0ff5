"""Pairs two sides' tests by what the model was shown."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from whybench.analysis.core.replies import replies_of, reply_of
from whybench.analysis.core.scores import mean_per_test
from whybench.analysis.explain.sides import Side
from whybench.chat.lm_eval import requests_for, task_for
from whybench.records.round import Arm, Trial
from whybench.records.suite import Suite, Test, TestKey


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
