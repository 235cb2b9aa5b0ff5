"""The leaderboard's pages, and the same rankings as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup
from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.analysis.published import SideBySide
from whybench.records import digest
from whybench.reports.html.blocks import Plot, PlotRow
from whybench.reports.html.board.entries import BoardEntry
from whybench.reports.html.board.history import histories_of
from whybench.reports.html.board.speeds import speeds_of
from whybench.reports.html.board.standings import Board, BoardRow
from whybench.reports.html.provenance import engine_text
from whybench.reports.html.published import published_section
from whybench.reports.html.rendering import render, scrubbed
from whybench.reports.html.report import brief_report
from whybench.reports.html.shown import ShownRound
from whybench.reports.wording import figure, span_text

FOLDERS = ("rounds", "models")
LONGEST_NAME = 80


@dataclass(frozen=True)
class Damaged:
    folder: str  # its name
    cause: str


def page_of(folder: str, name: str) -> Markup:
    """Within the site. The hash keeps apart names that differ only in what a file's name drops."""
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
    """Each one's place and text."""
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
