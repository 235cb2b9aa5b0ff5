"""Draws blocks as plain text, for the terminal. Charts are left out."""

from collections.abc import Iterable, Iterator, Sequence

from whybench.reports.blocks import Block, Plot, Statement, Statements, Table
from whybench.units import as_lines, one_line


def blocks_text(blocks: Iterable[Block | None]) -> str:
    text = ""
    for block in filter(None, blocks):
        if drawn := as_lines(block_lines(block)):
            goes_on = isinstance(block, Table) and block.stacked  # from the sentence before it
            text += ("\n" if goes_on else "\n\n") + drawn
    return text.lstrip("\n")


def block_lines(block: Block) -> Iterator[str]:
    match block:
        case Statements():
            yield from (line for item in block.items for line in _statement(item))
        case Plot(repeats_table=False):
            yield from [f"{block.title}:"] * bool(block.title)
            for row in block.rows:
                span = f" ({row.span_text})" if row.span_text else ""
                yield f"  {row.text:>6}  {row.label}{span}{row.detail}"
        case Table(stacked=True):
            for first, *cells in block.rows:
                yield f"  {first}"
                named = zip(block.header[1:], cells, strict=True)
                yield from (f"    {name}: {cell}" for name, cell in named if cell)
        case Table():
            yield from (f"{block.title}:", *table(block.header, block.rows).split("\n"))
        case _:
            return
    yield from filter(None, [block.note])


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header, *rows = ([*map(one_line, row)] for row in [header, *rows])
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])


def _statement(item: Statement) -> Iterator[str]:
    if item.text:
        arms = f" ({'; '.join(item.arms)})" if item.arms else ""
        yield f"{item.heading}: " * bool(item.heading) + item.text + arms
    if item.command:
        takes = f" ({item.takes})" * bool(item.takes)
        yield f"{'To settle it' if item.text else item.heading}{takes}:  {item.command}"
