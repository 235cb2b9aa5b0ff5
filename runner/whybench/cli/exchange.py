"""The commands that move rounds in and out: `import`, `export` and `archive`."""

from pathlib import Path
from typing import Annotated

from typer import Context, Exit

from whybench.cli import options
from whybench.cli.options import argument, flags_of, option, passes_on, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted


@passes_on(options.NAME, options.NoReport)
def import_command(
    context: Context,
    files: Annotated[list[Path], argument("FILE...", "Files, or folders of them.")],
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Import other tools' results as rounds.

    Reads lm-eval, Inspect, llama-bench, Every Eval Ever, and tables of replies or scores.

    Example: whybench import lm-eval-out/ --name monday
    """
    from whybench.plan.config import options_of
    from whybench.workflows.imports import import_files

    imported = import_files(files, options_of(flags_of(context, "files")), terminal)
    emit(imported.as_json() if json else imported.as_text())


def export_command(
    reference: options.RoundArgument = "latest",
    format: Annotated[
        str | None,
        option(
            "--format",
            "NAME",
            "csv, parquet, junit, or eee (Every Eval Ever). Default: from --out's ending, or csv.",
        ),
    ] = None,
    out: Annotated[
        str | None, option("--out", "PATH", "A file or a folder. Default: the round's id.")
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Write a round's trials for other tools, without names, paths, keys or private tests.

    ROUND may be `all`: a file for each round, or one table if --out names a file.

    Example: whybench export latest --out trials.parquet
    """
    from whybench.workflows.exports import export_round

    folder = results_folder(results)
    exported = export_round(folder, reference, format, out, terminal)
    emit(exported if json else "\n".join(f"Wrote {file}" for file in exported.files))


def archive_command(
    reference: Annotated[str, argument("ROUND", "A name, an id or its start, latest, or all.")],
    url: Annotated[str, argument("URL", "A folder, s3://BUCKET/PATH, or any other fsspec URL.")],
    restore: Annotated[bool, switch("--restore", "Fetch from the archive instead.")] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Copy finished rounds to a folder or a bucket and check the copies, or restore them.

    Example: whybench archive all s3://lab/rounds
    """
    from whybench.workflows.archive import archive_rounds, restore_rounds

    folder = results_folder(results)
    done = (restore_rounds if restore else archive_rounds)(folder, reference, url, terminal)
    lines = (f"{r.outcome:<8}  {r.id}  {r.why or ''}".rstrip() for r in done.rounds)
    emit(done if json else "\n".join(lines))
    raise Exit(Untrusted.exit_code if any(r.outcome == "refused" for r in done.rounds) else 0)
