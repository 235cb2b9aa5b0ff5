"""`whybench suite`."""

from typing import Annotated

from typer import Typer

from whybench.cli import options
from whybench.cli.options import argument
from whybench.cli.output import emit, terminal

app = Typer(help="Check, list and freeze suites.", rich_markup_mode=None)

SuiteArgument = Annotated[
    str,
    argument(
        "FILE",
        "A file, a folder, a suite's name, NAME@VERSION, or hf:OWNER/NAME/FILE@REVISION.",
    ),
]


@app.command("check")
def check_command(
    name: SuiteArgument,
    scorer: options.ScorerOption = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Show how whybench reads a suite, and any problems in its tests.

    Example: whybench suite check sums.csv --scorer number
    """
    from whybench.reports.terminal.suites import suite_facts, suite_text
    from whybench.workflows.suites import check_suite

    suite = check_suite(name, scorer, terminal)
    emit(suite_facts(suite) | suite.model_dump(mode="json") if json else suite_text(suite))


@app.command("list")
def list_command(results: options.ResultsOption = None, json: options.Json = False) -> None:
    """List the bundled suites, the frozen ones, and the benchmarks.

    Example: whybench suite list
    """
    from whybench.reports.terminal.suites import suite_facts, suites_text
    from whybench.suites.named import catalogue
    from whybench.workflows.suites import list_suites

    suites = list_suites(terminal)
    rows = [{"suite": name, "kind": kind, **suite_facts(suite)} for name, kind, suite in suites]
    names = list(catalogue())
    emit({"suites": rows, "benchmarks": names} if json else suites_text(suites, names))


@app.command("freeze")
def freeze_command(
    name: SuiteArgument,
    scorer: options.ScorerOption = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Save a fixed copy of a suite as NAME@VERSION, in ./frozen-suites.

    Example: whybench suite freeze ops.yaml
    """
    from whybench.reports.terminal.suites import frozen_facts, frozen_text
    from whybench.workflows.suites import freeze_suite

    suite, path, is_new = freeze_suite(name, scorer, terminal)
    emit(frozen_facts(suite, path, is_new) if json else frozen_text(suite, path, is_new))
