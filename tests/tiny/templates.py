"""The model families' chat templates, from the copy of llama.cpp's source in the cache."""

from functools import cache
from pathlib import Path

from whybench.models.converter import converter_command
from whybench.progress import Progress


@cache
def templates_folder():
    *_, script = converter_command(Progress(), portable=False)
    return Path(script).parent / "models" / "templates"


def template(name):
    """Return the path of a template, given its file's name without .jinja."""
    return templates_folder() / f"{name}.jinja"
