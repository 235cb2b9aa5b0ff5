"""How long more trials would take, by how long earlier ones took."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from whybench.analysis.core.scores import known_mean
from whybench.records.round import Trial


def seconds_for(seen: Sequence[Trial], trials: int, starts: int = 0) -> float | None:
    """Estimate the time for so many trials like those `seen`, and so many starts of an engine."""
    each = known_mean(trial.total_s for trial in seen)
    return None if each is None else trials * each + starts * start_seconds(seen)


def start_seconds(trials: Sequence[Trial]) -> float:
    """Return the usual pause between one pass and the next, or 0 if there was only one."""
    pauses = [
        max(0, (after.started - before.started).total_seconds() - before.total_s)
        for before, after in pairwise(trials)
        if after.pass_number == before.pass_number + 1
        if after.started and before.started and before.total_s
    ]
    return median(pauses) if pauses else 0
