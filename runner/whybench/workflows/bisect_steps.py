"""Loads what a bisection starts from, and the steps that it has saved."""

from pathlib import Path

from whybench.analysis.bisect.steps import next_passes
from whybench.analysis.bisect.study import BisectStudy, study_of
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.sides import Side
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import LoadedRound, MeasureName, Pass
from whybench.scoring.grader import regrade
from whybench.store.catalog import (
    find_round,
    how_to_pick,
    listed_rounds,
    load_readable,
    open_rounds,
)
from whybench.store.rounds import SavedRound


def load_study(a: str, b: str, measure: MeasureName | None, results: Path) -> BisectStudy:
    return study_of(Comparison.of(_side(a, results), _side(b, results), regrade), measure)


def _side(reference: str, results: Path) -> Side:
    saved, name = find_round(results, reference, Progress())
    arms, folder = [a for a in saved.record.arms if name in (None, a.name)], saved.folder.resolve()
    if arms[1:]:
        raise BadInput(
            f"Round {saved.record.id} has several arms, and a bisection starts from one.",
            how_to_pick(saved.record, [arm.name for arm in arms]),
        )
    # Never by its name, which a later round may take.
    lasting = folder.name if folder.parent == results.resolve() else str(folder)
    return Side.of(saved.load(), arms[0], lasting)


def load_steps(study: BisectStudy, results: Path) -> list[LoadedRound]:
    """Load the steps that were saved for this study, oldest first."""
    rounds = listed_rounds(results, Progress())
    alike = (each for each in rounds if each.outline.design.but(question=None) == study.design)
    steps = (saved for saved in open_rounds(alike) if saved.record.suites == study.inherited.suites)
    return list(load_readable(steps, Progress()))


def choose_passes(saved: SavedRound) -> list[Pass]:
    """Return the next batch of a step that is run in batches."""
    (a, b), results = saved.record.design.compares, saved.folder.parent
    study = load_study(a, b, saved.record.design.measure, results)
    return next_passes(study, saved.load(), load_steps(study, results))
