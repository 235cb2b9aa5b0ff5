"""How far a judge, or a scorer, agreed with a person, and whether it judged its own replies."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Literal

from more_itertools import map_reduce

from whybench.analysis.core.factors import UNNAMED
from whybench.analysis.core.models import seem_same_model
from whybench.analysis.core.replies import reply_of
from whybench.records.round import Arm, Round, Trial
from whybench.records.settings import Record

GraderKind = Literal["judge", "scorer"]
SELF_JUDGED = "The model judged its own replies, so its score may be too high."


class TwoGrades(Record):
    """One distinct reply, with both its scores from 0 to 1."""

    test: str
    points: float
    person: float
    automatic: float
    arms: tuple[str, ...]  # that gave it


class Agreement(Record):
    grader: GraderKind
    replies: int  # the distinct ones that both graded
    agreed: int
    mean_distance: float  # out of 100, whichever was higher
    mean_excess: float  # out of 100; above 0 if it was kinder than the person
    disagreements: tuple[TwoGrades, ...]  # the widest first


def agreement_with_person(record: Round, trials: Sequence[Trial]) -> tuple[Agreement, ...]:
    if not record.graded_by_person:
        return ()
    tests = record.tests_by_key()
    alike = map_reduce(
        (trial for trial in trials if trial.scorer_grade),
        lambda t: (t.test_key, reply_of(t), t.score, t.by_scorer.score),
    )
    by_grader: dict[GraderKind, list[TwoGrades]] = {"judge": [], "scorer": []}
    for (key, _, person, automatic), own in alike.items():
        if person is not None and automatic is not None:
            # A reply that is empty or cut off gets its 0 without reaching the judge.
            judged = "judge" in tests[key].scorers and own[0].by_scorer.outcome == "scored"
            by_grader["judge" if judged else "scorer"].append(
                TwoGrades(
                    test=record.test_name(key),
                    points=tests[key].points,
                    person=person,
                    automatic=automatic,
                    arms=tuple(dict.fromkeys(trial.arm for trial in own)),
                )
            )
    return tuple(_agreement(grader, pairs) for grader, pairs in by_grader.items() if pairs)


def _agreement(grader: GraderKind, pairs: Sequence[TwoGrades]) -> Agreement:
    apart = [pair for pair in pairs if not math.isclose(pair.person, pair.automatic)]
    gaps = [100 * (pair.automatic - pair.person) for pair in pairs]
    return Agreement(
        grader=grader,
        replies=len(pairs),
        agreed=len(pairs) - len(apart),
        mean_distance=fmean(map(abs, gaps)),
        mean_excess=fmean(gaps),
        disagreements=sorted(apart, key=lambda pair: -abs(pair.person - pair.automatic)),
    )


def judged_itself(record: Round, arm: Arm, trials: Sequence[Trial]) -> bool:
    """Say whether the arm's own model, at any quant, gave a grade that no person has replaced."""
    if not (judge := record.judge) or not seem_same_model(arm, judge):
        return False
    served = [(each.requested.url, each.requested.launch) for each in (arm, judge)]
    if arm.model in UNNAMED and served[0] != served[1]:
        return False
    judged = {key for key, test in record.tests_by_key().items() if "judge" in test.scorers}
    return any(
        t.test_key in judged and t.outcome == "scored" and not t.scorer_grade for t in trials
    )
