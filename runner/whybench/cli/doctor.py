"""`whybench doctor`."""

from typing import Annotated

from typer import Argument

from whybench.cli import options
from whybench.cli.options import results_folder, switch
from whybench.cli.output import emit


def doctor_command(
    model: Annotated[
        str | None,
        Argument(
            metavar="[MODEL]",
            help="Also check that this model fits in memory. Its weights are not downloaded.",
            show_default=False,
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
    from whybench.reports.doctor import checkup_text
    from whybench.workflows.doctor import examine

    checkup = examine(model, results_folder(results), capture=capture)
    emit(checkup if json else checkup_text(checkup))
