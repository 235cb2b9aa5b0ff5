"""Reads saved rounds for `whybench show` and `whybench list`."""

from collections.abc import Sequence
from itertools import accumulate, chain
from pathlib import Path

from whybench.analysis.history import SuiteHistory, shares_a_history, suite_histories
from whybench.analysis.published import (
    SideBySide,
    has_scores_on,
    published_benchmarks,
    side_by_side,
)
from whybench.analysis.summary import RoundSummary, figures_of, summarise
from whybench.analysis.volatility import same_arms
from whybench.progress import Progress
from whybench.records.round import LoadedRound
from whybench.store.catalog import all_rounds, find_round, load_readable
from whybench.store.rounds import SavedRound
from whybench.workflows.proposals import with_likely_times

MAX_HISTORY_TRIALS = 25_000  # of other rounds. Reading more would make `show` slow


def show_round(results: Path, reference: str, progress: Progress) -> RoundSummary:
    saved, arm = find_round(results, reference, progress)
    return summarise_among(saved.load(), arm, others_than(saved, results))


def list_rounds(results: Path, progress: Progress) -> list[RoundSummary]:
    return [figures_of(loaded) for loaded in load_readable(all_rounds(results, progress), progress)]


def summarise_among(
    loaded: LoadedRound, only_arm: str | None, others: Sequence[SavedRound]
) -> RoundSummary:
    """Summarise a round, with the history that its arms and suites have among the other rounds."""
    record = loaded.record
    kin = (s for s in others if any(same_arms(record, arm, s.record) for arm in record.arms))
    summary = summarise(loaded, only_arm, list(load_readable(kin, Progress())))
    return with_likely_times(summary, loaded).but(history=tuple(_histories(loaded, others)))


def _histories(loaded: LoadedRound, others: Sequence[SavedRound]) -> list[SuiteHistory]:
    newest_first = [s for s in reversed(others) if shares_a_history(loaded.record, s.record)]
    totals = accumulate(saved.record.planned_trials for saved in newest_first)
    read = newest_first[: sum(total <= MAX_HISTORY_TRIALS for total in totals)]
    if not read:
        return []
    rounds = chain([loaded], load_readable(read, Progress()))
    return suite_histories(loaded.record, rounds, is_whole=len(read) == len(newest_first))


def others_than(saved: SavedRound, results: Path) -> list[SavedRound]:
    return [other for other in all_rounds(results, Progress()) if other.record != saved.record]


def beside_published(rounds: Sequence[SavedRound]) -> SideBySide:
    """Set these rounds' scores beside the published ones that are among them."""
    benchmarks = published_benchmarks(saved.record for saved in rounds)
    wanted = [saved for saved in rounds if has_scores_on(saved.record, benchmarks)]
    wanted.sort(key=lambda saved: saved.record.created, reverse=True)
    return side_by_side(load_readable(wanted, Progress()), benchmarks)
