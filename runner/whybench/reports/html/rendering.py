"""Templates, with the rules that make any page safe to open and to publish."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import islice
from string import ascii_uppercase
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from whybench.reports import vega
from whybench.reports.blocks import Chart
from whybench.reports.html.trials import trial_data
from whybench.reports.report import Report
from whybench.store.redact import scrubbed
from whybench.units import count
from whybench.version import __version__

GENERATOR = '<meta name="generator" content="whybench'
GLYPHS = {"good": "✓", "open": "?", "warn": "!", "bad": "✕"}


def render(template: str, script: str | None = None, **context: object) -> str:
    """Render a page on which only our own style and script may run, and nothing is fetched."""
    style, code = _asset("style.css"), script and _asset(script)
    policy = ["default-src 'none'", "base-uri 'none'", "form-action 'none'", "img-src data:"]
    policy += [f"style-src {_hash(style)}", *([f"script-src {_hash(code)}"] if code else [])]
    page = _environment().get_template(template)
    return page.render(policy=Markup("; ".join(policy)), style=style, script=code, **context)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_scrub_output,
    )
    environment.filters.update(
        embedded=_embed_json, letters=_letters, counted=count, typeset=_typeset
    )
    environment.globals |= {"version": __version__, "pens": vega.PENS, "glyphs": GLYPHS}
    environment.globals["trials_link"] = _trials_link
    return environment


def _scrub_output(value: object) -> object:
    """Scrub every text that a template prints, so that no view can forget to."""
    return scrubbed(value) if type(value) is str else value


def _embed_json(data: object) -> Markup:
    """Return JSON that cannot end its script element, nor open a comment in it."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _trials_link(filters: Mapping[str, object]) -> Markup:
    """Return the fragment that makes trials.js set these filters."""
    # Scrubbed first, since a path is not recognised once it is encoded.
    return escape("#trials?" + urlencode({k: scrubbed(str(v)) for k, v in filters.items()}))


def _typeset(figures: str) -> str:
    return re.sub(r"(?<![\w.])-(?=\d)", "−", figures)


def _letters(number: int) -> str:
    """Count A, B, … Z, AA, as a spreadsheet counts its columns."""
    before, last = divmod(number - 1, 26)
    return (_letters(before) if before else "") + ascii_uppercase[last]


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


@cache
def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def report_html(report: Report) -> str:
    return render_report("report.html", _draw_charts(report))


def render_report(template: str, report: Report, **context: object) -> str:
    trials = trial_data(report.arms) if any(arm.trials for arm in report.arms) else None
    script = "trials.js" if trials else None
    return render(template, script, report=report, trials=trials, **context)


def _draw_charts(report: Report) -> Report:
    first = report.headline.chart
    blocks = [first, *(block for each in report.sections for block in each.blocks)]
    charts = [block for block in blocks if isinstance(block, Chart)]
    svgs = iter(vega.svgs_of([spec for chart in charts for spec in chart.specs]))

    def drawn(chart: Chart) -> Chart:
        return replace(chart, svgs=list(islice(svgs, len(chart.specs))))

    headline = replace(report.headline, chart=first and drawn(first))
    sections = [
        replace(each, blocks=[drawn(b) if isinstance(b, Chart) else b for b in each.blocks])
        for each in report.sections
    ]
    return replace(report, headline=headline, sections=sections)
