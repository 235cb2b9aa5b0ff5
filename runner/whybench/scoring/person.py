"""A person's grades: the replies to put before them, and the points that they give."""

import re
from dataclasses import dataclass

from whybench.errors import BadInput
from whybench.records.round import Trial
from whybench.records.suite import Test
from whybench.scoring.scorer import quote

_NUMBER = r"(\d{1,9}(?:[.,]\d*)?|[.,]\d+)"
_POINTS = re.compile(rf"\+?{_NUMBER}\s*(?:(%)|/\s*{_NUMBER})?")


@dataclass(frozen=True)
class DistinctReply:
    """One reply to a test, with every trial that gave it."""

    id: str  # the same in each round that has this reply, and no clue to its arm
    name: str  # of the test
    test: Test  # as the model saw it
    trials: list[Trial]


def read_points(text: str, out_of: float) -> float:
    """Return the score, from 0 to 1, of points written like 15, 7.5, 3/4 or 75%."""
    if written := _POINTS.fullmatch(text.strip()):
        given, most = (
            float(part.replace(",", ".")) if part else None for part in written.group(1, 3)
        )
        most = 100 if written[2] else out_of if most is None else most
        if given is not None and most and given <= most:
            return given / most
    raise BadInput(
        f"{quote(text)} is not a number of points from 0 to {out_of:g}.",
        f"Write it like {out_of:g} or {out_of / 2:g}, or as a share, like 15/20 or 75%.",
    )


def points_text(score: float, out_of: float) -> str:
    return f"{round(score * out_of, 2):g} of {out_of:g}"


def with_persons_grade(trial: Trial, test: Test, score: float, note: str) -> Trial:
    """Give a trial a person's grade, and keep its scorer's beside it."""
    before = trial.scorer_grade or trial.grade
    stays_unanswered = before.outcome in ("stalled", "unparsed") and not score
    return trial.but(
        outcome=before.outcome if stays_unanswered else "scored",
        score=score,
        why=f"a person gave {points_text(score, test.points)}" + f": {note}" * bool(note),
        checks=(),
        scorer_grade=before,
    )
