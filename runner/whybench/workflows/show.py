"""Reads saved rounds for `whybench show` and `whybench list`."""

from collections.abc import Iterable, Sequence
from pathlib import Path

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


def show_round(results: Path, reference: str, progress: Progress) -> RoundSummary:
    saved, arm = find_round(results, reference, progress)
    return summarise_among(saved.load(), arm, others_than(saved, results))


def list_rounds(results: Path, progress: Progress) -> list[RoundSummary]:
    return [figures_of(loaded) for loaded in load_readable(all_rounds(results, progress), progress)]


def summarise_among(
    loaded: LoadedRound, only_arm: str | None, others: Iterable[SavedRound]
) -> RoundSummary:
    """Summarise a round, with the history that its arms have among the other rounds."""
    record = loaded.record
    kin = (s for s in others if any(same_arms(record, arm, s.record) for arm in record.arms))
    return summarise(loaded, only_arm, list(load_readable(kin, Progress())))


def others_than(saved: SavedRound, results: Path) -> list[SavedRound]:
    return [other for other in all_rounds(results, Progress()) if other.record != saved.record]


def beside_published(rounds: Sequence[SavedRound]) -> SideBySide:
    """Set these rounds' scores beside the published ones that are among them."""
    benchmarks = published_benchmarks(saved.record for saved in rounds)
    wanted = [saved for saved in rounds if has_scores_on(saved.record, benchmarks)]
    wanted.sort(key=lambda saved: saved.record.created, reverse=True)
    return side_by_side(load_readable(wanted, Progress()), benchmarks)
