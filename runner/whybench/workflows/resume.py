"""`whybench resume`."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from whybench.errors import BadInput
from whybench.execute.approval import approve_inherited
from whybench.execute.deadline import cut_off_at
from whybench.execute.executor import check_same_runner
from whybench.execute.graders import GraderSetup
from whybench.host import describe_host
from whybench.plan.config import Request
from whybench.progress import Progress
from whybench.records.round import Host, Pass
from whybench.store.host_lock import alone_on_host
from whybench.store.rounds import SavedRound, is_running
from whybench.store.running import shown_in_status
from whybench.store.seal import is_sealed
from whybench.units import count
from whybench.workflows.request import request_on
from whybench.workflows.rescore import finish_rescoring
from whybench.workflows.round import conclude, executor_for, limits_of, work_on
from whybench.workflows.sequential import next_batch

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary


def resume_round(
    reference: str, flags: Mapping[str, Any], progress: Progress, batch: Sequence[Pass] = ()
) -> "RoundSummary":
    """Finish a round. `batch` has passes to add, for a sequential one that is asked for more."""
    saved, request = request_on(reference, flags, progress)
    if is_running(saved.folder):
        raise BadInput(f"{saved.record.id} is still running.", "Wait for it, or stop it first.")
    with shown_in_status(progress, "resume", saved.folder.parent, saved.record.name) as job:
        job.set_round(saved.record.id)
        return _resume(saved, request, job, batch)


def _resume(
    saved: SavedRound, request: Request, progress: Progress, batch: Sequence[Pass]
) -> "RoundSummary":
    record, options = saved.record, request.config.options
    if record.kind == "rescored" and not is_sealed(saved.folder):
        finish_rescoring(saved, request, progress)
        return conclude(saved, options, progress)
    limits = limits_of(options)
    with ExitStack() as turn:
        with cut_off_at(limits.deadline):
            turn.enter_context(alone_on_host(progress))
        saved = saved.updated()  # whoever had the host may have gone on with this very round
        record = saved.record
        done = saved.finished_positions()
        missing = {p.arm for p in record.passes if len(done[p.number]) < len(p.tests)}
        loaded = {arm.name for arm in record.arms if not arm.failure}
        to_run = missing & loaded if record.kind in ("run", "follow-up") else set()
        to_grade = {trial.test_key for trial in saved.trials_left("ungraded")}
        if record.design.question and record.kind == "follow-up":
            if not (batch or to_run or to_grade):
                batch = next_batch(saved, limits.deadline)
            to_run = loaded if batch or to_run or to_grade else set()  # a later batch may need any
        if not (to_run or to_grade) and is_sealed(saved.folder):
            progress.note("Nothing is left to run or to grade.")
            return conclude(saved, options, progress)
        host = describe_host()
        on_fleet = bool(to_run and options.fleet)
        if to_run:
            _check_may_run(saved, to_run, host, on_fleet)
        tests = [t for suite, t in record.tests() if to_run or (suite.name, t.id) in to_grade]
        request = request.only(to_run)
        approve_inherited(request, progress)
        with cut_off_at(limits.deadline):
            graders = GraderSetup(request, tests, host, progress).as_recorded(record.judge)
            executor = executor_for(request, host, progress) if to_run else None
        left = record.planned_trials + sum(len(p.tests) for p in batch)
        left -= sum(map(len, done.values()))
        progress.note(f"Resuming {record.id}, with {count(left, 'trial')} left.")
        if any(arm.engine.is_ollama_through_v1 for arm in record.arms if arm.name in to_run):
            progress.warn(
                "This round began on Ollama's OpenAI route, and is finished on it. That route "
                "drops the context's size and most samplers, and applies its own repeat penalty. "
                f"For a round with every setting: whybench round --from {record.id}"
            )
        if on_fleet:
            turn.close()  # a worker on this host needs it
        if executor:
            with cut_off_at(limits.deadline):
                turn.enter_context(executor.open())
                executor.restore(record)
        limits = replace(limits, done=done)
        saved = work_on(saved, executor, graders, limits, options, progress, batch)
    return conclude(saved, options, progress)


def _check_may_run(saved: SavedRound, names: set[str], host: Host, on_fleet: bool) -> None:
    record = saved.record
    if not on_fleet and any(arm.host for arm in record.arms if arm.name in names):
        raise BadInput(
            f"{record.id} ran on a fleet.",
            f"Go on there: whybench resume {saved.quoted_folder} --fleet ADDRESS",
        )
    # Any host may coordinate, and each worker checks its own.
    check_same_runner(record.but(host=host) if on_fleet else record, host)
