"""What a report is made of. Blocks are built once, and drawn as text, Markdown or HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from whybench.reports.wording import Span

Tone = Literal["good", "open", "warn", "bad"]
MAX_OPEN_ROWS = 12  # a table of more arms than this is folded


@dataclass(frozen=True)
class Statement:
    text: str
    tone: Tone | None = None
    heading: str = ""
    arms: Sequence[str] = ()  # those that it holds for, if not all
    command: str | None = None
    takes: str = ""  # the command's likely time


@dataclass(frozen=True)
class Statements:
    kind: ClassVar[str] = "statements"
    items: Sequence[Statement]
    note: str = ""


@dataclass(frozen=True)
class PlotRow:
    label: str
    value: float | None
    text: str
    span: Span | None = None
    span_text: str = ""
    detail: str = ""  # goes on from the label, where there is room


@dataclass(frozen=True)
class Plot:
    """Labelled values on one scale, as dots with their intervals, or as bars from zero."""

    kind: ClassVar[str] = "plot"
    title: str
    rows: Sequence[PlotRow]
    note: str = ""
    mark: Literal["dot", "bar"] = "dot"
    scale: Span | None = (0, 100)  # None fits the values, and zero
    header: Sequence[str] = ("", "Points", "Interval")  # where it is set as a table
    repeats_table: bool = False  # so it is drawn only where it can be a picture

    def place(self, value: float) -> float:
        """Return a value's place, in percent of the width."""
        low, high = self.scale or self._extent()
        return round(min(100, max(0, 100 * (value - low) / (high - low))), 2)

    def _extent(self) -> Span:
        values = [0, *(v for row in self.rows for v in (row.value or 0, *(row.span or ())))]
        return (min(values), max(values)) if any(values) else (-1, 1)


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    numeric: bool = False  # every column but the first
    folded: bool = False
    for_post: bool = True
    stacked: bool = False  # its cells are long, so in a terminal each gets a line

    @classmethod
    def of_figures(cls, title: str, columns: Mapping[str, Sequence[str]], note: str = "") -> Self:
        """Make a numeric table from its columns, each under its heading."""
        return cls(title, list(columns), list(zip(*columns.values(), strict=True)), note, True)


@dataclass(frozen=True)
class Chart:
    """Vega-Lite. The legend is HTML, so no record's text enters an SVG."""

    kind: ClassVar[str] = "chart"
    title: str
    specs: Sequence[Mapping[str, Any]]  # one for every screen, or a wide and a narrow one
    legend: Sequence[str] = ()
    note: str = ""
    svgs: Sequence[str] = ()  # once it is drawn


@dataclass(frozen=True)
class HeatCell:
    shade: str
    glyph: str
    text: str


@dataclass(frozen=True)
class HeatMap:
    kind: ClassVar[str] = "heat_map"
    title: str
    groups: Sequence[tuple[str, int]]  # each arm, and how many columns it has
    columns: Sequence[str]
    sources: Sequence[tuple[int, Sequence[int]]]  # of each column: its arm from 1, and its passes
    rows: Sequence[tuple[str, Sequence[HeatCell]]]
    note: str

    @property
    def rows_a_panel(self) -> int:
        """Return the rows in a panel. With few passes, several panels stand side by side."""
        panels = 3 if len(self.columns) <= 5 else 2 if len(self.columns) <= 12 else 1
        return max(4, -(-len(self.rows) // panels))


Block = Statements | Plot | Table | Chart | HeatMap


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]


def section(anchor: str, title: str, *blocks: Block | None) -> Section | None:
    """Make a section of the blocks that have something to show. None if none has."""
    present = [block for block in blocks if block and getattr(block, "rows", True)]
    return Section(anchor, title, present) if present else None
