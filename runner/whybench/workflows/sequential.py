"""Chooses a sequential round's next batch of passes, by what its trials show so far."""

import time
from collections.abc import Sequence
from pathlib import Path

from whybench.records.round import Pass
from whybench.store.rounds import SavedRound
from whybench.system.process import call_in_child


def next_batch(saved: SavedRound, deadline: float | None) -> Sequence[Pass]:
    """Return the passes to add. There are none once the round's question is settled."""
    if not saved.record.design.question:
        return ()
    seconds_left = None if deadline is None else deadline - time.time()
    # In a child, or the analyses' libraries and all trials would stay in memory beside the model.
    return call_in_child(choose_batch, saved.folder, seconds_left)


def choose_batch(folder: Path, seconds_left: float | None) -> Sequence[Pass]:
    saved = SavedRound.open(folder)
    match saved.record.design.question:
        case "bisect":
            from whybench.workflows.bisect_steps import choose_passes

            return choose_passes(saved)
        case "suspect":
            from whybench.analysis.order.sequential import next_suspect_passes

            return next_suspect_passes(saved.load())
        case "cause" | "gate":
            from whybench.workflows.compare import follow_up_batch, read_follow_up

            return follow_up_batch(read_follow_up(saved), seconds_left)
        case _:
            return ()
