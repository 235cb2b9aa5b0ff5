"""The entry point, where every failure becomes a message and an exit code."""

import atexit
import gc
import os
import signal
import sys
import traceback
import warnings
from typing import Annotated, Any, NoReturn

import typer

from whybench.cli import engines, fleet, housekeeping, suites
from whybench.cli.bisect import bisect_command
from whybench.cli.checks import doctor_command, verify_command
from whybench.cli.exchange import archive_command, export_command, import_command
from whybench.cli.explain import explain_command, gate_command
from whybench.cli.grade import grade_command
from whybench.cli.output import emit, hanging, say, terminal
from whybench.cli.publish import leaderboard_command, report_command
from whybench.cli.rounds import (
    list_command,
    rescore_command,
    resume_command,
    round_command,
    show_command,
)
from whybench.errors import BadInput, Interrupted, WhybenchError, WhybenchWarning
from whybench.version import __version__

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command("round")(round_command)
app.command("resume")(resume_command)
app.command("rescore")(rescore_command)
app.command("grade")(grade_command)
app.command("show")(show_command)
app.command("list")(list_command)
app.command("status")(housekeeping.status_command)
app.command("explain")(explain_command)
app.command("gate")(gate_command)
app.command("bisect")(bisect_command)
app.command("report")(report_command)
app.command("leaderboard")(leaderboard_command)
app.command("import")(import_command)
app.command("export")(export_command)
app.command("archive")(archive_command)
app.command("verify")(verify_command)
app.command("doctor")(doctor_command)
app.add_typer(suites.app, name="suite")
app.add_typer(engines.app, name="engine")
app.add_typer(housekeeping.cache, name="cache")
app.add_typer(fleet.app, name="fleet")


@app.callback(invoke_without_command=True)
def whybench(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Benchmark local language models, and learn why the number moved."""
    if version or context.invoked_subcommand is None:
        say(f"whybench {__version__}" if version else context.get_help())
        raise typer.Exit


def main() -> NoReturn:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _stand_in_for_closed_streams()
    _outlive_the_terminal()
    _tune_gc()
    _show_our_warnings()
    try:
        sys.exit(_run(sys.argv[1:]))
    except (Exception, KeyboardInterrupt) as cause:
        if os.environ.get("WHYBENCH_DEBUG"):
            traceback.print_exc()
        error = _as_our_error(cause)
    say(f"Error: {hanging(error.cause)}\n{error.remedy}", sys.stderr)
    if "--json" in sys.argv:
        emit({"error": str(error), "exit_code": error.exit_code})
    sys.exit(error.exit_code)


def _tune_gc() -> None:
    gc.set_threshold(20_000, 1000)  # imports and records make many lasting objects, and few cycles
    atexit.register(gc.freeze)  # nor are they worth a last collection
    # httpx loads its own command line, with Rich, Click and Pygments, unless it finds that missing.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


def _show_our_warnings() -> None:
    show_others = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if isinstance(message, WhybenchWarning):
            return terminal.warn(str(message))
        return show_others(message, *where, **more)

    warnings.showwarning = show
    warnings.simplefilter("always", WhybenchWarning)


def _stand_in_for_closed_streams() -> None:
    """Open them on nothing, or else a round's files would get their descriptors."""
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)  # the lowest that is free
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, "r" if name == "stdin" else "w"))


def _outlive_the_terminal() -> None:
    on_terminal = [descriptor for descriptor in (0, 1, 2) if os.isatty(descriptor)]

    def hang_up(*_: object) -> None:
        for descriptor in on_terminal:
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    signal.signal(signal.SIGHUP, hang_up)


def _run(arguments: list[str]) -> int:
    command = typer.main.get_command(app)
    try:
        with command.make_context("whybench", arguments) as context:
            command.invoke(context)
    except typer.Exit as done:
        return done.exit_code
    return 0


def _as_our_error(cause: BaseException) -> WhybenchError:
    match cause:
        case WhybenchError():
            return cause
        case KeyboardInterrupt():
            return Interrupted("Interrupted.", "Nothing is left running.")
        case typer.TyperException():
            return BadInput(cause.format_message(), "--help lists what a command takes.")
        case OSError():
            return WhybenchError.of(cause)
    return WhybenchError(
        f"whybench itself failed: {type(cause).__name__}: {cause}",
        "Please report it, with the traceback that WHYBENCH_DEBUG=1 prints.",
    )
