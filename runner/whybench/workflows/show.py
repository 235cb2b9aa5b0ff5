"""Reads saved rounds for `whybench show` and `whybench list`."""

from collections.abc import Sequence
from pathlib import Path

from whybench.analysis.core.scored import scores_of
from whybench.analysis.history import suite_histories
from whybench.analysis.published import (
    SideBySide,
    has_scores_on,
    published_benchmarks,
    side_by_side,
)
from whybench.analysis.round_findings import summarise
from whybench.analysis.summary import RoundSummary, figures_of
from whybench.progress import Progress
from whybench.records.round import LoadedRound
from whybench.store.catalog import (
    ListedRound,
    find_round,
    listed_rounds,
    load_readable,
    unless_damaged,
)
from whybench.store.index import ALL_FILES, open_index
from whybench.store.rounds import SavedRound, is_running
from whybench.workflows.history import history_of, others_than
from whybench.workflows.proposals import with_likely_times


def show_round(results: Path, reference: str, progress: Progress) -> RoundSummary:
    saved, arm = find_round(results, reference, progress)
    return summarise_among(saved.load(), arm, others_than(saved, results))


def list_rounds(results: Path, progress: Progress) -> list[RoundSummary]:
    summaries = []
    with open_index() as index:
        for folder in (listed.folder for listed in listed_rounds(results, progress)):
            with unless_damaged(progress):
                summary = (
                    _figures(SavedRound.open(folder))  # its status changes though no file does
                    if is_running(folder)
                    else index.get(folder, RoundSummary, _figures, ALL_FILES)
                )
                summaries.append(summary.but(round=str(folder)))
    return summaries


def _figures(saved: SavedRound) -> RoundSummary:
    return figures_of(saved.load())


def summarise_among(
    loaded: LoadedRound, only_arm: str | None, others: Sequence[ListedRound]
) -> RoundSummary:
    """Summarise a round, with the history that its arms and suites have among the other rounds."""
    record, history = loaded.record, history_of(loaded.record, others)
    summary = with_likely_times(summarise(loaded, only_arm, history.kin), loaded)
    if not history.related:
        return summary
    rounds = [scores_of(record, loaded.trials), *history.related]
    return summary.but(history=tuple(suite_histories(record, rounds, is_whole=history.is_whole)))


def beside_published(rounds: Sequence[ListedRound]) -> SideBySide:
    """Set these rounds' scores beside the published ones that are among them."""
    benchmarks = published_benchmarks(listed.outline for listed in rounds)
    wanted = [listed for listed in rounds if has_scores_on(listed.outline, benchmarks)]
    wanted.sort(key=lambda listed: listed.outline.created, reverse=True)
    return side_by_side(load_readable(wanted, Progress()), benchmarks)
