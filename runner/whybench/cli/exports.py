"""`whybench export`."""

from typing import Annotated

from whybench.cli import options, round_options
from whybench.cli.options import option, results_folder
from whybench.cli.output import emit
from whybench.cli.progress import terminal


def export_command(
    reference: round_options.RoundArgument = "latest",
    format: Annotated[
        str | None,
        option("--format", "NAME", "csv, parquet, junit or eee. Default: by --out, else csv."),
    ] = None,
    out: Annotated[
        str | None, option("--out", "PATH", "A file or a folder. Default: the round's id.")
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Write a round's trials for other tools, without names, paths, keys or private tests.

    Example: whybench export latest --out trials.parquet
    """
    from whybench.workflows.exports import export_round

    folder = results_folder(results)
    exported = export_round(folder, reference, format, out, terminal)
    emit(exported if json else "\n".join(f"Wrote {file}" for file in exported.files))
