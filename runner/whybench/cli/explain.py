"""The commands that compare two rounds."""

from typing import Annotated

from typer import Argument, Context, Exit

from whybench import api
from whybench.cli import options
from whybench.cli import options as round_options
from whybench.cli.options import flags_of, option, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted

Before = Annotated[str, Argument(metavar="[A]", help="The earlier ROUND or ROUND:ARM.")]
After = Annotated[str, Argument(metavar="[B]", help="The later one.")]


def explain_command(
    context: Context,
    a: Before = "latest~1",
    b: After = "latest",
    run: Annotated[
        bool, switch("--run", "Run the follow-up round that separates the candidate causes.")
    ] = False,
    no_sandbox: round_options.NoSandbox = False,
    lock: options.LockOption = None,
    yes: options.Yes = False,
    requantize: options.Requantize = False,
    trust_remote_code: options.TrustRemoteCode = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Say what differs between two rounds or arms, and why the numbers moved.

    Example: whybench explain monday friday --run
    """
    result = api.explain_with(a, b, flags_of(context, "a", "b", "run"), terminal, run=run)
    shown = result.to_dict()
    emit(shown if json else str(result))
    raise Exit(Untrusted.exit_code if shown["a"]["altered"] or shown["b"]["altered"] else 0)


def gate_command(
    a: Before = "latest~1",
    b: After = "latest",
    threshold: Annotated[
        float, option("--threshold", "POINTS", "The fall that is a regression. Default: 2.0.")
    ] = 2.0,
    notify: Annotated[
        list[str] | None,
        option("--notify", "URL", "An Apprise URL to tell unless the gate passes. Repeatable."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """For CI: exit 0 if B behaves no worse than A, 4 if it does, 5 if undecided, 3 if untrusted.

    Example: whybench gate baseline latest --threshold 5
    """
    from whybench.records.finding import Command
    from whybench.reports.sections.explain import gate_text
    from whybench.workflows.compare import gate_rounds

    folder = results_folder(results)
    explanation = gate_rounds(a, b, folder, threshold, notify or (), terminal)
    explanation = explanation.with_each(Command, lambda command: command.in_folder(folder))
    emit(explanation if json else gate_text(explanation))
    assert explanation.gate
    raise Exit(explanation.gate.exit_code)
