"""Ranks like with like: scores on the same tests, under the same protocol."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from math import nan

from more_itertools import map_reduce

from whybench.analysis.core.scores import marked_share
from whybench.analysis.stats.estimates import rank_intervals
from whybench.analysis.stats.proportions import score_interval
from whybench.reports.leaderboard.entries import BoardEntry, ItemKey, ScoredTest
from whybench.reports.wording import Span

DimensionWeights = Mapping[str, float]
MAX_DIMENSIONS = 6  # columns in one table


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
