"""The commands that run and read rounds."""

from functools import partial
from typing import Annotated, NoReturn

from typer import Context, Exit

from whybench import api
from whybench.cli import options, replies
from whybench.cli.options import flag, flags_of, passes_on, request_of, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted


@passes_on(
    options.CONFIG,
    flag("--from", "ROUND", "Repeat a saved round. Other flags override what it used."),
    options.NAME,
    *options.ARM_FLAGS,
    flag(
        "--vary",
        "KEY=A,B",
        "Compare values of a setting, model, quant or engine. Each is an arm. Repeatable.",
        list[str],
    ),
    options.SUITE,
    options.ScorerOption,
    options.JUDGE,
    flag("--tag", "TAG", "Only the tests with this tag. Repeatable.", list[str]),
    flag("--sample", "N", "Only N random tests of each suite, spread over its subjects.", int),
    flag("--limit", "N", "Only the first N tests of each suite.", int),
    flag(
        "--order",
        "LIST",
        "The orders to run the tests in, with commas: fixed, reversed, random, balanced, or "
        "standalone (a new engine for each test).",
    ),
    flag("--repeats", "N", "How often to run each order. 'all' means twice the number of tests."),
    flag("--seed", "N", "The seed for random orders, --sample and sampling. Default: 0.", int),
    flag("--suspect", "TEST", "Find out whether earlier tests change this test's result."),
    Annotated[
        bool, switch("--contamination", "Also check whether the model has memorised the tests.")
    ],
    Annotated[
        bool,
        switch(
            "--no-verify",
            "Do not check that settings take effect, and record no fingerprint of the model.",
        ),
    ],
    Annotated[bool, switch("--allow-ignored", "Run even if the engine ignores a setting.")],
    *options.RUN_FLAGS,
    Annotated[bool, switch("--dry-run", "Print the plan, and run nothing.")],
    Annotated[
        bool, switch("--repin", "Update the lock file to the current weights and benchmarks.")
    ],
    *options.INSTALL_FLAGS,
)
def round_command(
    context: Context,
    model: options.ModelArgument = None,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Run a round: test one or more models on a suite, and save the results.

    Example: whybench round ~/models/model.gguf --vary temperature=0,0.7 --repeats 3
    """
    request = request_of(context)
    asked = request.config.options
    if not asked.dry_run:
        end_with(api.run_request(request, terminal), json, allow_ignored=asked.allow_ignored)

    from whybench.reports.terminal.round import plan_text
    from whybench.workflows.round import dry_run as plan_only

    plan = plan_only(request, terminal)
    emit(plan if json else plan_text(plan))


@passes_on(*options.RUN_FLAGS, *options.INSTALL_FLAGS)
def resume_command(
    context: Context,
    reference: options.RoundArgument = "latest",
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Finish a round: run the trials that are missing or failed, and grade the ungraded.

    Example: whybench resume latest --until 07:00
    """
    from whybench.exchange.alerts import with_alerts
    from whybench.workflows.resume import resume_round

    flags = flags_of(context)
    resume = partial(resume_round, reference, flags, terminal)
    end_with(api.RoundResult(with_alerts(flags.get("notify") or (), terminal, resume)), json)


@passes_on(
    options.SUITE,
    flag(
        "--scorer",
        "NAME",
        "The scorer for tests that name none, or for every test of an imported round.",
    ),
    options.JUDGE,
    flag("--set", "KEY=VALUE", "protocol.extraction, or judge.KEY.", list[str]),
    options.NAME,
    options.NoSandbox,
    options.NoReport,
    options.LockOption,
    options.Yes,
)
def rescore_command(
    context: Context,
    reference: options.RoundArgument = "latest",
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Grade a round's stored replies again, into a new round.

    Example: whybench rescore monday --suite ops-v4.yaml
    """
    from whybench.store.running import shown_in_status
    from whybench.workflows.rescore import rescore_round

    flags = flags_of(context)
    with shown_in_status(terminal, "rescore", results_folder(results), flags.get("name")) as job:
        end_with(api.RoundResult(rescore_round(reference, flags, job)), json)


def show_command(
    reference: options.RoundArgument = "latest",
    test: replies.NamedTests = None,
    failed: replies.OnlyFailed = False,
    tests: Annotated[bool, switch("--tests", "Print a table of each test's score.")] = False,
    everything: Annotated[bool, switch("--all", "Print every check and figure.")] = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Show a saved round's scores and findings. ROUND:ARM picks one arm.

    Example: whybench show latest~1
    """
    if test or failed or tests:
        replies.show_trials(reference, test, failed, tests, results, json)
    result = api.load(reference, results=results_folder(results))
    shown = result.to_dict()
    emit(shown if json else result.text(everything=everything))
    raise Exit(Untrusted.exit_code if shown["altered"] else 0)


def list_command(results: options.ResultsOption = None, json: options.Json = False) -> None:
    """List the saved rounds, oldest first.

    Example: whybench list --results ~/lab/results
    """
    from whybench.reports.terminal.round import list_text
    from whybench.workflows.show import list_rounds

    folder = results_folder(results)
    summaries = list_rounds(folder, terminal)
    text = list_text(summaries) if summaries else f"There are no rounds in {folder}."
    emit({"rounds": summaries} if json else text)


def end_with(result: api.RoundResult, json: bool, *, allow_ignored: bool = True) -> NoReturn:
    shown = result.to_dict()
    emit(shown if json else str(result))
    ignored = any(arm["settings"]["requested"].keys() & arm["ignored"] for arm in shown["arms"])
    trusted = shown["status"] != "partial" and (allow_ignored or not ignored)
    raise Exit(0 if trusted else Untrusted.exit_code)
