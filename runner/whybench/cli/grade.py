"""`whybench grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit

from whybench import api
from whybench.cli import options
from whybench.cli.options import flags_of, option, passes_on, switch
from whybench.cli.output import emit, terminal
from whybench.cli.rounds import end_with
from whybench.errors import BadInput
from whybench.units import count

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary
    from whybench.plan.options import Options
    from whybench.workflows.replies import Selection


@passes_on(options.NAME, options.NoReport)
def grade_command(
    context: Context,
    reference: options.RoundArgument = "latest",
    test: Annotated[list[str] | None, option("--test", "ID", "Only this test. Repeatable.")] = None,
    failed: Annotated[bool, switch("--failed", "Only replies without full points.")] = False,
    set: Annotated[
        list[str] | None,
        option("--set", "TEST=POINTS", "Give these points without being asked. Repeatable."),
    ] = None,
    note: Annotated[str | None, option("--note", "TEXT", "The reason for --set's points.")] = None,
    to_sheet: Annotated[
        Path | None, option("--to-sheet", "FILE", "Write the replies as CSV, for a spreadsheet.")
    ] = None,
    from_sheet: Annotated[
        Path | None, option("--from-sheet", "FILE", "Take the grades from that sheet.")
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Grade a round's replies yourself, into a new round. ROUND:ARM picks one arm.

    Example: whybench grade latest --test essay
    """
    from whybench.files.saving import check_writable
    from whybench.plan.config import options_of
    from whybench.workflows import grade, replies

    if sum(map(bool, (set, to_sheet, from_sheet))) > 1:
        raise BadInput("--set, --to-sheet and --from-sheet do not go together.", "Give one.")
    if note and not set:
        raise BadInput("--note is the reason for the points of --set.", "Add --set TEST=POINTS.")
    asked = options_of(flags_of(context, "test", "failed", "set", "note", "to_sheet", "from_sheet"))
    selection = replies.select(asked.results, reference, test or (), failed, terminal)
    if to_sheet:
        rows = grade.send_sheet(selection, to_sheet := to_sheet.expanduser(), terminal)
        text = (
            f"Wrote {count(rows, 'reply')} to {to_sheet}. Fill in the column 'points' and save it "
            "as CSV.\nThen run this command with --from-sheet in place of --to-sheet."
        )
        wrote = {"round": str(selection.saved.folder), "files": [str(to_sheet)], "replies": rows}
        emit(wrote if json else text)
        raise Exit
    check_writable(asked.results, "--results")
    if set:
        grades = grade.grades_from_flags(selection, set, note or "", terminal)
    elif from_sheet:
        grades = grade.grades_from_sheet(selection, from_sheet.expanduser(), terminal)
    else:
        end_with(api.RoundResult(_grade_by_asking(selection, asked)), json)
    end_with(api.RoundResult(grade.save_grades(selection.saved, grades, asked, terminal)), json)


def _grade_by_asking(selection: "Selection", asked: "Options") -> "RoundSummary":
    from whybench.cli.asking import GO_ON, ask_for_grades
    from whybench.store.grades import read_grades, unfinished_file
    from whybench.workflows.grade import replies_to_read, save_grades

    unfinished = unfinished_file(asked.results, selection.saved)
    left = ask_for_grades(replies_to_read(selection), unfinished)
    if not (grades := read_grades(unfinished)):
        raise BadInput(
            "No grade was given, so no round was made.",
            "To grade from a script, use --set TEST=POINTS or --from-sheet FILE.",
        )
    summary = save_grades(selection.saved, grades, asked, terminal)
    if left:
        terminal.note(f"You have {count(left, 'reply')} left to grade. {GO_ON}")
    elif selection.is_whole:  # else the other tests' grades may follow, and belong with these
        unfinished.unlink()
    return summary
