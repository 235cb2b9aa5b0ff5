"""Which tests have moved a suite's score over all its saved rounds, and how often they stalled."""

from itertools import accumulate

from whybench.analysis.history import HistoryRow, SuiteHistory
from whybench.reports.blocks import Table
from whybench.units import count, listed

MOST = 0.8  # of the movement
MAX_ROWS = 5


def history_table(history: SuiteHistory) -> Table:
    """List the few tests that carry most of the movement, and those that stall most often."""
    totals = accumulate(row.movement_share for row in history.tests[:MAX_ROWS])
    needed = min(MAX_ROWS, 1 + sum(total < MOST for total in totals))
    movers = [row for row in history.tests[:needed] if row.movement_share]
    stalling = (row for row in history.tests if row.stalls and row not in movers)
    others = sorted(stalling, key=lambda row: -row.stall_rate)[:MAX_ROWS]
    rounds = f"{'' if history.is_whole else 'the latest '}{count(history.rounds, 'saved round')}"
    note = "No test's score has changed."
    if movers:
        share = sum(row.movement_share for row in movers)
        note = f"Of {count(history.test_count, 'test')}, {listed([row.test for row in movers])} "
        note += f"{'cause' if movers[1:] else 'causes'} {share:.0%} of the variation in the score."
    return Table(
        f"{history.suite} over {rounds} of {count(history.models, 'model')}",
        ["test", "share of variation", "mean score", "hit the token limit"],
        [
            [row.test, f"{row.movement_share:.0%}", f"{row.score:.1f}", _stalls(row, history)]
            for row in [*movers, *others]
        ],
        note,
        for_post=False,
    )


def _stalls(row: HistoryRow, history: SuiteHistory) -> str:
    if not row.stalls:
        return "never"
    models = f", with {count(row.models_stalled, 'model')}" * (history.models > 1)
    return f"{row.stall_rate:.0%} ({row.stalls:,} of {count(row.runs, 'run')}{models})"
