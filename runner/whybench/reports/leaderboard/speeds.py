"""Sets speeds side by side, where they come from one host and their quants match."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from more_itertools import map_reduce

from whybench.analysis.speed.matching import mismatch
from whybench.reports.leaderboard.entries import BoardEntry
from whybench.reports.leaderboard.rankings import current
from whybench.reports.sections.provenance import host_text

MAX_REFUSALS = 10
GIB = 2**30


@dataclass(frozen=True)
class Refusal:
    a: BoardEntry
    b: BoardEntry
    reason: str

    @property
    def pair(self) -> str:
        return f"{self.a.model} on {self.a.arm.engine.engine} and on {self.b.arm.engine.engine}"


@dataclass(frozen=True)
class HostSpeeds:
    host: str
    matched: Sequence[Sequence[BoardEntry]]  # sets of two or more, the fastest first in each
    alone: Sequence[BoardEntry]
    refusals: Sequence[Refusal]  # pairs of engines that a reader would be tempted to compare


def speeds_of(entries: Sequence[BoardEntry]) -> list[HostSpeeds]:
    timed = (
        entry
        for entry in entries
        if entry.figures.decode_tokens_per_s and entry.arm.host and entry.is_a_run
        if not entry.figures.shared_trials
    )
    return [_on_one_host(own) for own in map_reduce(timed, _machine).values()]


def _machine(entry: BoardEntry) -> tuple[object, ...]:
    """Identify a machine in a way that survives an update of its system."""
    host = entry.arm.host
    assert host
    return host.platform, host.cpu, host.cores, host.gpus, round(host.memory_bytes / GIB)


def _on_one_host(entries: Sequence[BoardEntry]) -> HostSpeeds:
    matched, alone, refusals = [], [], []
    for same_tests in map_reduce(entries, lambda entry: entry.prompts).values():
        sets = _group_matched(current(same_tests))
        matched += [own for own in sets if own[1:]]
        alone += [own[0] for own in sets if not own[1:]]
        for leaders in map_reduce((own[0] for own in sets), lambda entry: entry.model).values():
            refusals += [
                Refusal(a, b, reason)
                for a, b in combinations(leaders, 2)
                if a.arm.engine.engine != b.arm.engine.engine and (reason := mismatch(a.arm, b.arm))
            ]
    alone.sort(key=lambda entry: (entry.model, entry.quant, entry.suites))
    return HostSpeeds(host_text(entries[-1].arm.host), matched, alone, refusals[:MAX_REFUSALS])


def _group_matched(entries: Sequence[BoardEntry]) -> list[list[BoardEntry]]:
    """Group matched entries. Matching is not transitive, so each must match all in its set."""
    sets: list[list[BoardEntry]] = []
    for entry in sorted(entries, key=lambda entry: -(entry.figures.decode_tokens_per_s or 0)):
        fitting = (own for own in sets if all(_are_comparable(entry, other) for other in own))
        if home := next(fitting, None):
            home.append(entry)
        else:
            sets.append([entry])
    return sets


def _are_comparable(a: BoardEntry, b: BoardEntry) -> bool:
    return a.is_sound and b.is_sound and a.protocol == b.protocol and not mismatch(a.arm, b.arm)
