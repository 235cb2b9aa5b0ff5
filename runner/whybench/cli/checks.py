"""The commands that check a setup without running a round: `verify` and `doctor`."""

from typing import Annotated

from typer import Context, Exit

from whybench.cli import options
from whybench.cli.options import argument, option, passes_on, request_of, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted


@passes_on(options.CONFIG, *options.ARM_FLAGS, *options.INSTALL_FLAGS)
def verify_command(
    context: Context,
    model: options.ModelArgument = None,
    knob: Annotated[
        list[str] | None,
        option("--knob", "NAME=A,B", "A setting, and one or more values to prove. Repeatable."),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Prove that settings take effect. Exits with 3 if one is ignored.

    Example: whybench verify ~/models/model.gguf --knob reasoning_effort=low,high
    """
    from whybench.reports.terminal.checks import knobs_text
    from whybench.workflows.verify import verify

    arms = verify(request_of(context, "knob"), knob or (), terminal)
    knobs = [finding for arm in arms for finding in arm.knobs]
    groups = {
        "findings": [f for f in knobs if not f.is_of_a_default or f.verdict == "ignored"],
        "defaults": [f for f in knobs if f.is_of_a_default],
    }
    emit(groups if json else knobs_text(arms))
    raise Exit(Untrusted.exit_code if any(arm.ignored for arm in arms) else 0)


def doctor_command(
    model: Annotated[
        str | None,
        argument(
            "[MODEL]", "Also check that this model fits in memory. Its weights are not downloaded."
        ),
    ] = None,
    capture: Annotated[
        bool, switch("--capture", "Save the probes' raw output, without personal details.")
    ] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Say what this host can measure, and what would spoil a round.

    Example: whybench doctor ~/models/model.gguf
    """
    from whybench.reports.terminal.checks import checkup_text
    from whybench.workflows.doctor import examine

    checkup = examine(model, results_folder(results), capture=capture)
    emit(checkup if json else checkup_text(checkup))
