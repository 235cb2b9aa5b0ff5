"""Loads the rounds that `explain` and `gate` compare, and hands them to the analysis."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from whybench.analysis.explain.assemble import explain
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.follow_up import is_follow_up
from whybench.analysis.explain.gate import gate_of
from whybench.analysis.explain.results import Explanation
from whybench.analysis.explain.sides import Side
from whybench.errors import BadInput
from whybench.exchange.alerts import check_urls, notify
from whybench.plan.config import Plan
from whybench.progress import Progress
from whybench.records.round import Arm
from whybench.scoring.grader import regrade
from whybench.store.catalog import all_rounds, find_round, load_readable
from whybench.store.rounds import SavedRound
from whybench.units import listed

Explained = tuple[Comparison, Explanation, Plan | None]  # with the plan of the next follow-up
GRAVEST_FIRST = ("fail", "untrusted", "undecided", "pass")


def compare_rounds(a: str, b: str, results: Path, progress: Progress) -> list[Explained]:
    """Compare two rounds or arms. Where both have several arms, they are paired by name."""
    (old, old_arm), (new, new_arm) = (find_round(results, name, progress) for name in (a, b))
    pairs = _paired_arms(old, old_arm, new, new_arm, progress)
    old_side, new_side = (
        partial(Side.of, saved.load(), reference=_shortest_reference(saved, results))
        for saved in (old, new)
    )
    rounds = all_rounds(results, Progress())
    return [compare_sides(old_side(x), new_side(y), rounds, progress) for x, y in pairs]


def compare_sides(a: Side, b: Side, rounds: Iterable[SavedRound], progress: Progress) -> Explained:
    """Compare two sides, with any follow-up of them that is among `rounds`."""
    comparison = Comparison.of(a, b, regrade)
    follow_ups = (saved for saved in rounds if is_follow_up(saved.record, comparison))
    return comparison, *explain(comparison, list(load_readable(follow_ups, progress)))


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


def gate_rounds(
    a: str, b: str, results: Path, threshold: float, urls: Sequence[str], progress: Progress
) -> Explanation:
    """Gate each pair of arms. The one with the gravest verdict comes first."""
    if not (math.isfinite(threshold) and 0 <= threshold <= 100):
        raise BadInput(f"--threshold cannot be {threshold:g}.", "Give it in points, from 0 to 100.")
    check_urls(urls)
    judged = [
        (gate_of(comparison, threshold), explanation)
        for comparison, explanation, _ in compare_rounds(a, b, results, progress)
    ]
    judged.sort(key=lambda each: GRAVEST_FIRST.index(each[0].verdict))
    if alarms := [
        f"{explanation.b.label} against {explanation.a.label}: {gate.summary}"
        for gate, explanation in judged
        if gate.exit_code
    ]:
        notify(urls, f"whybench gate: {judged[0][0].verdict}", "\n".join(alarms), progress)
    first, *others = (explanation.but(gate=gate) for gate, explanation in judged)
    return first.but(other_arms=tuple(others))
