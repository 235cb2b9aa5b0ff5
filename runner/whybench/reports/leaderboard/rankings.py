"""Ranks like with like: scores on the same tests and protocol, and matched speeds on one host."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations
from math import nan

from more_itertools import map_reduce

from whybench.analysis.core.scores import marked_share
from whybench.analysis.speed.matching import mismatch
from whybench.analysis.stats.estimates import rank_intervals
from whybench.analysis.stats.proportions import score_interval
from whybench.reports.leaderboard.entries import BoardEntry, ItemKey, ScoredTest
from whybench.reports.sections.provenance import host_text
from whybench.reports.wording import Span

DimensionWeights = Mapping[str, float]
MAX_REFUSALS = 10
MAX_DIMENSIONS = 6  # columns in one table
GIB = 2**30


@dataclass(frozen=True)
class BoardRow:
    entry: BoardEntry
    score: float | None
    interval: Span | None
    dimensions: Mapping[str, float]
    ranks: tuple[int, int] | None = None  # None if it is only listed
    band: Span | None = None  # its lowest and highest score over the protocols that it ran under
    protocols: int = 1

    @property
    def can_be_ranked(self) -> bool:
        return self.entry.is_sound and self.score is not None


@dataclass(frozen=True)
class Ranking:
    protocol: str
    standings: Sequence[BoardRow]  # the best first, and the unranked last
    dimensions: Sequence[str]

    @property
    def ranked(self) -> int:
        return sum(each.ranks is not None for each in self.standings)

    @property
    def shown_dimensions(self) -> Sequence[str]:
        return self.dimensions if 1 < len(self.dimensions) <= MAX_DIMENSIONS else []


@dataclass(frozen=True)
class Board:
    """One set of tests and scorers."""

    oldest: BoardEntry
    newest: BoardEntry
    rankings: Sequence[Ranking]  # one for each protocol, the fullest first
    weights: DimensionWeights  # of its dimensions; empty where the tests' points count


def current(entries: Iterable[BoardEntry]) -> list[BoardEntry]:
    """Return each setup's latest sound round, never its best; and a later one that is not sound."""
    chosen: list[BoardEntry] = []
    for own in map_reduce(entries, lambda entry: entry.setup).values():
        by_age = sorted(own, key=lambda entry: entry.created)
        sound = [entry for entry in by_age if entry.is_sound]
        chosen += dict.fromkeys([*sound[-1:], by_age[-1]])
    return chosen


def boards_of(entries: Sequence[BoardEntry], weights: DimensionWeights) -> list[Board]:
    """Make a board for each set of tests and scorers, the most informative first."""
    scored = (entry for entry in entries if entry.test_count and entry.is_a_result)
    alike = map_reduce(scored, lambda entry: (entry.prompts, entry.scoring))
    boards = [_board(own, weights) for own in alike.values()]
    return sorted(boards, key=_prominence, reverse=True)


def _prominence(board: Board) -> tuple[bool, bool, bool, int, datetime]:
    ranked, tests = board.rankings[0].ranked, board.newest.test_count
    return tests > 1, ranked > 0, ranked > 1, tests, board.newest.created


def _board(entries: Sequence[BoardEntry], weights: DimensionWeights) -> Board:
    newest = max(entries, key=lambda entry: entry.created)
    # A test's dimension is no part of its hash, so the newest names hold for all.
    by_age = sorted(entries, key=lambda entry: entry.created)
    tests = {key: item for entry in by_age for key, item in entry.items.items()}
    dimensions = list(dict.fromkeys(item.dimension for item in tests.values()))
    is_weighted = weights.keys() & dimensions
    used = {name: weights.get(name, 1) for name in dimensions} if is_weighted else {}
    points = _points(tests, used)
    in_marks = {key for entry in entries for key, item in entry.items.items() if item.is_marked}
    marked = marked_share(points, in_marks)
    by_protocol = {
        protocol: [_standing(entry, tests, points) for entry in current(own)]
        for protocol, own in map_reduce(entries, lambda entry: entry.protocol).items()
    }
    sound = (row for rows in by_protocol.values() for row in rows if row.can_be_ranked)
    scores = map_reduce(sound, lambda row: _machinery(row.entry), lambda row: row.score or 0.0)
    rankings = [
        Ranking(
            protocol, _rank([_add_band(each, scores) for each in own], points, marked), dimensions
        )
        for protocol, own in by_protocol.items()
    ]
    rankings.sort(key=lambda ranking: (-ranking.ranked, len(ranking.protocol)))
    return Board(by_age[0], newest, rankings, used)


def _points(tests: Mapping[ItemKey, ScoredTest], weights: DimensionWeights) -> dict[ItemKey, float]:
    """Share each dimension's weight among its tests, by their points."""
    if not weights:
        return {key: item.points for key, item in tests.items() if item.points}
    totals = map_reduce(tests.values(), lambda item: item.dimension, lambda item: item.points, sum)
    return {
        key: weights[item.dimension] * item.points / totals[item.dimension]
        for key, item in tests.items()
        if item.points and weights[item.dimension]
    }


def _standing(
    entry: BoardEntry, tests: Mapping[ItemKey, ScoredTest], points: Mapping[ItemKey, float]
) -> BoardRow:
    by_dimension: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for key, item in entry.items.items():
        if item.points:
            by_dimension[tests[key].dimension].append((item.score, item.points))
    dimensions = {name: _mean(own) for name, own in by_dimension.items()}
    weighed = [(item.score, points[key]) for key, item in entry.items.items() if key in points]
    if not weighed:
        return BoardRow(entry, None, None, dimensions)
    means, weights = zip(*weighed, strict=True)
    marked = marked_share(points, {key for key, item in entry.items.items() if item.is_marked})
    interval = score_interval(means, weights, marked) if entry.is_itemised else None
    return BoardRow(entry, _mean(weighed), interval, dimensions)


def _mean(weighed: Sequence[tuple[float, float]]) -> float:
    return 100 * sum(score * weight for score, weight in weighed) / sum(w for _, w in weighed)


def _machinery(entry: BoardEntry) -> tuple[str, str | None]:
    """Identify a setup with its build, which must stay the same for a band to be the harness's."""
    return entry.setup, entry.figures.factors.get("engine")


def _add_band(standing: BoardRow, scores: Mapping[tuple[str, str | None], list[float]]) -> BoardRow:
    own = scores.get(_machinery(standing.entry), [])
    if len(own) < 2 or not standing.entry.is_sound:
        return standing
    return replace(standing, band=(min(own), max(own)), protocols=len(own))


def _rank(
    standings: Sequence[BoardRow], points: Mapping[ItemKey, float], marked: float
) -> list[BoardRow]:
    best_first = sorted(standings, key=lambda each: (each.score is None, -(each.score or 0)))
    sound = [each for each in best_first if each.can_be_ranked]
    table = [
        [item.score if (item := each.entry.items.get(key)) else nan for key in points]
        for each in sound
    ]
    ranks = rank_intervals(table, list(points.values()), marked=marked)
    ranked = [replace(each, ranks=own) for each, own in zip(sound, ranks, strict=True)]
    return [*ranked, *(each for each in best_first if not each.can_be_ranked)]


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
