"""Works out all that a grid shows: bands, ranks, gaps and fragile tests."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from statistics import fmean

import numpy as np

from whybench.analysis.grid.cells import MAX_CELLS, Cells, cells_of, members_of
from whybench.analysis.grid.noise import fragility_findings, noise_of
from whybench.analysis.grid.results import (
    Axis,
    Band,
    Correlation,
    FragileTest,
    Gap,
    Grid,
    GridStanding,
)
from whybench.analysis.stats.estimates import rank_intervals
from whybench.analysis.stats.fragility import (
    TIE,
    Disagreement,
    Mask,
    configuration_scores,
    correlation,
    discrimination,
    fragile_and_stable,
    mean_known,
    split_gap,
)
from whybench.analysis.stats.regression import Floats
from whybench.records.finding import Finding
from whybench.records.round import Round, Trial

MAX_ITEMS_NAMED = 30
MIN_MODELS_TO_DISCRIMINATE = 3  # between two, every correlation is 1 or -1


def grid_of(record: Round, trials: Sequence[Trial]) -> Grid | None:
    """Analyse the fragility grid. None unless some model ran under two configurations."""
    if not (members := members_of(record, trials)):
        return None
    if cells := cells_of(record, members, trials):
        return study(cells)
    summary = f"The fragility grid is too large to analyse: it has over {MAX_CELLS:,} results "
    summary += "(models × tests × configurations × runs). Split the round by model."
    return Grid(findings=[Finding.of("fragility", members[0].arm.name, "undecided", summary)])


def study(cells: Cells) -> Grid:
    scores = mean_known(cells.runs, 3)
    totals = 100 * configuration_scores(scores, cells.points)
    fragile, stable = fragile_and_stable(scores)
    disagreements = [Disagreement.of(runs) for runs in cells.runs]
    means, always_stable = mean_known(scores, 2), stable.all(0)
    on_stable = 100 * mean_known(means[:, always_stable], 1, cells.points[always_stable])
    standings, any_stable = _standings(cells, scores, totals), always_stable.any()
    bands = [
        Band(
            model=model,
            low=np.nanmin(totals[at]),
            high=np.nanmax(totals[at]),
            mean=np.nanmean(totals[at]),
            standings=standings[at],
            fragile=fragile[at].sum(),
            stable=stable[at].sum(),
            stable_right=(stable[at] & (means[at] > 1 - TIE)).sum(),
            missing=np.isnan(scores[at][~np.isnan(means[at])][:, ~np.isnan(totals[at])]).sum(),
            stable_score=_nan_to_none(on_stable[at]),
            stable_rank=1 + (on_stable > on_stable[at] + TIE).sum() if any_stable else None,
            noise=noise_of(cells.runs[at], disagreements[at], cells.points),
        )
        for at, model in enumerate(cells.models)
    ]
    order = sorted(range(len(bands)), key=lambda at: -bands[at].mean)
    gaps = list(_gaps(cells, scores, fragile, order))
    fragility = mean_known(np.where(fragile | stable, fragile, np.nan), 0)
    telling = np.full(len(cells.items), np.nan)
    if len(bands) >= MIN_MODELS_TO_DISCRIMINATE:
        telling = discrimination(means, cells.points)
    related = correlation(telling, fragility)
    across = mean_known(np.array([each.across for each in disagreements]), 0)
    named = sorted(_where(fragility > 0), key=lambda at: (-fragility[at], -across[at]))
    findings = fragility_findings(cells, bands, disagreements)
    return Grid(
        configurations=tuple(cells.configurations),
        tests=len(cells.items),
        bands=[bands[at] for at in order],
        stable_tests=always_stable.sum(),
        gaps=gaps,
        fragile_gap_share=_share(sum(g.fragile_points for g in gaps), sum(g.points for g in gaps)),
        axes=_axes(cells, totals),
        most_fragile=[
            FragileTest(
                test=cells.items[at],
                fragility=fragility[at],
                disagreement=across[at],
                discrimination=_nan_to_none(telling[at]),
            )
            for at in named[:MAX_ITEMS_NAMED]
        ],
        discrimination=related
        and Correlation(value=related[0], interval=related[1], tests=related[2]),
        findings=[findings[at] for at in order],
    )


def _standings(cells: Cells, scores: Floats, totals: Floats) -> list[list[GridStanding]]:
    """Rank the models under each configuration, by the items that all of them have."""
    standings: list[list[GridStanding]] = [[] for _ in cells.models]
    for column, configuration in enumerate(cells.configurations):
        present = _where(~np.isnan(totals[:, column]))
        table = scores[present, :, column]
        shared = ~np.isnan(table).any(0)
        earned = mean_known(table[:, shared], 1, cells.points[shared])
        is_race = len(present) > 1
        intervals = rank_intervals(table, cells.points)
        for at, own, ranks in zip(present, earned, intervals, strict=True):
            standing = GridStanding(
                configuration=configuration,
                arm=cells.arms[cells.models[at], configuration],
                score=totals[at, column],
                ranks=ranks if is_race else None,
                first=is_race and bool(own > earned.max() - TIE),
            )
            standings[at].append(standing)
    return standings


def _gaps(cells: Cells, scores: Floats, fragile: Mask, order: list[int]) -> Iterator[Gap]:
    for ahead, behind in pairwise(order):
        either = fragile[ahead] | fragile[behind]
        whole, part = split_gap(scores[ahead], scores[behind], either, cells.points)
        if not math.isnan(whole):
            yield Gap(
                ahead=cells.models[ahead],
                behind=cells.models[behind],
                points=100 * whole,
                fragile_points=100 * part,
                fragile_share=_share(part, whole),
            )


def _axes(cells: Cells, totals: Floats) -> list[Axis]:
    changes: defaultdict[str, list[float]] = defaultdict(list)
    for (one, ours), (other, theirs) in combinations(enumerate(cells.configurations.values()), 2):
        differing = [axis for axis, value in ours.items() if theirs.get(axis, value) != value]
        if len(differing) == 1:
            moved = np.abs(totals[:, one] - totals[:, other])
            changes[differing[0]].extend(moved[~np.isnan(moved)])
    axes = (
        Axis(name=name, mean_change=fmean(moved), largest_change=max(moved), pairs=len(moved))
        for name, moved in changes.items()
        if moved
    )
    return sorted(axes, key=lambda axis: -axis.mean_change)


def _where(mask: Mask) -> list[int]:
    return [int(at) for at in np.flatnonzero(mask)]


def _share(part: float, whole: float) -> float | None:
    return part / whole if abs(whole) > TIE else None


def _nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value
