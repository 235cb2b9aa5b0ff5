"""The commands that check a setup without running a round: `verify` and `doctor`."""

import sys
from functools import partial
from typing import Annotated

from typer import Context, Exit

from whybench.cli import options
from whybench.cli.options import argument, option, passes_on, request_of, results_folder, switch
from whybench.cli.output import emit, say, terminal
from whybench.errors import BadInput, Untrusted


@passes_on(options.CONFIG, *options.ARM_FLAGS, *options.INSTALL_FLAGS)
def verify_command(
    context: Context,
    model: options.ModelArgument = None,
    knob: Annotated[
        list[str] | None,
        option("--knob", "NAME=A,B", "A setting to check, with one or more values. Repeatable."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Check that the engine really applies each setting. Exits with 3 if one is ignored.

    Example: whybench verify ~/models/model.gguf --knob reasoning_effort=low,high
    """
    from whybench.reports.terminal.checks import KnobPrinter
    from whybench.workflows.verify import verify

    printer = KnobPrinter(partial(say, stream=sys.stderr if json else sys.stdout))
    arms = verify(request_of(context, "knob"), knob or (), terminal, printer)
    printer.finish(arms)
    knobs = [finding for arm in arms for finding in arm.knobs]
    groups = {
        "findings": [f for f in knobs if not f.is_of_a_default or f.verdict == "ignored"],
        "defaults": [f for f in knobs if f.is_of_a_default],
    }
    if json:
        emit(groups)
    raise Exit(Untrusted.exit_code if any(arm.ignored for arm in arms) else 0)


def doctor_command(
    model: Annotated[
        str | None,
        argument(
            "MODEL", "Also check that this model fits in memory. Its weights are not downloaded."
        ),
    ] = None,
    capture: Annotated[
        bool, switch("--capture", "Save the probes' raw output, without personal details.")
    ] = False,
    self_test: Annotated[
        bool,
        switch(
            "--self-test",
            "Also try the engines, the sandbox and the sensors for real, and save a capture. "
            "Takes a few minutes, and exits with 1 if a check fails.",
        ),
    ] = False,
    engine: Annotated[
        list[str] | None,
        option("--engine", "NAME[@BUILD]", "Self-test this engine, and no other. Repeatable."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Say what this host can measure, and what would spoil a round.

    Example: whybench doctor ~/models/model.gguf
    """
    from whybench.reports.terminal.checks import checkup_text
    from whybench.workflows.doctor import examine

    if engine and not self_test:
        raise BadInput("--engine chooses what the self-test tries.", "Add --self-test.")
    test = None
    if self_test:
        from whybench.workflows.self_test import plan_self_test

        test = plan_self_test(engine or (), terminal)
    checkup = examine(model, results_folder(results), capture=capture, test=test)
    emit(checkup if json else checkup_text(checkup))
    raise Exit(1 if checkup.failed else 0)
