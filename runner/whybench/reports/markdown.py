"""A report as Markdown, for a post: its words and figures, without charts or trials."""

import re
from collections.abc import Iterator, Sequence

from whybench.reports.blocks import Block, Plot, Statement, Statements, Table
from whybench.reports.report import Report
from whybench.store.redact import scrub
from whybench.version import __version__

# What could begin emphasis, code, a link, a cell, mathematics or a mention. Within a word, an
# underscore does nothing.
MARKUP = re.compile(r"[\\`*\[\]|~#$@]|(?<![^\W_])_|_(?![^\W_])|^[-+](?!\d)")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def report_markdown(report: Report) -> str:
    parts = [
        f"# {plain(report.title)}",
        plain(" · ".join([report.dateline, *report.facts])),
        *_answers(report),
    ]
    for section in report.sections:
        if blocks := blocks_markdown(*section.blocks):
            parts += [f"## {plain(section.title)}", *blocks]
    parts += ["---", plain(" ".join([*report.colophon, f"Made by whybench {__version__}."]))]
    return "\n\n".join(filter(None, parts)) + "\n"


def blocks_markdown(*blocks: Block) -> list[str]:
    """Return the paragraphs of these blocks."""
    return [part for block in blocks for part in _block(block)]


def plain(text: str) -> str:
    """Put text on one line, with nothing that a renderer would act on."""
    return MARKUP.sub(r"\\\g<0>", _line(text)).translate(ENTITIES)


def _line(text: str) -> str:
    return UNPRINTABLE.sub(" ", scrub(text)).strip()


def _answers(report: Report) -> Iterator[str]:
    headline = report.headline
    score = f"**Score {headline.figure} of 100.** " if headline.figure else ""
    yield (score + plain(headline.line)).strip()
    yield from map(plain, headline.advice)
    for block in filter(None, [headline.table, headline.plot]):
        yield from _block(block)
    yield _list(headline.verdicts)
    yield f"**Can it be trusted?** {report.trust.answer}."
    yield _list(report.trust.checks)
    if change := report.change:
        yield f"**What changed, and why?** {change.answer}. {plain(change.against)}"
        yield _list(change.reasons)
        if change.split:
            yield from _block(change.split)


def _block(block: Block) -> Iterator[str]:
    match block:
        case Statements():
            yield from (_list(block.items), plain(block.note))
        case Plot(repeats_table=False):
            width = 3 if any(row.span_text for row in block.rows) else 2
            rows = [[row.label + row.detail, row.text, row.span_text][:width] for row in block.rows]
            yield from _block(Table(block.title, block.header[:width], rows, block.note, True))
        case Table(for_post=True):
            yield block.title and f"**{plain(block.title)}.** {plain(block.note)}".strip()
            rule = "|---|" + ("--:|" if block.numeric else "---|") * (len(block.header) - 1)
            yield "\n".join([_row(block.header), rule, *map(_row, block.rows)])


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(plain, cells))} |"


def _list(items: Sequence[Statement]) -> str:
    return "\n".join(f"- {' '.join(filter(None, _words(item)))}" for item in items)


def _words(item: Statement) -> Iterator[str]:
    yield item.heading and f"**{plain(item.heading)}:**"
    yield plain(item.text)
    if item.arms:
        yield f"({plain('; '.join(item.arms))})"
    if item.command:
        longest = max(map(len, re.findall("`+", item.command)), default=0)
        fence, gap = "`" * (longest + 1), " " * bool(longest)
        yield f"{fence}{gap}{_line(item.command)}{gap}{fence}"
        yield item.takes and f"({item.takes})"
