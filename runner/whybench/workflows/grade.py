"""`whybench grade`: takes a person's grades, and makes a new round of them."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from more_itertools import map_reduce

from whybench.analysis.core.replies import reply_of
from whybench.analysis.summary import RoundSummary
from whybench.chat.prompts import as_shown
from whybench.errors import BadInput
from whybench.exchange.grade_sheet import read_sheet, write_sheet
from whybench.execute.graders import Graders
from whybench.files.saving import check_writable
from whybench.plan.options import Options
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Trial
from whybench.scoring.person import DistinctReply, read_points
from whybench.store.grades import GRADES_FILE, PersonGrade, by_trial, write_grades
from whybench.store.rounds import SavedRound, is_running, round_id
from whybench.store.writing import create_round
from whybench.units import count, whole_characters
from whybench.workflows.replies import Selection, find_test, warn_if_private
from whybench.workflows.rescore import grade_into
from whybench.workflows.round import conclude


def distinct_replies(selection: Selection) -> list[DistinctReply]:
    """Return the selected replies, each once, in a shuffled order that is the same every time.

    The replies to one test stay together, so that they are held to one standard.
    """
    record = selection.saved.record
    if is_running(selection.saved.folder):
        raise BadInput(f"{record.id} is still running.", "Grade it when it has ended.")
    tests = record.tests_by_key()
    protocols = {arm.name: arm.requested.protocol for arm in record.arms}

    def id_of(trial: Trial) -> str:
        # The same letter is another answer when an arm shuffles the options.
        test = as_shown(tests[trial.test_key], protocols[trial.arm])
        said = reply_of(trial), trial.stop_reason in ("stop", None)
        return "r" + digest([trial.test_key, test.input, test.choices, said])[:12]

    gradable = (t for t in selection.trials() if t.has_reply and not tests[t.test_key].measure)
    replies = [
        DistinctReply(
            id,
            record.test_name(own[0].test_key),
            as_shown(tests[own[0].test_key], protocols[own[0].arm]),
            own,
        )
        for id, own in map_reduce(gradable, id_of).items()
    ]
    return sorted(replies, key=lambda r: (digest([record.id, r.name]), digest([record.id, r.id])))


def replies_to_read(selection: Selection) -> list[DistinctReply]:
    """Return the replies that have something to read, and no person's grade yet."""
    saved = selection.saved
    replies = [
        reply
        for reply in distinct_replies(selection)
        if not reply.trials[0].logprobs
        if reply.trials[0].reply or not saved.record.is_imported  # some tools keep scores alone
    ]
    if not replies:
        raise BadInput(
            "There is no reply to read: these trials failed, or were scored without any text.",
            f"To see them: whybench show {saved.quoted_folder} --tests",
        )
    if not (left := [r for r in replies if not all(trial.scorer_grade for trial in r.trials)]):
        raise BadInput(
            "A person has already graded all of these replies.",
            f"Change a grade with --set TEST=POINTS, or grade {saved.record.parents[0]} again.",
        )
    return left


def grade_of(reply: DistinctReply, score: float, note: str) -> PersonGrade:
    trials = tuple(trial.key for trial in reply.trials)
    return PersonGrade(trials=trials, score=score, note=whole_characters(note.strip()))


def grades_from_flags(
    selection: Selection, settings: Sequence[str], note: str, progress: Progress
) -> list[PersonGrade]:
    """Read each `TEST=POINTS` as a grade for all the selected replies to that test."""
    by_test = map_reduce(distinct_replies(selection), lambda reply: reply.trials[0].test_key)
    grades = []
    for setting in settings:
        name, _, points = (part.strip() for part in setting.rpartition("="))
        if not name:
            raise BadInput(f"--set {setting} names no test.", "Write it as --set TEST=POINTS.")
        if not (replies := by_test.get(find_test(selection.saved, name))):
            raise BadInput(
                f"Test {name} has no reply to grade: its trials failed, were not run, are only "
                "measured, or are left out by --test or --failed.",
                "`whybench show ROUND --tests` says how each test ended.",
            )
        try:
            score = read_points(points, replies[0].test.points)
        except BadInput as error:
            raise BadInput(f"Test {name}: {error.cause}", error.remedy) from None
        if replies[1:]:
            progress.warn(
                f"Test {name} has {len(replies)} different replies, and all get these points. "
                "To grade one arm's, name it as ROUND:ARM. To grade each, leave out --set."
            )
        grades += [grade_of(reply, score, note) for reply in replies]
    return grades


def send_sheet(selection: Selection, path: Path, progress: Progress) -> int:
    """Write a sheet to be graded, and return its number of replies."""
    if path.exists():
        raise BadInput(f"{path} already exists, and may hold grades.", "Choose another name.")
    if path.suffix.lower() != ".csv":
        raise BadInput(f"A sheet is written as CSV, and {path} is not named so.", "End it in .csv.")
    check_writable(path.parent, "--to-sheet")
    replies = replies_to_read(selection)
    warn_if_private(selection, {reply.trials[0].test_key for reply in replies}, progress)
    write_sheet(replies, path)
    return len(replies)


def grades_from_sheet(selection: Selection, path: Path, progress: Progress) -> list[PersonGrade]:
    replies = {reply.id: reply for reply in distinct_replies(selection)}
    if not (grades := [grade_of(*row) for row in read_sheet(path, replies)]):
        raise BadInput(f"No row of {path} has points.", "Fill in the column 'points', and save it.")
    progress.note(f"Read {count(len(grades), 'grade')} from {path}.")
    return grades


def save_grades(
    old: SavedRound, grades: Sequence[PersonGrade], options: Options, progress: Progress
) -> RoundSummary:
    """Make a round that is the old one with these grades. No other trial is scored again."""
    given, created = by_trial(grades), datetime.now().astimezone()
    trials = old.stream_trials()
    record = old.record.but(
        id=round_id(created, options.name or f"{old.record.name or ''} graded"),
        name=options.name,
        kind="rescored",
        parents=(old.record.id,),
        created=created,
        graded_by_person=sum(trial.key in given or bool(trial.scorer_grade) for trial in trials),
    )
    saved = create_round(options.results, record)
    write_grades(saved.folder / GRADES_FILE, grades)
    grade_into(saved, old, Graders(), progress)
    return conclude(saved, options, progress)
