"""Finds what the other saved rounds say about a round, through the index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from whybench.analysis.core.models import seem_same_model
from whybench.analysis.core.scored import RoundScores, scores_of, short_hash
from whybench.analysis.history import shares_a_history
from whybench.analysis.volatility import may_pool
from whybench.progress import Progress
from whybench.records.round import Arm, Round
from whybench.records.settings import Record
from whybench.store.catalog import ListedRound, listed_rounds, unless_damaged
from whybench.store.index import RECORD_FILES, TRIAL_FILES, open_index
from whybench.store.rounds import SavedRound

# How far back a history goes: whichever is more. Further would be slow, and tell little more.
MAX_HISTORY_TRIALS = 10_000
HISTORY_ROUNDS = 8  # of this round's size


@dataclass(frozen=True)
class History:
    kin: list[RoundScores]  # the rounds that may have run this round's arms too
    related: list[RoundScores]  # those that ran its suites, on any model
    is_whole: bool  # or else older related rounds were left out


class _ShownTests(Record):
    hashes: list[str]

    @classmethod
    def of(cls, record: Round) -> "_ShownTests":
        return cls(hashes=[short_hash(test.shown_sha256) for _, test in record.tests()])


def others_than(saved: SavedRound, results: Path) -> list[ListedRound]:
    """List the other rounds, oldest first. A copy of this round is not another."""
    own = saved.record.id, saved.record.created
    rounds = listed_rounds(results, Progress(), but=saved.folder)
    return [other for other in rounds if (other.outline.id, other.outline.created) != own]


def history_of(record: Round, others: Sequence[ListedRound]) -> History:
    most = max(MAX_HISTORY_TRIALS, HISTORY_ROUNDS * record.planned_trials)
    kin = _latest([each for each in others if may_pool(record, each.outline)], most)
    all_related = [each for each in others if shares_a_history(record, each.outline)]
    related = _latest(all_related, most)
    scores = {}
    with open_index() as index:
        for folder in {*kin, *related}:
            with unless_damaged(Progress()):
                scores[folder] = index.get(folder, RoundScores, _read_scores, TRIAL_FILES)
    return History(
        kin=[scores[folder] for folder in kin if folder in scores],
        related=[scores[folder] for folder in related if folder in scores],
        is_whole=len(related) == len(all_related),
    )


def earlier_runs(record: Round, arm: Arm, others: Sequence[ListedRound]) -> Iterator[ListedRound]:
    """Yield the earlier runs of an arm's model on some of its tests, newest first."""
    shown: set[str] = set()
    with open_index() as index:
        for other in reversed(others):
            if other.outline.kind != "run" or other.outline.created >= record.created:
                continue
            if any(seem_same_model(old, arm) for old in other.outline.arms):
                shown = shown or set(_ShownTests.of(record).hashes)
                with unless_damaged(Progress()):
                    theirs = index.get(other.folder, _ShownTests, _shown_tests, RECORD_FILES)
                    if not shown.isdisjoint(theirs.hashes):
                        yield other


def _latest(rounds: Sequence[ListedRound], most_trials: int) -> list[Path]:
    totals = accumulate(listed.outline.planned_trials for listed in reversed(rounds))
    older = sum(total > most_trials for total in totals)
    return [listed.folder for listed in rounds[older:]]


def _read_scores(saved: SavedRound) -> RoundScores:
    return scores_of(saved.record, saved.stream_trials())


def _shown_tests(saved: SavedRound) -> _ShownTests:
    return _ShownTests.of(saved.record)
