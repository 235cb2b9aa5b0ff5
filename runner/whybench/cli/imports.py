"""`whybench import`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from whybench.cli import options, round_options
from whybench.cli.options import flags_of
from whybench.cli.output import emit
from whybench.cli.progress import terminal


def import_command(
    context: Context,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Files, or folders of them.", show_default=False),
    ],
    name: round_options.NameOption = None,
    no_report: round_options.NoReport = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Make rounds of other tools' results.

    Reads lm-eval, Inspect, llama-bench, Every Eval Ever, and tables of replies or scores.

    Example: whybench import lm-eval-out/ --name monday
    """
    from whybench.plan.config import options_of
    from whybench.workflows.imports import import_files

    imported = import_files(files, options_of(flags_of(context, "files")), terminal)
    emit(imported.as_json() if json else imported.as_text())
