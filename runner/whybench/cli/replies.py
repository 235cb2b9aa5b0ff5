"""Reading a round's replies, for `show`."""

from pathlib import Path
from typing import Annotated, NoReturn

from typer import Exit

from whybench.cli.options import option, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted
from whybench.units import listed

NamedTests = Annotated[
    list[str] | None, option("--test", "ID", "This test's replies, in full. Repeatable.")
]
OnlyFailed = Annotated[bool, switch("--failed", "The replies that did not get full points.")]


def show_trials(
    reference: str,
    names: list[str] | None,
    failed: bool,
    as_table: bool,
    results: Path | None,
    json: bool,
) -> NoReturn:
    from whybench.workflows import replies

    selection = replies.select(results_folder(results), reference, names or (), failed, terminal)
    saved = selection.saved
    if altered := saved.altered():
        terminal.warn(f"This round's files were changed after it ended: {listed(altered)}.")
    if as_table and json:
        rows = replies.scores_by_test(selection)
        emit({"round": str(saved.folder), "id": saved.record.id, "tests": rows})
    elif as_table:
        emit(replies.tests_text(selection))
    else:
        for text in (
            replies.trials_json(selection) if json else replies.trial_texts(selection, terminal)
        ):
            emit(text)
    raise Exit(Untrusted.exit_code if altered else 0)
