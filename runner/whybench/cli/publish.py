"""The commands that write pages: `report` and `leaderboard`."""

from pathlib import Path
from typing import Annotated

from whybench.cli import options
from whybench.cli.options import argument, option, results_folder, switch
from whybench.cli.output import emit, terminal

Other = Annotated[
    str | None,
    argument("OTHER", "A second round: the report is then of the change from ROUND to it."),
]


def report_command(
    reference: options.RoundArgument = "latest",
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


def leaderboard_command(
    out: Annotated[
        Path | None,
        option(
            "--out",
            "PATH",
            "A folder for the site, or a .md file. Default: leaderboard, in the folder of results.",
        ),
    ] = None,
    weight: Annotated[
        list[str] | None,
        option(
            "--weight",
            "DIMENSION=W",
            "A dimension's weight in the score. Others get 1. Repeatable.",
        ),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Rank all saved rounds, as a static site with their answers, or as Markdown.

    Example: whybench leaderboard --weight code=2 --out site
    """
    from whybench.reports.leaderboard.site import rankings_json
    from whybench.units import count
    from whybench.workflows.leaderboard import write_leaderboard

    site = write_leaderboard(results_folder(results), out, weight or (), terminal)
    content = {
        "leaderboard": str(site.index),
        "pages": list(map(str, site.pages)),
        "rankings": rankings_json(site.boards),
        "damaged": [each.folder for each in site.damaged],
    }
    pages = f" ({count(len(site.pages), 'page')})" if site.pages[1:] else ""
    emit(content if json else f"The leaderboard is {site.index}{pages}.")
