"""Vega-Lite charts as inline SVG, in the page's own colours.

The specs are plain dicts: importing Altair would take as long as all the rest of a report.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from markupsafe import Markup

from whybench.reports.blocks import Chart
from whybench.system.process import ChildFailed, call_in_child

Spec = dict[str, Any]
Points = Sequence[Mapping[str, float]]
TIME_LIMIT_S = 120
NARROW, WIDE = 330, 900  # pixels between the axes


class Pen(NamedTuple):
    colour: str
    dash: tuple[int, ...]
    shape: str  # a path in the square from -1 to 1


# Each differs from the others in dash and shape, and not only in colour.
PENS = (
    Pen("var(--s0)", (1, 0), "M-1 0A1 1 0 0 0 1 0A1 1 0 0 0-1 0Z"),
    Pen("var(--s1)", (6, 3), "M-.9-.9H.9V.9H-.9Z"),
    Pen("var(--s2)", (2, 2), "M0-1.1L1.1 .9H-1.1Z"),
    Pen("var(--s3)", (8, 2, 2, 2), "M0-1.2L1.2 0L0 1.2L-1.2 0Z"),
    Pen("var(--s4)", (12, 4), "M0 1.1L1.1-.9H-1.1Z"),
    Pen("var(--s5)", (3, 5), "M-.4-1H.4V-.4H1V.4H.4V1H-.4V.4H-1V-.4H-.4Z"),
)
PLAIN = PENS[0]._replace(colour="var(--muted)")  # for what belongs to no arm
THEME = {
    "aria": False,
    "background": None,
    "font": "sans-serif",
    "view": {"stroke": None},
    "axis": {
        "domainColor": "var(--faint)",
        "tickColor": "var(--faint)",
        "gridColor": "var(--rule)",
        "labelColor": "var(--muted)",
        "titleColor": "var(--muted)",
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
    },
    "axisX": {"grid": False},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6, "tickCount": 4},
    "title": {"color": "var(--ink)", "fontSize": 12, "anchor": "start", "fontWeight": 600},
}


def svgs_of(specs: Sequence[Mapping[str, Any]]) -> list[Markup]:
    """Draw the charts. The list is empty if they cannot be drawn.

    In a child process, since its JavaScript engine aborts where address space is limited.
    """
    if not specs:
        return []
    try:
        return [Markup(svg) for svg in call_in_child(_draw, specs, timeout_s=TIME_LIMIT_S)]
    except (ChildFailed, OSError):
        return []


def _draw(specs: Sequence[Mapping[str, Any]]) -> list[str]:
    from vl_convert import vegalite_to_svg

    themed = (json.dumps({**spec, "config": THEME}) for spec in specs)
    return [vegalite_to_svg(spec, allowed_base_urls=[]) for spec in themed]


def quantity(field: str, title: str | None = None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def line_chart(
    title: str, lines: Mapping[str, Points], x: Spec, y: Spec, notes: list[str], *under: Spec
) -> Chart:
    """Draw a line for each arm, at a size that serves both half of a desk's screen and a phone."""
    drawn = dict(zip(lines, PENS, strict=False))
    layers = [layer for arm, pen in drawn.items() for layer in line(lines[arm], pen, x, y)]
    if len(drawn) < len(lines):
        notes = [*notes, f"The first {len(drawn)} of {len(lines)} arms are drawn."]
    spec = {"width": NARROW + 30, "height": 180, "layer": [*under, *layers]}
    return Chart(title, [spec], list(drawn), " ".join(notes))


def rule_at_zero() -> Spec:
    mark = {"type": "rule", "color": "var(--faint)"}
    return {"data": {"values": [{}]}, "mark": mark, "encoding": {"y": {"datum": 0}}}


def line(points: Points, pen: Pen, x: Spec, y: Spec, *, marked: bool = True) -> list[Spec]:
    """Return a line's layers. Points with different values of `piece` are not joined."""
    drawn = {"data": {"values": points}, "encoding": {"x": x, "y": y, "detail": {"field": "piece"}}}
    stroke = {"type": "line", "color": pen.colour, "strokeDash": pen.dash, "strokeWidth": 1.6}
    dots = {"type": "point", "shape": pen.shape, "color": pen.colour, "filled": True, "opacity": 1}
    return [drawn | {"mark": mark} for mark in ([stroke, dots] if marked else [stroke])]
