"""Trains a tiny model's core again: python -m tests.tiny.retrain reasoning|families."""

import importlib
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.tiny.folders import write_tokenizer
from tests.tiny.lessons import UNKNOWN
from whybench.models.converter import converter_command
from whybench.progress import Progress

HERE = Path(__file__).parent


def retrain(name):
    subject, dice = importlib.import_module(f"tests.tiny.{name}"), random.Random(0)
    lessons = [subject.lesson(dice)._asdict() for _ in range(subject.LESSONS)]
    course = {"lessons": lessons, "unknown": UNKNOWN, "tail": subject.PROMPT_TAIL}
    python, *_ = converter_command(Progress(), portable=False)
    with tempfile.TemporaryDirectory() as scratch:
        write_tokenizer(Path(scratch), subject.MARKERS)
        Path(scratch, "course.json").write_text(json.dumps(course))
        command = [python, "-I", HERE / "trainer.py", scratch, HERE / f"{name}.npz"]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    retrain(sys.argv[1])
