"""The commands that run and read rounds."""

from functools import partial
from typing import Annotated, NoReturn

from typer import Context, Exit

from whybench import api
from whybench.cli import options
from whybench.cli import options as round_options
from whybench.cli.options import flags_of, option, request_of, results_folder, switch
from whybench.cli.output import emit, terminal
from whybench.errors import Untrusted


def round_command(
    context: Context,
    model: options.ModelArgument = None,
    config: options.ConfigOption = None,
    from_: Annotated[
        str | None, option("--from", "ROUND", "Repeat a saved round, changed by any other flags.")
    ] = None,
    name: round_options.NameOption = None,
    engine: options.EngineOption = None,
    url: options.Url = None,
    launch: options.Launch = None,
    quant: options.Quant = None,
    set_: options.Set = None,
    vary: Annotated[
        list[str] | None,
        option(
            "--vary",
            "KEY=A,B",
            "One arm for each value of a setting, model, quant or engine. Repeatable.",
        ),
    ] = None,
    suite: round_options.SuiteOption = None,
    scorer: round_options.ScorerOption = None,
    judge: round_options.JudgeOption = None,
    limit: Annotated[
        int | None, option("--limit", "N", "Only the first N tests of each suite.")
    ] = None,
    order: Annotated[
        str | None,
        option("--order", "LIST", "Of fixed, reversed, random, standalone, balanced."),
    ] = None,
    repeats: Annotated[
        str | None,
        option("--repeats", "N", "Passes of each order, or all: twice the number of tests."),
    ] = None,
    seed: Annotated[
        int | None, option("--seed", "N", "Fixes the plan and the samplers. Default: 0.")
    ] = None,
    suspect: Annotated[
        str | None,
        option("--suspect", "TEST", "Study one test: alone, and after different tests."),
    ] = None,
    contamination: Annotated[
        bool, switch("--contamination", "Also ask variants of the tests, and probe for recall.")
    ] = False,
    no_verify: Annotated[bool, switch("--no-verify", "Skip the probes of the settings.")] = False,
    until: round_options.Until = None,
    max_silence: round_options.MaxSilence = None,
    max_temperature: round_options.MaxTemperature = None,
    max_load: round_options.MaxLoad = None,
    max_wait: round_options.MaxWait = None,
    fleet: round_options.Fleet = None,
    notify: round_options.Notify = None,
    allow_ignored: round_options.AllowIgnored = False,
    no_sandbox: round_options.NoSandbox = False,
    no_report: round_options.NoReport = False,
    dry_run: Annotated[bool, switch("--dry-run", "Print the plan, and run nothing.")] = False,
    lock: options.LockOption = None,
    repin: Annotated[bool, switch("--repin", "Pin the model's weights as they now are.")] = False,
    yes: options.Yes = False,
    requantize: options.Requantize = False,
    trust_remote_code: options.TrustRemoteCode = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Run a round.

    Example: whybench round ~/models/model.gguf --vary temperature=0,0.7 --repeats 3
    """
    request = request_of(context)
    asked = request.config.options
    if not asked.dry_run:
        _end_with(api.run_request(request, terminal), json, allow_ignored=asked.allow_ignored)

    from whybench.reports.terminal.round import plan_text
    from whybench.workflows.round import dry_run as plan_only

    plan = plan_only(request, terminal)
    emit(plan if json else plan_text(plan))


def resume_command(
    context: Context,
    reference: round_options.RoundArgument = "latest",
    until: round_options.Until = None,
    max_silence: round_options.MaxSilence = None,
    max_temperature: round_options.MaxTemperature = None,
    max_load: round_options.MaxLoad = None,
    max_wait: round_options.MaxWait = None,
    fleet: round_options.Fleet = None,
    notify: round_options.Notify = None,
    no_sandbox: round_options.NoSandbox = False,
    no_report: round_options.NoReport = False,
    lock: options.LockOption = None,
    yes: options.Yes = False,
    requantize: options.Requantize = False,
    trust_remote_code: options.TrustRemoteCode = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Finish a round: run the trials that are missing or failed, and grade the ungraded.

    Example: whybench resume latest --until 07:00
    """
    from whybench.exchange.alerts import with_alerts
    from whybench.workflows.resume import resume_round

    resume = partial(resume_round, reference, flags_of(context), terminal)
    _end_with(api.RoundResult(with_alerts(notify or (), terminal, resume)), json)


def rescore_command(
    context: Context,
    reference: round_options.RoundArgument = "latest",
    suite: round_options.SuiteOption = None,
    scorer: Annotated[
        str | None,
        option("--scorer", "NAME", "For tests that name none, or for all of an imported round."),
    ] = None,
    judge: round_options.JudgeOption = None,
    set_: Annotated[
        list[str] | None, option("--set", "KEY=VALUE", "protocol.extraction, or judge.KEY.")
    ] = None,
    name: round_options.NameOption = None,
    no_sandbox: round_options.NoSandbox = False,
    no_report: round_options.NoReport = False,
    lock: options.LockOption = None,
    yes: options.Yes = False,
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Grade a round's stored replies again, into a new round.

    Example: whybench rescore monday --suite ops-v4.yaml
    """
    from whybench.workflows.rescore import rescore_round

    _end_with(api.RoundResult(rescore_round(reference, flags_of(context), terminal)), json)


def show_command(
    reference: round_options.RoundArgument = "latest",
    results: options.ResultsOption = None,
    json: options.Json = False,
) -> None:
    """Show a saved round's scores and findings. ROUND:ARM picks one arm.

    Example: whybench show latest~1
    """
    result = api.load(reference, results=results_folder(results))
    shown = result.to_dict()
    emit(shown if json else str(result))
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


def _end_with(result: api.RoundResult, json: bool, *, allow_ignored: bool = True) -> NoReturn:
    shown = result.to_dict()
    emit(shown if json else str(result))
    ignored = any(arm["settings"]["requested"].keys() & arm["ignored"] for arm in shown["arms"])
    trusted = shown["status"] != "partial" and (allow_ignored or not ignored)
    raise Exit(0 if trusted else Untrusted.exit_code)
