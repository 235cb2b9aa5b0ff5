"""The commands that compare two rounds."""

from typing import Annotated

from typer import Argument, Context, Exit

from whybench import api
from whybench.cli import options
from whybench.cli.options import flag, flags_of, option, passes_on, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted

Before = Annotated[str, Argument(metavar="A", help="The earlier ROUND or ROUND:ARM.")]
After = Annotated[str, Argument(metavar="B", help="The later one.")]
FOLLOW_UP_FLAGS = options.Until, options.NoSandbox, *options.INSTALL_FLAGS
ALERT = flag(
    "--notify",
    "URL",
    "Send a message to this Apprise URL if the gate does not pass. Repeatable.",
    list[str],
)


@passes_on(*FOLLOW_UP_FLAGS, options.ResultsOption)
def explain_command(
    context: Context,
    a: Before = "latest~1",
    b: After = "latest",
    run: Annotated[
        bool,
        switch("--run", "Run more trials to find the cause, and whether it changes the score."),
    ] = False,
    json: options.Json = False,
) -> None:
    """Say what differs between two rounds or arms, and why the numbers moved.

    Example: whybench explain monday friday --run
    """
    result = api.explain_with(a, b, flags_of(context, "a", "b", "run"), terminal, run=run)
    shown = result.to_dict()
    emit(shown if json else str(result))
    raise Exit(Untrusted.exit_code if shown["a"]["altered"] or shown["b"]["altered"] else 0)


@passes_on(ALERT, *FOLLOW_UP_FLAGS)
def gate_command(
    context: Context,
    a: Before = "latest~1",
    b: After = "latest",
    threshold: Annotated[
        float,
        option(
            "--threshold",
            "POINTS",
            "Fail if the score falls by more than this many points. Default: 2.0.",
        ),
    ] = 2.0,
    exact: Annotated[
        bool,
        switch(
            "--exact",
            "Fail on a repeatable fall beyond --threshold, even if the model is no worse overall.",
        ),
    ] = False,
    run: Annotated[
        bool, switch("--run", "Run more trials until the gate can pass or fail.")
    ] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """For CI: exit 0 if B behaves no worse than A, 4 if it does, 5 if undecided, 3 if untrusted.

    Example: whybench gate baseline latest --threshold 5
    """
    from whybench.analysis.explain.results import GateRule
    from whybench.records.finding import Command
    from whybench.reports.terminal.explain import gate_text
    from whybench.workflows.explain import gate_rounds

    flags = flags_of(context, "a", "b", "threshold", "exact", "run")
    folder = results_folder(results)
    explanation = gate_rounds(a, b, GateRule(threshold, strict=exact), flags, terminal, run=run)
    explanation = explanation.with_each(Command, lambda command: command.in_folder(folder))
    emit(explanation if json else gate_text(explanation))
    assert explanation.gate
    raise Exit(explanation.gate.exit_code)
