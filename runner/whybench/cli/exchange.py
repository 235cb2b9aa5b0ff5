"""The commands that move rounds in and out: `import`, `export` and `archive`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Exit

from whybench.cli import options
from whybench.cli import options as round_options
from whybench.cli.options import flags_of, option, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted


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
