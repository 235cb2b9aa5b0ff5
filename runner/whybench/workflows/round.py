"""`whybench round`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from whybench import __version__
from whybench.execute.approval import approve_inherited, remember
from whybench.execute.graders import Graders, GraderSetup
from whybench.execute.provision import Provisioner
from whybench.host import describe_host
from whybench.plan.config import Plan, make_plan
from whybench.plan.request import Request
from whybench.progress import Progress
from whybench.records import Arm, Host, Round
from whybench.store.rounds import SavedRound, create_round, round_id
from whybench.userfiles.writing import check_writable
from whybench.workflows.request import read_suites
from whybench.workflows.shift import conclude, executor_for, limits_of, work_on

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary


def plan_round(request: Request, progress: Progress) -> Plan:
    plan = make_plan(request.config, read_suites(request, progress))
    if any(arm.url for arm in plan.arms):
        skipped = ", and the standalone order is left out" * ("standalone" in plan.design.orders)
        progress.warn(f"A server at --url cannot be restarted, so passes share its state{skipped}.")
    return plan


def dry_run(request: Request, progress: Progress) -> Plan:
    plan = plan_round(request, progress)
    if not request.config.options.fleet:  # whose hosts may have what this one lacks
        Provisioner(request, describe_host(), progress)
    return plan


def run_round(request: Request, progress: Progress) -> "RoundSummary":
    return run_plan(request, plan_round(request, progress), progress)


def run_plan(request: Request, plan: Plan, progress: Progress) -> "RoundSummary":
    options, host = request.config.options, describe_host()
    limits = limits_of(options)
    check_writable(options.results, "--results")
    approve_inherited(request, progress)
    executor = executor_for(request, host, progress)
    tests = [test for suite in plan.suites for test in suite.tests]
    setup = GraderSetup(request, tests, host, progress, executor.lock)
    with executor.open():
        suites, arms = executor.prepare(plan.suites)
        graders = setup.surveyed(arms)
        # Only now, with the arms known to answer, is anything written.
        executor.save_pins()
        saved = _begin_round(request, plan.but(suites=tuple(suites)), arms, graders, host, progress)
        saved = work_on(saved, executor, graders, limits, options, progress)
    return conclude(saved, options, progress)


def _begin_round(
    request: Request,
    plan: Plan,
    arms: Sequence[Arm],
    graders: Graders,
    host: Host,
    progress: Progress,
) -> SavedRound:
    created, name = datetime.now().astimezone(), request.config.options.name
    record = Round(
        id=round_id(created, name or Path(arms[0].model).name),
        name=name,
        kind=plan.kind,
        parents=request.inherited.rounds if request.inherited else (),
        created=created,
        whybench=__version__,
        host=host,
        design=plan.design,
        arms=tuple(arms),
        suites=plan.suites,
        passes=plan.passes,
        judge=graders.judge and graders.judge.arm,
    )
    remember(record)
    saved = create_round(request.config.options.results, record)
    progress.note(f"Round {saved.record.id}. {plan.describe()}")
    return saved
