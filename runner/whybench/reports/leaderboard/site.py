"""The leaderboard's pages, each model's history, and the same rankings as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.analysis.core.differences import compare_setups
from whybench.analysis.published import SideBySide
from whybench.records.digest import digest
from whybench.reports.blocks import Plot, PlotRow
from whybench.reports.html.rendering import render
from whybench.reports.leaderboard.entries import BoardEntry
from whybench.reports.leaderboard.rankings import Board, BoardRow, speeds_of
from whybench.reports.report import brief_report
from whybench.reports.sections.provenance import engine_text
from whybench.reports.sections.published import published_section
from whybench.reports.shown import ShownRound
from whybench.reports.wording import figure, span_text
from whybench.store.redact import scrubbed

FOLDERS = ("rounds", "models")
LONGEST_NAME = 80


@dataclass(frozen=True)
class Damaged:
    folder: str  # its name
    cause: str


def page_of(folder: str, name: str) -> Markup:
    """Give a page's place in the site. A hash keeps apart names that a file's name would merge."""
    words = "-".join(re.findall(r"[a-z0-9]+", scrubbed(name).lower()))[:LONGEST_NAME]
    suffix = "" if words == name else f"-{digest(name)[:6]}"
    return Markup(f"{folder}/{words}{suffix}.html")


def round_html(shown: ShownRound, entries: Sequence[BoardEntry]) -> str:
    models = list(dict.fromkeys(entry.model for entry in entries))
    report = brief_report([shown])
    return _render("round.html", "../", report=report, trials=None, shown=shown, models=models)


def overall_pages(
    entries: Sequence[BoardEntry],
    boards: Sequence[Board],
    sides: SideBySide,
    damaged: Sequence[Damaged],
) -> Iterator[tuple[str, str]]:
    """Yield each one's place and text."""
    by_model = map_reduce(entries, lambda entry: entry.model)
    for model, own in by_model.items():
        others = [entry for entry in reversed(own) if not entry.is_a_run]
        html = _render("model.html", "../", model=model, histories=histories_of(own), others=others)
        yield page_of("models", model), html
    rounds = list(map_reduce(entries, lambda entry: entry.page).values())[::-1]
    marks = {(entry.round.id, entry.arm.name): entry.marks for entry in entries}
    published = published_section(sides, marks)
    hosts = speeds_of(entries)
    context = {"boards": boards, "hosts": hosts, "published": published, "damaged": damaged}
    yield "index.html", _render("board.html", "", models=sorted(by_model), rounds=rounds, **context)


def rankings_json(boards: Sequence[Board]) -> list[JsonValue]:
    return [
        {
            "suites": board.newest.suites,
            "tests": board.newest.test_count,
            "protocol": dict(ranking.standings[0].entry.arm.requested.protocol.given()),
            "weights": dict(board.weights),
            "arms": [_standing_json(standing) for standing in ranking.standings],
        }
        for board in boards
        for ranking in board.rankings
    ]


def _standing_json(standing: BoardRow) -> JsonValue:
    entry = standing.entry
    return {
        "round": entry.round.id,
        "arm": entry.arm.name,
        "model": entry.arm.model,
        "quant": entry.quant or None,
        "engine": entry.arm.engine.label,
        "score": standing.score,
        "score_interval": standing.interval and [*standing.interval],
        "rank_interval": standing.ranks and [*standing.ranks],
        "band": standing.band and [*standing.band],
        "dimensions": dict(standing.dimensions),
        "marks": list(entry.marks),
    }


def _render(template: str, root: str, **context: object) -> str:
    helpers = {"figure": figure, "span_text": span_text, "page_of": page_of, "engine": engine_text}
    return render(template, None, root=Markup(root), Plot=Plot, Row=PlotRow, **helpers, **context)


@dataclass(frozen=True)
class HistoryStep:
    entry: BoardEntry
    x: float  # in percent of the chart's width; rounds are evenly spaced
    changes: Sequence[tuple[str, str]]  # since the step before: a letter for the chart, and words
    joined: bool  # to the step before, with which it shares its tests and scorers


def histories_of(entries: Sequence[BoardEntry]) -> list[list[HistoryStep]]:
    """Return a history for each setup, protocol and set of suites, the last one run first."""
    runs = sorted((e for e in entries if e.is_a_run), key=lambda entry: entry.created)
    lines = map_reduce(runs, lambda entry: (entry.setup, entry.protocol, entry.suite_names))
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
        yield "E", _from_to("engine", before.arm.engine.label, after.arm.engine.label, "rebuilt")
    if before.prompts != after.prompts:
        yield "S", _from_to("suite", before.suites, after.suites, "has other tests")
    elif before.scoring != after.scoring:
        yield "S", _from_to("suite", before.suites, after.suites, "is scored otherwise")
    if "host" in changed:
        yield "H", "another host or system"


def _from_to(what: str, old: str, new: str, if_named_alike: str) -> str:
    return f"{what} {if_named_alike}" if old == new else f"{what}: {old} → {new}"
