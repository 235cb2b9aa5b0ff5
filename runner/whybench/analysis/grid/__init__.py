"""A score as a band over configurations."""

from collections.abc import Sequence

from whybench.analysis.grid.cells import MAX_CELLS, cells_of, members_of
from whybench.analysis.grid.results import Grid
from whybench.analysis.grid.study import study
from whybench.records.finding import Finding
from whybench.records.round import Round, Trial

__all__ = ["Grid", "grid_of"]


def grid_of(record: Round, trials: Sequence[Trial]) -> Grid | None:
    """Analyse the fragility grid. None unless some model ran under two configurations."""
    if not (members := members_of(record, trials)):
        return None
    if cells := cells_of(record, members, trials):
        return study(cells)
    too_large = Finding(
        topic="fragility",
        subject=members[0].arm.name,
        verdict="undecided",
        summary=f"The fragility grid was not analysed: its models, tests, configurations and runs "
        f"multiply to over {MAX_CELLS:,}. Split the round by model.",
    )
    return Grid(findings=(too_large,))
