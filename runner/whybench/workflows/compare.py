"""Loads the rounds that `explain` and `gate` compare, and hands them to the analysis."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.follow_up import FollowUp, is_follow_up
from whybench.analysis.explain.gate import next_gate_passes
from whybench.analysis.explain.next_run import next_passes
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.table import unfinished_passes
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Arm, Pass, Round
from whybench.scoring.grader import regrade
from whybench.store.catalog import (
    ListedRound,
    find_round,
    listed_rounds,
    load_readable,
    open_rounds,
)
from whybench.store.rounds import SavedRound
from whybench.units import listed


def compare_rounds(a: str, b: str, results: Path, progress: Progress) -> list[Diagnosis]:
    """Compare two rounds or arms. Where both have several arms, they are paired by name."""
    (old, old_arm), (new, new_arm) = (find_round(results, name, progress) for name in (a, b))
    pairs = _paired_arms(old, old_arm, new, new_arm, progress)
    old_side, new_side = (
        partial(Side.of, saved.load(), reference=_shortest_reference(saved, results))
        for saved in (old, new)
    )
    rounds = follow_ups_of(old.record, new.record, listed_rounds(results, Progress()))
    return [compare_sides(old_side(x), new_side(y), rounds, progress) for x, y in pairs]


def follow_ups_of(a: Round, b: Round, rounds: Iterable[ListedRound]) -> list[SavedRound]:
    """Open the rounds that follow up some arms of these two."""
    wanted = "follow-up", {a.id, b.id}
    return list(open_rounds(r for r in rounds if (r.outline.kind, {*r.outline.parents}) == wanted))


def compare_sides(a: Side, b: Side, rounds: Iterable[SavedRound], progress: Progress) -> Diagnosis:
    """Compare two sides, with any follow-ups of them that are among `rounds`."""
    comparison = Comparison.of(a, b, regrade)
    own = (saved for saved in rounds if is_follow_up(saved.record, comparison))
    follow_ups = sorted(load_readable(own, progress), key=lambda each: each.record.created)
    for each in follow_ups:
        if each.altered:
            progress.warn(f"The follow-up {each.record.id} was altered, and is left out.")
    sound = [FollowUp(comparison, each) for each in follow_ups if not each.altered]
    return Diagnosis(comparison, sound[::-1])


def read_follow_up(saved: SavedRound) -> FollowUp:
    """Load a follow-up with the two arms that it compares."""
    sides = []
    for reference in saved.record.design.compares:
        parent, name = find_round(saved.folder.parent, reference, Progress())
        [arm] = (arm for arm in parent.record.arms if arm.name == name)
        sides.append(Side.of(parent.load(), arm))
    return FollowUp(Comparison.of(sides[0], sides[1], regrade), saved.load())


def follow_up_batch(follow_up: FollowUp, seconds_left: float | None) -> list[Pass]:
    # An engine that gave up on a pass would do so again.
    if unfinished_passes(follow_up.loaded) or not follow_up.has_all_tests:
        return []
    choose = next_gate_passes if follow_up.record.design.question == "gate" else next_passes
    return choose(follow_up, seconds_left)


def _paired_arms(
    old: SavedRound, old_arm: str | None, new: SavedRound, new_arm: str | None, progress: Progress
) -> list[tuple[Arm, Arm]]:
    olds = {arm.name: arm for arm in old.record.arms if old_arm in (None, arm.name)}
    news = {arm.name: arm for arm in new.record.arms if new_arm in (None, arm.name)}
    if len(olds) == len(news) == 1:
        return list(zip(olds.values(), news.values(), strict=True))
    if not (names := [name for name in news if name in olds]):
        saved, arms = (new, news) if len(news) > 1 else (old, olds)
        raise BadInput(
            f"Round {saved.record.id} has several arms, and none is named like one of the other's.",
            f"Pick one, as in {saved.record.id}:ARM. It has: {'; '.join(arms)}.",
        )
    if unpaired := [name for name in (*olds, *news) if name not in names]:
        progress.note(f"Arms are paired by name, which leaves out {listed(unpaired)}.")
    return [(olds[name], news[name]) for name in names]


def _shortest_reference(saved: SavedRound, results: Path) -> str:
    """Return what a printed command can call the round. Never `latest`, which moves on."""
    for name in filter(None, [saved.record.name, saved.record.id]):
        try:
            if find_round(results, name, Progress())[0].folder.samefile(saved.folder):
                return name
        except BadInput:
            continue
    return str(saved.folder)
