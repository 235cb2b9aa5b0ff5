"""A model's rounds in order, with what changed from each to the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from more_itertools import map_reduce

from whybench.analysis.core.differences import compare_setups
from whybench.reports.leaderboard.entries import BoardEntry


@dataclass(frozen=True)
class HistoryStep:
    entry: BoardEntry
    x: float  # in percent of the chart's width; rounds are evenly spaced
    changes: Sequence[tuple[str, str]]  # since the step before: a letter for the chart, and words
    joined: bool  # to the step before, with which it shares its tests and scorers


def histories_of(entries: Sequence[BoardEntry]) -> list[list[HistoryStep]]:
    """Return a history for each setup, protocol and set of suites, the last one run first."""
    runs = sorted((e for e in entries if e.is_a_run), key=lambda entry: entry.created)
    lines = map_reduce(runs, lambda entry: entry.history)
    return [_steps(own) for own in sorted(lines.values(), key=lambda own: own[-1].created)][::-1]


def _steps(entries: Sequence[BoardEntry]) -> list[HistoryStep]:
    steps = []
    for at, entry in enumerate(entries):
        before = entries[max(0, at - 1)]
        are_alike = (before.prompts, before.scoring) == (entry.prompts, entry.scoring)
        joined = bool(at) and are_alike and before.is_sound and entry.is_sound
        x = round(100 * (at + 0.5) / len(entries), 2)
        steps.append(HistoryStep(entry, x, list(_changes(before, entry)), joined))
    return steps


def _changes(before: BoardEntry, after: BoardEntry) -> Iterator[tuple[str, str]]:
    changed = compare_setups(before.arm, after.arm).changes
    if "engine" in changed:
        yield (
            "E",
            _from_to("engine", before.arm.engine.label, after.arm.engine.label, "was rebuilt"),
        )
    if before.prompts != after.prompts:
        yield "S", _from_to("suite", before.suites, after.suites, "has different tests")
    elif before.scoring != after.scoring:
        yield "S", _from_to("suite", before.suites, after.suites, "is graded differently")
    if "host" in changed:
        yield "H", "another machine or operating system"


def _from_to(what: str, old: str, new: str, if_named_alike: str) -> str:
    return f"{what} {if_named_alike}" if old == new else f"{what}: {old} → {new}"
