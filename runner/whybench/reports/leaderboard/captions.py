"""The headings and explanations that the leaderboard's site and its Markdown share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from whybench.reports.leaderboard.rankings import Board
from whybench.units import count

SCORES = (
    "Each table compares only rows that had the same tests, grading and prompt format. A rank "
    "such as 1–3 means that these tests cannot tell those places apart."
)
SPEEDS = (
    "Each speed is the median of a round's trials. Rows are compared only if they share the "
    "machine, tests, model, KV cache type and speculative decoding, and their quants are within "
    "5% in bits per weight. Heat and load still differ between rounds, so to confirm a small gap, "
    "run both in one round."
)
TERMS = {
    "A row": "One model, quant, engine and set of settings. It shows the latest round that can be "
    "ranked, even if an earlier one scored higher.",
    "Round": "One run of whybench. Each setup that it tries is called an arm.",
    "Score": "From 0 to 100. The range beside it is a 95% interval for the score on other tests "
    "of the same kind.",
    "Rank": "The best and the worst place that the row could have, from comparing rows test by "
    "test. With 95% confidence, every range in the table is right.",
    "Prompt format": "How the tests were put to the model, such as the number of examples. "
    "whybench's settings call this the protocol.",
    "Across formats": "The row's lowest and highest score over the prompt formats that it was run "
    "with (its harness band). This is not a confidence interval.",
    "Graded by a person": "A person graded some or all of the round's replies, in place of its "
    "scorers or judge. The round's page says how many.",
    "Ignored": "A setting was sent to the engine, and a check showed that it had no effect.",
    "Unverified": "A setting was asked for, and no check showed that it had an effect.",
    "Unpinned": "The replies came from a server whose exact build whybench could not identify. "
    "Unless the server is Ollama, the same goes for its weights.",
    "Not ranked": "The round is unfinished, missed a test, or had its files changed after it "
    "ended. Or it was imported from another tool, so its prompt format is unknown.",
}


def headings_of(boards: Sequence[Board]) -> list[str]:
    """Head each board with its suites, and with what tells it from others of the same suites."""
    headings = [
        f"{board.newest.suites}: {', '.join([*_kind(board), *_origin(board, boards)])}"
        for board in boards
    ]
    uses = Counter(headings)
    return [f"{h} (table {at})" if uses[h] > 1 else h for at, h in enumerate(headings, 1)]


def _kind(board: Board) -> Iterator[str]:
    entry = board.newest
    yield count(entry.test_count, "test") if entry.is_itemised else "totals only"
    if all(row.entry.is_imported for each in board.rankings for row in each.standings):
        yield "imported"
    if entry.round.judge:
        yield f"judged by {entry.round.judge.rstrip('/').rpartition('/')[2]}"


def _origin(board: Board, boards: Sequence[Board]) -> Iterator[str]:
    """Name the round that first had these prompts or this grading, if nothing else differs."""
    own, kind = board.oldest, list(_kind(board))
    twins = [
        other.oldest
        for other in boards
        if other is not board and other.newest.suite_names == board.newest.suite_names
        if list(_kind(other)) == kind
    ]
    differing = ["prompts"] * any(twin.prompts != own.prompts for twin in twins)
    differing += ["grading"] * any(twin.scoring != own.scoring for twin in twins)
    if differing:
        is_clear = own.round.name not in (None, *(twin.round.name for twin in twins))
        name = own.round.name if is_clear else own.round.id
        yield f"with the {' and '.join(differing)} of round {name}"


def facts_of(board: Board) -> list[str]:
    """Return the prompt format of a board's first table, its weights, and its hashes."""
    newest, first = board.newest, board.rankings[0]
    is_unknown = all(row.entry.is_imported for row in first.standings)
    weights = ", ".join(f"{name} {weight:g}" for name, weight in board.weights.items())
    return [
        "prompt format unknown" if is_unknown else format_text(first.protocol),
        *([f"weights: {weights}"] if weights else []),
        f"prompts hash {newest.prompts[:6]}, grading hash {newest.scoring[:6]}",
    ]


def format_text(protocol: str) -> str:
    return f"prompt format: {protocol}" if protocol else "default prompt format"
