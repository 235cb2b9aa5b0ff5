"""`whybench archive`."""

from typing import Annotated

from typer import Argument, Exit

from whybench.cli import options
from whybench.cli.options import results_folder, switch
from whybench.cli.output import emit
from whybench.cli.progress import terminal
from whybench.errors import Untrusted


def archive_command(
    reference: Annotated[
        str, Argument(metavar="ROUND", help="A name, an id or its start, latest, or all.")
    ],
    url: Annotated[
        str, Argument(metavar="URL", help="A folder, s3://BUCKET/PATH, or any other fsspec URL.")
    ],
    restore: Annotated[bool, switch("--restore", "Fetch from the archive instead.")] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Copy sealed rounds to a store and check their hashes, or restore them.

    Example: whybench archive all s3://lab/rounds
    """
    from whybench.workflows.archive import archive_rounds, restore_rounds

    folder = results_folder(results)
    done = (restore_rounds if restore else archive_rounds)(folder, reference, url, terminal)
    lines = (f"{r.outcome:<8}  {r.id}  {r.why or ''}".rstrip() for r in done.rounds)
    emit(done if json else "\n".join(lines))
    raise Exit(Untrusted.exit_code if any(r.outcome == "refused" for r in done.rounds) else 0)
