"""A person's grades on disk: while they are being given, and in the round that they make."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from whybench.files.saving import parse, write_whole
from whybench.records.settings import Record, Share
from whybench.store.journal import Journal, whole_lines
from whybench.store.rounds import SavedRound

GRADES_FILE = "grades.jsonl"
TrialKey = tuple[int, str, str]


class PersonGrade(Record):
    trials: tuple[TrialKey, ...]  # all that gave one reply
    score: Share
    note: str = ""


def unfinished_file(results: Path, graded: SavedRound) -> Path:
    """Return where a grading waits to be continued. The round itself is never written to."""
    return results / ".grading" / f"{graded.folder.resolve().name}.jsonl"


def read_grades(path: Path) -> list[PersonGrade]:
    return [
        parse(PersonGrade, line, f"{path}, line {number},", "Remove that line.")
        for number, line in whole_lines(path)
    ]


def write_grades(path: Path, grades: Iterable[PersonGrade]) -> None:
    write_whole(path, "".join(grade.model_dump_json() + "\n" for grade in grades))


def append_grade(path: Path, grade: PersonGrade) -> None:
    """Add a grade, which is on the disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(Journal(path)) as journal:
        journal.append(grade.model_dump_json())


def by_trial(grades: Iterable[PersonGrade]) -> dict[TrialKey, PersonGrade]:
    """Return the last grade that each trial was given."""
    return {key: grade for grade in grades for key in grade.trials}
