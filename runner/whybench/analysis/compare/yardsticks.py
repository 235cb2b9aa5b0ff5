"""Scoring both sides' stored replies alike, so that what is left between them is behaviour."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from whybench.analysis.compare.pairing import SideTest, TestPair
from whybench.analysis.compare.sides import Side
from whybench.analysis.core.factors import judge_of
from whybench.analysis.core.replies import reply_of
from whybench.records import Test, Trial
from whybench.settings import Protocol, Settings

# Scores a stored reply. The caller brings it, since a scorer may start a process.
Regrade = Callable[[Test, Settings, Protocol, Trial], float | None]


@dataclass(eq=False)
class Scoring:
    """One side's way to score a test."""

    entry: SideTest
    share: float  # of that side's points on the shared tests
    regrade: Regrade
    _marked: dict[Hashable, float | None] = field(default_factory=dict)

    def mark(self, side: Side, trial: Trial) -> float | None:
        """None if it would take the judge, the sandbox, a world or a text that was not kept."""
        if self.entry.test.task or (side.imported and not (trial.reply or trial.logprobs)):
            return None
        key = side, reply_of(trial), trial.stop_reason
        if key not in self._marked:
            extraction = self.entry.side.arm.requested.protocol.extraction
            protocol = side.arm.requested.protocol.but(extraction=extraction)
            self._marked[key] = self.regrade(self.entry.test, side.arm.sent, protocol, trial)
        return self._marked[key]


@dataclass(frozen=True, eq=False)
class SharedTest:
    """A test that both sides scored, with each trial's score by a measure common to both."""

    pair: TestPair
    weight: float  # the weights sum to 1
    yardsticks: Sequence[Scoring]  # none where the stored scores stand
    inseparable: bool  # the scoring differs, and neither can be applied to the other's replies

    @property
    def name(self) -> str:
        return self.pair.b.name

    def score(self, side: Side, trial: Trial) -> float:
        marks = [(stick.mark(side, trial), stick.share) for stick in self.yardsticks]
        known = [(mark, share) for mark, share in marks if mark is not None]
        return fmean(*zip(*known, strict=True)) if known else trial.score or 0

    def mean(self, entry: SideTest) -> float:
        return fmean(self.score(entry.side, trial) for trial in entry.scored)

    @property
    def change(self) -> float:
        if self.pair.same_replies:
            return 0
        return round(self.mean(self.pair.b) - self.mean(self.pair.a), 12)


def shared_tests(pairs: Sequence[TestPair], regrade: Regrade) -> list[SharedTest]:
    scored = [pair for pair in pairs if pair.scored]
    points_a = sum(pair.a.test.points for pair in scored)
    points_b = sum(pair.b.test.points for pair in scored)
    return [
        _make_shared_test(
            pair,
            Scoring(pair.a, pair.a.test.points / points_a, regrade),
            Scoring(pair.b, pair.b.test.points / points_b, regrade),
        )
        for pair in scored
    ]


def _make_shared_test(pair: TestPair, *both: Scoring) -> SharedTest:
    weight = fmean(stick.share for stick in both)
    a, b = pair.a.side, pair.b.side
    differs = _scoring(pair.a) != _scoring(pair.b)
    if pair.same_replies or not (differs or a.record.whybench != b.record.whybench):
        return SharedTest(pair, weight, (), inseparable=False)
    usable = [
        stick
        for stick in both
        if not stick.entry.side.imported
        and all(stick.mark(e.side, t) is not None for e in (pair.a, pair.b) for t in e.scored)
    ]
    return SharedTest(pair, weight, usable, inseparable=differs and not usable)


def _scoring(entry: SideTest) -> tuple[object, ...]:
    """Points are left out: they weigh a grade, and need no second look at the reply."""
    side, test = entry.side, entry.test
    if test.task:
        return (side.imported,)
    judge = judge_of(side.record) if "judge" in test.scorers else None
    if side.imported:
        return test.scorer, test.target, side.arm.engine.reported.get("scorer")
    own = test.scorer, test.target, test.stop, test.options, test.checks
    return side.arm.requested.protocol.extraction, judge, own
