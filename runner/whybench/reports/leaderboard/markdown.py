"""The leaderboard as one Markdown file: its tables, without histories or answers."""

from collections.abc import Iterator, Sequence

from whybench.reports.blocks import Section, Statement, Statements, Table
from whybench.reports.leaderboard import captions
from whybench.reports.leaderboard.entries import BoardEntry
from whybench.reports.leaderboard.rankings import Ranking
from whybench.reports.leaderboard.site import Standings
from whybench.reports.leaderboard.speeds import HostSpeeds
from whybench.reports.markdown import blocks_markdown, plain
from whybench.reports.wording import UNKNOWN, figure, span_text, with_span
from whybench.version import __version__

OPENING = "# Leaderboard\n\nMade by whybench"  # by which a file is known as safe to replace


def leaderboard_markdown(standings: Standings) -> str:
    parts = [f"{OPENING} {__version__}.", "## Scores", plain(captions.SCORES)]
    for heading, board in standings.headed_boards:
        first, *others = board.rankings
        parts += [f"### {plain(heading)}", plain(" · ".join(captions.facts_of(board)))]
        parts += blocks_markdown(_ranking_table("", first))
        for ranking in others:
            parts += blocks_markdown(
                _ranking_table(captions.format_text(ranking.protocol), ranking)
            )
    if not standings.boards:
        parts.append("No round has a score.")
    if hosts := standings.hosts:
        parts += ["## Speeds", plain(captions.SPEEDS)]
        parts += (part for host in hosts for part in _speeds(host))
    for section in filter(None, _last_sections(standings)):
        parts.append(f"## {plain(section.title)}")
        parts += blocks_markdown(*section.blocks)
    return "\n\n".join(filter(None, parts)) + "\n"


def _ranking_table(title: str, ranking: Ranking) -> Table:
    rows = ranking.standings
    ranks = ("–".join(map(str, dict.fromkeys(row.ranks or ["not ranked"]))) for row in rows)
    columns = {
        "Rank": list(ranks),
        "Model": [_name(row.entry) for row in rows],
        "Score (95% interval)": [with_span(row.score, row.interval) for row in rows],
    }
    if any(row.band for row in rows):
        columns["Across formats"] = [span_text(row.band) or UNKNOWN for row in rows]
    for name in ranking.shown_dimensions:
        columns[f"Score on {name}"] = [figure(row.dimensions.get(name)) for row in rows]
    columns["Engine and settings"] = [", ".join(row.entry.details) for row in rows]
    columns["Round"] = [row.entry.round.id for row in rows]
    return Table(title, list(columns), list(zip(*columns.values(), strict=True)))


def _name(entry: BoardEntry) -> str:
    marks = f"({', '.join(entry.marks)})" if entry.marks else ""
    return " ".join(filter(None, [entry.model, entry.quant, marks]))


def _speeds(host: HostSpeeds) -> Iterator[str]:
    yield f"### {plain(host.host)}"
    for entries in host.matched:
        yield from blocks_markdown(_speed_table("Comparable with each other", entries))
    if host.alone:
        yield from blocks_markdown(_speed_table("Not compared", host.alone))
    for refusal in host.refusals:
        yield f"**{plain(refusal.pair)}.** {plain(refusal.reason)}"


def _speed_table(title: str, entries: Sequence[BoardEntry]) -> Table:
    columns = {
        "Model": [", ".join([_name(entry), *entry.details, entry.suites]) for entry in entries],
        "Decode, tokens/s": [figure(e.figures.decode_tokens_per_s, ",.1f") for e in entries],
        "Prompt, tokens/s": [figure(e.figures.prompt_tokens_per_s, ",.0f") for e in entries],
    }
    return Table.of_figures(title, columns)


def _last_sections(standings: Standings) -> Iterator[Section | None]:
    yield standings.published
    if damaged := [Statement(each.cause, heading=each.folder) for each in standings.damaged]:
        yield Section("damaged", "Damaged rounds, which are left out", [Statements(damaged)])
    terms = [Statement(meaning, heading=term) for term, meaning in captions.TERMS.items()]
    yield Section("reading", "How to read this", [Statements(terms)])
