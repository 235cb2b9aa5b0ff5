"""`whybench engine`."""

from typing import Annotated

from typer import Context, Typer

from whybench.cli import options
from whybench.cli.options import argument, option, passes_on, request_of
from whybench.cli.output import emit, terminal

app = Typer(help="List, install and upgrade engines.", rich_markup_mode=None)

Named = Annotated[
    str,
    argument(
        "NAME[@BUILD]", "An engine, as after --engine. BUILD is a version, or the path of your own."
    ),
]


@app.command("list")
@passes_on(options.LockOption)
def list_command(
    context: Context, results: options.ResultsOption = None, json: options.Json = False
) -> None:
    """List the engines, their installed builds and their pins.

    Example: whybench engine list --lock ~/lab/whybench.lock
    """
    from whybench.reports.terminal.engines import stock_text
    from whybench.workflows.engines import list_engines

    path = request_of(context).config.options.lock
    stock = list_engines(path)
    emit({"lock": str(path), "engines": stock} if json else stock_text(stock, str(path)))


@app.command("install")
@passes_on(options.LockOption, options.Yes)
def install_command(
    context: Context,
    engine: Named,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Install an engine build, and add it to the lock file. Existing pins do not change.

    Example: whybench engine install llama.cpp@8646
    """
    from whybench.reports.terminal.engines import installed_text
    from whybench.store.running import shown_in_status
    from whybench.workflows.engines import install_engine

    path = request_of(context, "engine").config.options.lock
    with shown_in_status(terminal, "engine install", name=engine) as job:
        build, bare_pin = install_engine(engine, path, job)
    emit(
        {"lock": str(path), "engine": engine, "build": build}
        if json
        else installed_text(engine, build, bare_pin)
    )


@app.command("upgrade")
@passes_on(options.LockOption, options.Yes)
def upgrade_command(
    context: Context,
    engine: Named,
    note: Annotated[
        str, option("--note", "TEXT", "Why you upgrade. It is saved in the log of upgrades.")
    ],
    model: options.ModelArgument = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Compare a build with the one in the lock file, log what changed, and pin the new one.

    If a pinned build's files have changed, this pins the changed files.

    Example: whybench engine upgrade llama.cpp@9222 --note "needed for a new architecture"
    """
    from whybench.reports.terminal.engines import upgrade_text
    from whybench.workflows.upgrade import upgrade_engine

    upgrade = upgrade_engine(engine, note, request_of(context, "engine", "note"), terminal)
    emit(upgrade if json else upgrade_text(upgrade))
