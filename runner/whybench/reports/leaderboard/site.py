"""The leaderboard's pages, and the same rankings as JSON."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from markupsafe import Markup
from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.analysis.published import SideBySide
from whybench.records.digest import digest
from whybench.reports.blocks import Chart, Plot, PlotRow, Section, section
from whybench.reports.html.rendering import render, render_report
from whybench.reports.leaderboard import captions
from whybench.reports.leaderboard.entries import BoardEntry
from whybench.reports.leaderboard.history import histories_of
from whybench.reports.leaderboard.rankings import Board, BoardRow
from whybench.reports.leaderboard.speeds import HostSpeeds, speeds_of
from whybench.reports.report import full_report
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


@dataclass(frozen=True)
class Standings:
    """All that the leaderboard says, whether as a site or as Markdown."""

    entries: Sequence[BoardEntry]  # the oldest first
    boards: Sequence[Board]
    sides: SideBySide
    damaged: Sequence[Damaged]

    @property
    def headed_boards(self) -> list[tuple[str, Board]]:
        return list(zip(captions.headings_of(self.boards), self.boards, strict=True))

    @property
    def hosts(self) -> list[HostSpeeds]:
        return speeds_of(self.entries)

    @property
    def published(self) -> Section | None:
        marks = {(entry.round.id, entry.arm.name): entry.marks for entry in self.entries}
        return published_section(self.sides, marks)


def page_of(folder: str, name: str) -> Markup:
    """Give a page's place in the site. A hash keeps apart names that a file's name would merge."""
    words = "-".join(re.findall(r"[a-z0-9]+", scrubbed(name).lower()))[:LONGEST_NAME]
    suffix = "" if words == name else f"-{digest(name)[:6]}"
    return Markup(f"{folder}/{words}{suffix}.html")


def round_html(shown: ShownRound, entries: Sequence[BoardEntry]) -> str:
    """Render a round's report, less the parts that take seconds: line charts and other rounds."""
    report = full_report([shown], [])
    sections = (
        section(each.anchor, each.title, *(b for b in each.blocks if not isinstance(b, Chart)))
        for each in report.sections
    )
    report = replace(report, change=None, sections=list(filter(None, sections)))
    models = list(dict.fromkeys(entry.model for entry in entries))
    return render_report("round.html", report, **_helpers("../"), shown=shown, models=models)


def overall_pages(standings: Standings) -> Iterator[tuple[str, str]]:
    """Yield the place and the text of each model's history, and of the index."""
    by_model = map_reduce(standings.entries, lambda entry: entry.model)
    for model, own in by_model.items():
        others = [entry for entry in reversed(own) if not entry.is_a_run]
        history = {"model": model, "histories": histories_of(own), "others": others}
        yield page_of("models", model), render("model.html", None, **_helpers("../"), **history)
    rounds = list(map_reduce(standings.entries, lambda entry: entry.page).values())[::-1]
    context = {"standings": standings, "models": sorted(by_model), "rounds": rounds}
    yield "index.html", render("board.html", None, **_helpers(""), **context)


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


def _helpers(root: str) -> dict[str, object]:
    wording = {"figure": figure, "span_text": span_text, "captions": captions}
    return {"root": Markup(root), "page_of": page_of, "Plot": Plot, "Row": PlotRow, **wording}
