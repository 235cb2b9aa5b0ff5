"""Importing in-process, and the third-party files."""

import json
import shutil
from pathlib import Path

import pytest

from tests.analysis.builders import FIXTURE
from whybench.analysis.summary import figures_of
from whybench.exchange.importers.detect import read_files
from whybench.progress import Progress
from whybench.store.rounds import SavedRound
from whybench.store.seal import seal
from whybench.store.writing import create_round, writing

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the logs are not in ../shared/data")


class Heard(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += f"{message}\n"

    warn = note


def write(path, content):
    """A list is written as JSON Lines, and a mapping as JSON."""
    if not isinstance(content, str):
        content = "\n".join(map(json.dumps, content if isinstance(content, list) else [content]))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def saved_as(results, record, trials):
    saved = create_round(results, record)
    with writing(saved) as writer:
        for trial in trials:
            writer.trial(trial)
    return saved


def imported(results, *paths, progress=None):
    (draft,) = read_files(paths, progress or Progress())
    return saved_as(results, draft.record(), draft.trials)


def scores(saved):
    return {arm.name: arm.score and round(arm.score, 2) for arm in figures_of(saved.load()).arms}


def copy_of_fixture(results):
    folder = shutil.copytree(FIXTURE.folder, results / FIXTURE.record.id)
    seal(folder)
    return SavedRound.open(folder)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
