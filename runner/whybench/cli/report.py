"""`whybench report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from whybench.cli import options, round_options
from whybench.cli.options import option, results_folder, switch
from whybench.cli.output import emit
from whybench.cli.progress import terminal

Other = Annotated[
    str | None,
    Argument(
        metavar="[OTHER]",
        help="A second round: the report is then of the change from ROUND to it.",
        show_default=False,
    ),
]


def report_command(
    reference: round_options.RoundArgument = "latest",
    other: Other = None,
    out: Annotated[
        Path | None, option("--out", "PATH", "A file or a folder. Default: the round's folder.")
    ] = None,
    markdown: Annotated[
        bool, switch("--markdown", "Write Markdown for a post, as a PATH ending in .md does.")
    ] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Write a round's report: one page that opens offline, and is fit to publish.

    Example: whybench report monday friday --out post.md
    """
    from whybench.workflows.report import write_report

    folder = results_folder(results)
    references = [reference] if other is None else [reference, other]
    path = write_report(folder, references, out, markdown, terminal)
    emit({"report": str(path)} if json else f"The report is {path}")
