"""`whybench leaderboard`."""

from pathlib import Path
from typing import Annotated

from whybench.cli import options
from whybench.cli.options import option, results_folder
from whybench.cli.output import emit
from whybench.cli.progress import terminal


def leaderboard_command(
    out: Annotated[
        Path | None, option("--out", "DIR", "Default: leaderboard, in the folder of results.")
    ] = None,
    weight: Annotated[
        list[str] | None,
        option("--weight", "DIMENSION=W", "Its weight in the score; others get 1. Repeatable."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Write a static site that ranks all saved rounds, like with like.

    Example: whybench leaderboard --weight code=2 --out site
    """
    from whybench.reports.html.board.site import rankings_json
    from whybench.units import count
    from whybench.workflows.leaderboard import write_leaderboard

    folder = results_folder(results)
    site = write_leaderboard(folder, out, weight or (), terminal)
    content = {
        "leaderboard": str(site.index),
        "pages": list(map(str, site.pages)),
        "rankings": rankings_json(site.boards),
        "damaged": [each.folder for each in site.damaged],
    }
    text = f"The leaderboard is {site.index} ({count(len(site.pages), 'page')})."
    emit(content if json else text)
