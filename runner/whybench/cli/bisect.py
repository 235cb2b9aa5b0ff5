"""The command that finds the engine build behind a change."""

from typing import Annotated, Literal

from typer import Context

from whybench.cli import options
from whybench.cli.explain import After, Before
from whybench.cli.options import flags_of, option, passes_on
from whybench.cli.output import emit, terminal


@passes_on(options.Until, options.NoSandbox, *options.INSTALL_FLAGS)
def bisect_command(
    context: Context,
    a: Before = "latest~1",
    b: After = "latest",
    measure: Annotated[
        Literal["replies", "score", "speed", "memory"] | None,
        option(
            "--measure",
            "NAME",
            "What to compare: replies, score, speed or memory. Default: whichever changed.",
        ),
    ] = None,
    builds: Annotated[
        str | None,
        option(
            "--builds",
            "LIST",
            "The builds to try, in order from A's to B's, with commas. Default: all between them.",
        ),
    ] = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Find the first engine build that shows the change between rounds A and B.

    Example: whybench bisect monday friday --measure speed --until 07:00
    """
    from whybench.reports.terminal.bisect import bisect_text
    from whybench.workflows.bisect import bisect_rounds

    flags = flags_of(context, "a", "b", "measure", "builds")
    result = bisect_rounds(a, b, measure, builds, flags, terminal)
    emit(result if json else bisect_text(result))
