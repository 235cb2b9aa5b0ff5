"""Templates, with the rules that make any page safe to open and to publish."""

import base64
import hashlib
import json
import re
from functools import cache, lru_cache
from importlib.resources import files
from string import ascii_uppercase

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from whybench import __version__
from whybench.reports.html import vega
from whybench.store.redact import scrub
from whybench.units import count

GENERATOR = '<meta name="generator" content="whybench'
GLYPHS = {"good": "✓", "open": "?", "warn": "!", "bad": "✕"}
scrubbed = lru_cache(8192)(scrub)


def render(template: str, script: str | None = None, **context: object) -> str:
    """Only our own style and script may run, and nothing may be fetched."""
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
    return environment


def _scrub_output(value: object) -> object:
    """Every text that a template prints is scrubbed here, so that no view can forget to."""
    return scrubbed(value) if type(value) is str else value


def _embed_json(data: object) -> Markup:
    """JSON that cannot end its script element, nor open a comment in it."""
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return Markup(text.replace("<", "\\u003c"))


def _typeset(figures: str) -> str:
    return re.sub(r"(?<![\w.])-(?=\d)", "−", figures)


def _letters(number: int) -> str:
    """A, B, … Z, AA, as a spreadsheet counts its columns."""
    before, last = divmod(number - 1, 26)
    return (_letters(before) if before else "") + ascii_uppercase[last]


@cache
def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath("templates", name).read_text(encoding="utf-8"))


@cache
def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
