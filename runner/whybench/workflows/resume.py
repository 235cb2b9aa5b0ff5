"""`whybench resume`."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from whybench import __version__
from whybench.errors import BadInput, Untrusted
from whybench.exchange.extras import require
from whybench.execute.session import Rig
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records import Host, Round
from whybench.store.rounds import SavedRound
from whybench.store.seal import is_sealed
from whybench.store.turns import alone_on_host
from whybench.units import count
from whybench.workflows.commands import approve_inherited
from whybench.workflows.grading import GraderSetup
from whybench.workflows.provision import Provisioner
from whybench.workflows.request import Request, request_on
from whybench.workflows.round import ready_subjects
from whybench.workflows.shift import conclude, positions_done, shift_of, work_on

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary


def resume_round(reference: str, flags: Mapping[str, Any], progress: Progress) -> "RoundSummary":
    saved, request = request_on(reference, flags, progress)
    if saved.is_running():
        raise BadInput(f"{saved.record.id} is still running.", "Wait for it, or stop it first.")
    record, options = saved.record, request.config.options
    shift = shift_of(options, done={})
    with ExitStack() as turn:
        turn.enter_context(alone_on_host(progress))
        done = positions_done(saved)
        missing = {p.arm for p in record.passes if len(done[p.number]) < len(p.tests)}
        loaded = {arm.name for arm in record.arms if not arm.failure}
        to_run = missing & loaded if record.kind in ("run", "follow-up") else set()
        to_grade = {(trial.suite, trial.test) for trial in saved.trials_left("ungraded")}
        if not (to_run or to_grade) and is_sealed(saved.folder):
            progress.note("Nothing is left to run or to grade.")
            return conclude(saved, options, progress)
        host = describe_host()
        on_fleet = bool(to_run and options.fleet)
        if to_run:
            _check_may_run(saved, to_run, host, on_fleet)
        tests = [t for suite, t in record.tests() if to_run or (suite.name, t.id) in to_grade]
        request = _only(request, to_run)
        approve_inherited(request, progress)
        graders = GraderSetup(request, tests, host, progress).as_recorded(record.judge)
        rigs = _rigs(record, request, host, progress) if to_run and not on_fleet else []
        left = record.planned_trials - sum(map(len, done.values()))
        progress.note(f"Resuming {record.id}, with {count(left, 'trial')} left.")
        if any(arm.engine.is_ollama_through_v1 for arm in record.arms if arm.name in to_run):
            progress.warn(
                "This round began on Ollama's OpenAI route, and is finished on it. That route "
                "drops the context's size and most samplers, and applies its own repeat penalty. "
                f"For a round with every setting: whybench round --from {record.id}"
            )
        shift = replace(shift, done=done)
        if on_fleet:
            from whybench.workflows.fleet import resume_on_fleet

            turn.close()  # a worker on this host needs it
            saved = resume_on_fleet(saved, request, graders, shift, progress)
        else:
            work_on(saved, rigs, graders, shift, progress)
    return conclude(saved, options, progress)


def _only(request: Request, names: set[str]) -> Request:
    assert request.parent
    parent = request.parent.but(arms=tuple(a for a in request.parent.arms if a.name in names))
    specs = tuple(arm.requested for arm in parent.arms)
    return replace(request, config=replace(request.config, arms=specs), parent=parent)


def _rigs(record: Round, request: Request, host: Host, progress: Progress) -> list[Rig]:
    """The pins refuse another build or other weights, and each start any other change."""
    arms = {arm.name: arm for arm in record.arms}
    provisioner = Provisioner(request, host, progress)
    subjects = ready_subjects(provisioner, request.config.options, progress)
    return [Rig(arms[s.spec.name], s.engine, s.load, s.max_silence_s) for s in subjects]


def _check_may_run(saved: SavedRound, names: set[str], host: Host, on_fleet: bool) -> None:
    record = saved.record
    if on_fleet:
        require("distributed", "fleet", "A fleet")
    elif any(arm.host for arm in record.arms if arm.name in names):
        raise BadInput(
            f"{record.id} ran on a fleet.",
            f"Go on there: whybench resume {saved.quoted_folder} --fleet ADDRESS",
        )
    # Any host may coordinate, and each worker checks its own.
    check_same_runner(record.but(host=host) if on_fleet else record, host)


def check_same_runner(record: Round, host: Host) -> None:
    assert record.host, "only an imported round has none"
    # The memory that a kernel reports moves a little from boot to boot.
    then = {"whybench": record.whybench, **record.host.model_dump(exclude={"memory_bytes"})}
    now = {"whybench": __version__, **host.model_dump(exclude={"memory_bytes"})}
    if changes := [
        f"{key} was {then[key]}, and is {now[key]}" for key in now if now[key] != then[key]
    ]:
        raise Untrusted(
            f"The rest of the round would not run as its start did: {'; '.join(changes)}.",
            f"Restore that, or run it afresh: whybench round --from {record.id}",
        )
