"""Two tiny trained models that real engines run fast, even on a CPU.

`reasoning.py` and `families.py` say what each one knows, and CONTRIBUTING.md how they are made.
"""

import tempfile
from functools import cache
from pathlib import Path

from tests.tiny import families, folders, reasoning
from tests.tiny.templates import template, templates_folder
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.system.installs.cache import building, cache_folder

__all__ = ["opening_template", "polyglot", "reasoner", "template", "templates_folder"]


@cache
def reasoner():
    """Return the folder of the model that reasons, under a chat template of our own."""
    return _folder("tiny-reasoner", reasoning, reasoning.TEMPLATE)


@cache
def polyglot():
    """Return the folder of the model that writes each family's markup under its template."""
    return _folder("tiny-polyglot", families, template(families.FAMILIES[0].template))


def opening_template():
    """Return the text of the reasoner's template, changed to open <think> in the prompt."""
    return "{%- set opens_reasoning = true -%}\n" + reasoning.TEMPLATE.read_text()


def _folder(name, subject, chat_template):
    core, text = Path(subject.__file__).with_suffix(".npz"), chat_template.read_text()
    recipe = [core.read_bytes().hex(), text, subject.MARKERS, Path(folders.__file__).read_text()]
    folder = cache_folder("tiny") / digest(recipe)[:16] / name
    with building(name, Progress()):
        if not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            scratch = Path(tempfile.mkdtemp(dir=folder.parent))
            folders.write_model(scratch, core, subject.MARKERS, text)
            scratch.rename(folder)
    return folder
