"""Scores both sides' replies alike, so that a change of scoring is not taken for the model's."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from more_itertools import map_reduce

from whybench.analysis.core.factors import judge_of
from whybench.analysis.core.replies import is_greedy, reply_of
from whybench.analysis.explain.pairing import SideTest, TestPair
from whybench.analysis.explain.sides import Side
from whybench.records.round import Trial
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import Test

# Scores a stored reply. The caller brings it, since a scorer may start a process.
Regrade = Callable[[Test, Settings, Protocol, Trial], float | None]
DIGITS = 10  # beyond these, sums of floats leave dust where there should be a zero


@dataclass(eq=False)
class Scoring:
    """One side's way to score a test."""

    entry: SideTest
    share: float  # of that side's points on the shared tests
    regrade: Regrade
    _marked: dict[Hashable, float | None] = field(default_factory=dict)

    def mark(self, side: Side, trial: Trial) -> float | None:
        """Score a stored reply. None if it takes a judge, person, sandbox, world or lost text."""
        if self.entry.is_graded_by_person:
            return None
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
    scorings: Sequence[Scoring]  # none where the stored scores stand
    inseparable: bool  # the scoring differs, and neither can be applied to the other's replies

    @property
    def name(self) -> str:
        return self.pair.b.name

    def score(self, side: Side, trial: Trial) -> float:
        marks = [(scoring.mark(side, trial), scoring.share) for scoring in self.scorings]
        known = [(mark, share) for mark, share in marks if mark is not None]
        return fmean(*zip(*known, strict=True)) if known else trial.score or 0

    def mean(self, entry: SideTest) -> float:
        return fmean(self.score(entry.side, trial) for trial in entry.scored)

    @property
    def change(self) -> float:
        if self.pair.same_replies:
            return 0
        return round(self.mean(self.pair.b) - self.mean(self.pair.a), 12)

    @property
    def change_without_stalls(self) -> float:
        """Return the change among the replies that finished, which one stall can hide."""
        old, new = (
            [self.score(entry.side, t) for t in entry.scored if t.outcome != "stalled"]
            for entry in (self.pair.a, self.pair.b)
        )
        return fmean(new) - fmean(old) if old and new and self.change else 0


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
    weight = fmean(scoring.share for scoring in both)
    differs = _scoring(pair.a) != _scoring(pair.b)
    if pair.same_replies or not (differs or rules_differ(pair.a.side, pair.b.side)):
        return SharedTest(pair, weight, (), inseparable=False)
    usable = [
        scoring
        for scoring in both
        if not scoring.entry.side.imported
        and all(scoring.mark(e.side, t) is not None for e in (pair.a, pair.b) for t in e.scored)
    ]
    return SharedTest(pair, weight, usable, inseparable=differs and not usable)


def rules_differ(a: Side, b: Side) -> bool:
    """Say whether one scorer may have read a reply in two ways."""
    return len({(side.record.whybench, side.record.rules_sha256) for side in (a, b)}) > 1


def was_read_otherwise(pair: TestPair, regrade: Regrade) -> bool:
    """Say whether other rules graded a reply, and today's would give it another grade."""
    a, b = pair.a.side, pair.b.side
    if a.imported or b.imported or not rules_differ(a, b):
        return False
    scorings = [Scoring(entry, 1, regrade) for entry in (pair.a, pair.b)]
    return any(
        scoring.mark(scoring.entry.side, trial) not in (None, trial.score)
        for scoring in scorings
        for trial in scoring.entry.scored
    )


def _scoring(entry: SideTest) -> tuple[object, ...]:
    """Return how a test is scored. Points are left out, as they need no look at the reply."""
    side, test = entry.side, entry.test
    if entry.is_graded_by_person:
        return ("a person",)
    if test.task:
        return (side.imported,)
    judge = judge_of(side.record) if "judge" in test.scorers else None
    if side.imported:
        return test.scorer, test.target, side.arm.engine.reported.get("scorer")
    own = test.scorer, test.targets, test.stop, test.options, test.checks, test.turns
    return side.arm.requested.protocol.extraction, judge, own


def is_judged_alike(pair: TestPair) -> bool:
    is_judged = "judge" in pair.b.test.scorers and not pair.b.is_graded_by_person
    return is_judged and _scoring(pair.a) == _scoring(pair.b)


def judge_noise(pairs: Sequence[TestPair]) -> float | None:
    """Return the standard deviation of a judge's grade, from replies that it graded twice.

    It is 0 with no judge, or one that must repeat itself, and None if nothing measures it.
    """
    gaps = []
    for pair in filter(is_judged_alike, pairs):
        olds, news = (
            map_reduce(e.scored, reply_of, lambda t: t.score or 0) for e in (pair.a, pair.b)
        )
        gaps += [olds[reply][0] - news[reply][0] for reply in olds.keys() & news.keys()]
        # Within a round a reply is graded once, so there only a disagreement tells anything.
        gaps += filter(None, (max(own) - min(own) for own in (*olds.values(), *news.values())))
    if gaps:
        return math.sqrt(fmean(gap**2 for gap in gaps) / 2)
    judges = [
        e.side.record.judge for pair in pairs for e in (pair.a, pair.b) if is_judged_alike(pair)
    ]
    return 0 if all(not j or (j.is_managed and is_greedy(j)) for j in judges) else None


def tidy(points: float) -> float:
    return round(points, DIGITS) + 0.0  # and no minus zero
