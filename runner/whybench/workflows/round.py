"""`whybench round`: plans a round, and works on it until it ends, stops or is interrupted."""

import errno
import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from whybench.errors import Interrupted, WhybenchError, require
from whybench.execute.approval import approve_inherited, remember
from whybench.execute.deadline import cut_off_at
from whybench.execute.executor import Executor, LocalExecutor
from whybench.execute.graders import Graders, GraderSetup, grade_what_is_left
from whybench.execute.idle_host import IdleThresholds
from whybench.execute.passes import RunLimits
from whybench.execute.provision import Provisioner
from whybench.files.saving import check_writable
from whybench.host import describe_host, stay_awake
from whybench.plan.config import Plan, Request, make_plan
from whybench.plan.harness import harness_warnings
from whybench.plan.options import Options, read_deadline
from whybench.progress import Progress
from whybench.records.round import Arm, Host, Pass, Round
from whybench.scoring.rules import rules_sha256
from whybench.store.rounds import SavedRound, round_id
from whybench.store.running import JobProgress, shown_in_status
from whybench.store.writing import RoundWriter, add_passes, create_round, writing
from whybench.suites.named import commits_of
from whybench.version import __version__
from whybench.workflows.likely_time import tell_likely_time
from whybench.workflows.request import read_suites
from whybench.workflows.sequential import next_batch
from whybench.workflows.suites import is_benchmark

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary


def plan_round(request: Request, progress: Progress) -> Plan:
    plan = make_plan(request.config, read_suites(request, progress))
    if any(arm.url for arm in plan.arms):
        skipped = ", and the standalone order is left out" * ("standalone" in plan.design.orders)
        progress.warn(
            f"A server at --url cannot be restarted, so one pass may affect the next{skipped}."
        )
    for warning in harness_warnings(plan.arms, plan.suites):
        progress.warn(warning)
    tell_likely_time(plan, request.config, progress)
    return plan


def dry_run(request: Request, progress: Progress) -> Plan:
    plan = plan_round(request, progress)
    if not request.config.options.fleet:  # whose hosts may have what this one lacks
        Provisioner(request, describe_host(), progress)
    return plan


def run_round(request: Request, progress: Progress) -> "RoundSummary":
    options = request.config.options
    limits = limits_of(options)
    with shown_in_status(progress, "round", options.results, options.name) as job:
        with cut_off_at(limits.deadline):  # a suite may have to be downloaded
            plan = plan_round(request, job)
        return _run_plan(request, plan, job, limits)


def run_plan(request: Request, plan: Plan, progress: Progress) -> "RoundSummary":
    options = request.config.options
    with shown_in_status(progress, "round", options.results, options.name) as job:
        return _run_plan(request, plan, job, limits_of(options))


def _run_plan(
    request: Request, plan: Plan, progress: JobProgress, limits: RunLimits
) -> "RoundSummary":
    options, host = request.config.options, describe_host()
    check_writable(options.results, "--results")
    approve_inherited(request, progress)
    tests = [test for suite in plan.suites for test in suite.tests]
    with ExitStack() as turn:
        with cut_off_at(limits.deadline):
            executor = executor_for(request, host, progress)
            setup = GraderSetup(request, tests, host, progress, executor.lock)
            turn.enter_context(executor.open())
            suites, arms = executor.prepare(plan.suites)
            graders = setup.prepare(arms)
        # Only now, with the arms known to answer, is anything written.
        for suite in plan.suites:
            if suite.name in map(str.lower, filter(is_benchmark, options.suite or ())):
                executor.lock.datasets |= commits_of(suite)
        executor.save_pins()
        saved = _begin_round(request, plan.but(suites=tuple(suites)), arms, graders, host, progress)
        progress.set_round(saved.record.id)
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
        rules_sha256=rules_sha256(),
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


def executor_for(request: Request, host: Host, progress: Progress) -> Executor:
    if not request.config.options.fleet:
        return LocalExecutor(Provisioner(request, host, progress), progress)
    require("distributed", "fleet", "A fleet")
    from whybench.fleet.coordinator import FleetExecutor

    return FleetExecutor(request, host, progress)


def limits_of(options: Options) -> RunLimits:
    deadline = options.until and read_deadline(options.until, datetime.now().astimezone())
    calm = IdleThresholds(options.max_temperature, options.max_load, options.max_wait)
    return RunLimits(deadline=deadline.timestamp() if deadline else None, calm=calm)


def work_on(
    saved: SavedRound,
    executor: Executor | None,
    graders: Graders,
    limits: RunLimits,
    options: Options,
    progress: Progress,
    batch: Sequence[Pass] = (),
) -> SavedRound:
    """Run the trials, if there is an executor, and grade them. Return the round as it then is.

    A sequential round goes on, from `batch` if one is given, until its question is settled.
    """
    with resumable(saved, options.fleet) as writer, stay_awake(progress):
        writer.event("round-resumed" if saved.events() else "round-started")
        while True:
            saved = add_passes(saved, batch) if batch else saved
            finished = executor is None or executor.run(saved, writer, limits)
            saved = saved.updated()
            grade_what_is_left(saved, graders, writer, progress)
            if not (executor and finished and (batch := next_batch(saved, limits.deadline))):
                break
            tried = {p.number: range(1, len(p.tests) + 1) for p in saved.record.passes}
            limits = replace(limits, done=tried)
        writer.event("round-ended" if finished else "round-stopped")
    return saved


def conclude(saved: SavedRound, options: Options, progress: Progress) -> "RoundSummary":
    """Analyse a round that has ended, and write its report."""
    # These load heavy libraries, which must not take memory from the model while it runs.
    from whybench.workflows.history import others_than
    from whybench.workflows.show import summarise_among

    loaded, others = saved.load(), others_than(saved, options.results)
    summary = summarise_among(loaded, None, others)
    if not options.no_report:
        from whybench.workflows.report import write_morning_report

        write_morning_report(saved, loaded, summary, others, progress)
    return summary


@contextmanager
def resumable(saved: SavedRound, fleet: str | None = None) -> Iterator[RoundWriter]:
    """Yield a round's writer. Whatever ends the block early says how to go on."""
    flag = f" --fleet {shlex.quote(fleet)}" if fleet else ""
    kept = f"The trials so far are kept. To go on: whybench resume {saved.quoted_folder}{flag}"
    try:
        with writing(saved) as writer:
            try:
                yield writer
            except (KeyboardInterrupt, WhybenchError, OSError) as cause:
                with suppress(OSError):
                    writer.event("round-interrupted", cause=str(cause) or None)
                raise
    except KeyboardInterrupt:
        raise Interrupted("Interrupted.", kept) from None
    except WhybenchError as error:
        error.remedy += f" {kept}"
        raise
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space." if is_full else "Check the disk."
        raise WhybenchError(f"The round cannot go on: {error}.", f"{remedy} {kept}") from error
