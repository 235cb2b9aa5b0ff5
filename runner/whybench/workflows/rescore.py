"""`whybench rescore`."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

from whybench.errors import BadInput
from whybench.execute.approval import approve_inherited, remember
from whybench.execute.graders import Graders, GraderSetup, grade_what_is_left
from whybench.files.saving import check_writable, replacing
from whybench.host import describe_host
from whybench.plan.config import Request
from whybench.plan.options import from_flags
from whybench.plan.rescoring import in_one_arm, is_foreign, under_our_scorers, under_suites
from whybench.progress import Progress
from whybench.records.round import Round, Trial
from whybench.scoring.grader import Grader, needs_judge
from whybench.scoring.person import with_persons_grade
from whybench.scoring.rules import rules_sha256
from whybench.store.catalog import listed_rounds
from whybench.store.grades import GRADES_FILE, by_trial, read_grades
from whybench.store.rounds import TELEMETRY_FILE, SavedRound, round_id
from whybench.store.writing import create_round
from whybench.units import count
from whybench.version import __version__
from whybench.workflows.request import read_suites, request_on
from whybench.workflows.round import conclude, resumable

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary

EXTRACTION = "protocol.extraction"


def rescore_round(reference: str, flags: Mapping[str, Any], progress: Progress) -> "RoundSummary":
    old, request = request_on(reference, flags, progress)
    options = request.config.options
    check_writable(options.results, "--results")
    record = _with_extraction(old.record, flags)
    if record.is_imported:
        suites = read_suites(request, progress) if options.suite else []
        record = under_our_scorers(record, old.trials(), suites, options.scorer, progress)
    elif options.suite:
        record = under_suites(record, read_suites(request, progress), progress)
    graders = _graders(request, record, progress)
    created = datetime.now().astimezone()
    record = record.but(
        id=round_id(created, options.name or "rescored"),
        name=options.name,
        kind="rescored",
        parents=(old.record.id,),
        created=created,
        whybench=__version__,
        rules_sha256=rules_sha256(),
        judge=graders.judge and graders.judge.arm,
    )
    if record.graded_by_person:
        record = _with_persons_grades(record, old, progress)
    saved = create_round(options.results, record)
    grade_into(saved, old, graders, progress)
    return conclude(saved, options, progress)


def finish_rescoring(saved: SavedRound, request: Request, progress: Progress) -> None:
    """Go on with a rescoring that was interrupted, from the replies of the round that it reads."""
    old, record = _source_of(saved), saved.record
    if (saved.folder / GRADES_FILE).exists():
        return grade_into(saved, old, Graders(), progress)
    approve_inherited(request := request.only(()), progress)
    tests = [test for _, test in record.tests()]
    graders = GraderSetup(request, tests, describe_host(), progress).as_recorded(record.judge)
    return grade_into(saved, old, graders, progress)


def _with_persons_grades(record: Round, old: SavedRound, progress: Progress) -> Round:
    """Count the grades by a person that a rescoring keeps, and tell of any that it cannot."""
    tests = record.tests_by_key()
    kept = sum(bool(t.scorer_grade) and t.test_key in tests for t in _trials(old, record))
    if kept:
        progress.note(
            f"A person graded {count(kept, 'trial')}, and those grades stay. To score without "
            "them, rescore the round that they were given on."
        )
    if lost := old.record.graded_by_person - kept:
        progress.warn(
            f"A person's grades for {count(lost, 'trial')} are not carried over, as the new round "
            f"does not have those trials. They are still in {old.record.id}."
        )
    return record.but(graded_by_person=kept)


def _source_of(saved: SavedRound) -> SavedRound:
    (parent,), results = saved.record.parents, saved.folder.resolve().parent
    for folder in (event["source"] for event in saved.events() if "source" in event):
        with suppress(BadInput):
            if (old := SavedRound.open(results / folder)).record.id == parent:
                return old
    for listed in listed_rounds(results, Progress()):
        if listed.outline.id == parent:
            return SavedRound.open(listed.folder)
    raise BadInput(
        f"{saved.record.id} grades the replies of {parent}, which cannot be opened in {results}.",
        "Put that round there, or run `whybench rescore` on it again.",
    )


def _with_extraction(record: Round, flags: Mapping[str, Any]) -> Round:
    asked = from_flags(flags).common
    if others := [key for key in asked if key != EXTRACTION]:
        raise BadInput(
            f"{others[0]} would change the replies, and rescoring only reads stored ones.",
            f"Run them again: whybench round --from {record.id} --set {others[0]}=…",
        )
    if not asked.get(EXTRACTION):
        return record
    arms = []
    for arm in record.arms:
        protocol = arm.requested.protocol.but(extraction=asked[EXTRACTION])
        arms.append(arm.but(requested=arm.requested.but(protocol=protocol)))
    return record.but(arms=tuple(arms))


def _graders(request: Request, record: Round, progress: Progress) -> Graders:
    tests = [test for _, test in record.tests()]
    if any(map(needs_judge, tests)):
        if not request.config.judge:
            raise BadInput("Some of the tests need a judge.", "Name one with --judge MODEL|URL.")
        approve_inherited(request.only(()), progress)
    graders = GraderSetup(request, tests, describe_host(), progress).prepare(record.arms)
    remember(record.but(arms=(), judge=graders.judge and graders.judge.arm))
    return graders


def grade_into(saved: SavedRound, old: SavedRound, graders: Graders, progress: Progress) -> None:
    """Fill a new round with an old one's trials: scored again, or with a person's grades."""
    tests, given = saved.record.tests_by_key(), by_trial(read_grades(saved.folder / GRADES_FILE))
    markers = {arm.name: Grader(arm.sent, arm.requested.protocol) for arm in saved.record.arms}
    with resumable(saved) as writer:
        source = os.path.relpath(old.folder.resolve(), saved.folder.resolve().parent)
        writer.event("round-resumed" if saved.events() else "round-started", source=source)
        if (old.folder / TELEMETRY_FILE).exists():
            with replacing(saved.folder / TELEMETRY_FILE) as draft:
                shutil.copyfile(old.folder / TELEMETRY_FILE, draft)
        done = {trial.key for trial in saved.trial_lines()}
        if altered := old.altered():
            writer.event("seal-broken", altered=[f"{old.record.id}/{name}" for name in altered])
        for trial in _trials(old, saved.record):
            if trial.key not in done and (test := tests.get(trial.test_key)):
                if grade := given.get(trial.key):
                    writer.trial(with_persons_grade(trial, test, grade.score, grade.note))
                elif given or (trial.order == "unknown" and is_foreign(test)):
                    writer.trial(trial)
                else:
                    writer.trial(markers[trial.arm].mark_again(test, trial))
        if not given:
            grade_what_is_left(saved, graders, writer, progress)
        writer.event("round-stopped" if old.was_stopped() else "round-ended")


def _trials(old: SavedRound, record: Round) -> list[Trial]:
    merged = [arm.name for arm in record.arms] != [arm.name for arm in old.record.arms]
    return in_one_arm(old.trials()) if merged else old.trials()
