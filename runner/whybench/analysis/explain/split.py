"""Splits the change of the score into its four parts, and each part by test."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import get_args

from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.pairing import Pairing, SideTest
from whybench.analysis.explain.results import ChangePart, Delta, Mover


def split(pairing: Pairing, shared: Sequence[SharedTest]) -> tuple[Delta, list[Mover]]:
    olds, news = scored_entries(pairing)
    if not (olds and news):
        return Delta(), []
    # A reply that only a person could grade was there all along.
    filled_in = {
        entry.name
        for pair in pairing.pairs
        for entry in (pair.a, pair.b)
        if entry.is_graded_by_person and pair.same_replies
    }
    movers = [
        mover.but(part="scorer") if mover.left_out and mover.test in filled_in else mover
        for mover in _movers(pairing, shared, olds, news)
    ]
    parts = {part: sum(m.points for m in movers if m.part == part) for part in get_args(ChangePart)}
    total = 100 * (mean_of(news) - mean_of(olds))
    delta = Delta(**{name: tidy(points) for name, points in (parts | {"total": total}).items()})
    moved = [mover.but(points=tidy(mover.points)) for mover in movers if tidy(mover.points)]
    return delta, sorted(moved, key=lambda mover: -abs(mover.points))


def scored_entries(pairing: Pairing) -> tuple[list[SideTest], list[SideTest]]:
    olds = [*(pair.a for pair in pairing.pairs), *pairing.removed]
    news = [*(pair.b for pair in pairing.pairs), *pairing.added]
    return [old for old in olds if old.scored], [new for new in news if new.scored]


def mean_of(entries: Sequence[SideTest]) -> float:
    return fmean([entry.mean for entry in entries], [entry.test.points for entry in entries])


def _movers(
    pairing: Pairing, shared: Sequence[SharedTest], olds: list[SideTest], news: list[SideTest]
) -> Iterator[Mover]:
    """Yield each test's part."""
    # One that comes or goes counts by its distance from those that stay.
    kept_a, kept_b = [each.pair.a for each in shared], [each.pair.b for each in shared]
    level_a = mean_of(kept_a or olds)
    level_b = mean_of(kept_b or olds)
    kept, unpaired = {*kept_a, *kept_b}, {*pairing.removed, *pairing.added}
    points_a, points_b, points_kept = (
        sum(entry.test.points for entry in entries) for entries in (olds, news, kept_b)
    )
    for old in (old for old in olds if old not in kept):
        points = 100 * old.test.points * (level_a - old.mean) / points_a
        left_out = old not in unpaired
        yield Mover(
            test=old.name, part="removed", points=points, a=old.mean, b=None, left_out=left_out
        )
    for new in (new for new in news if new not in kept):
        points = 100 * new.test.points * (new.mean - level_b) / points_b
        left_out = new not in unpaired
        yield Mover(
            test=new.name, part="added", points=points, a=None, b=new.mean, left_out=left_out
        )
    for each in shared:
        old, new = each.pair.a, each.pair.b
        if (old.mean, old.test.points) == (new.mean, new.test.points) and not each.scorings:
            continue
        both = new.test.points * (new.mean - level_a) - old.test.points * (old.mean - level_a)
        behaviour = 100 * each.weight * each.change
        mover = Mover(test=each.name, part="behaviour", points=behaviour, a=old.mean, b=new.mean)
        yield mover
        yield mover.but(part="scorer", points=100 * both / points_kept - behaviour)
