"""`whybench explain` and `gate`: run any follow-up that was asked for, and then compare."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from whybench.analysis.explain.results import Explanation, GateRule
from whybench.errors import BadInput, TimeUp, Untrusted
from whybench.plan.config import Config, Inherited, Plan, Request, options_of
from whybench.progress import Progress
from whybench.records.round import LoadedRound, Pass, Round
from whybench.system.process import call_in_child

if TYPE_CHECKING:
    from whybench.analysis.explain.next_run import NextRun

Flags = Mapping[str, Any]
Job = Callable[[Flags, Progress], None]
GRAVEST_FIRST = ("fail", "untrusted", "undecided", "pass")


def explain_rounds(
    a: str, b: str, flags: Flags, progress: Progress, *, run: bool = False
) -> Explanation:
    """Explain each pair of arms. The one whose score moved most comes first."""
    obstacles = _run_follow_ups(a, b, None, flags, progress) if run else []
    # Only now, since these load libraries that must not take memory from the model.
    from whybench.analysis.explain.assemble import explain
    from whybench.workflows.compare import compare_rounds

    diagnoses = compare_rounds(a, b, options_of(flags).results, progress)
    first, *others = sorted(map(explain, diagnoses), key=lambda each: -abs(each.delta.total or 0))
    return first.but(other_arms=tuple(others), warnings=(*first.warnings, *obstacles))


def gate_rounds(
    a: str, b: str, rule: GateRule, flags: Flags, progress: Progress, *, run: bool = False
) -> Explanation:
    """Gate each pair of arms. The one with the gravest verdict comes first."""
    from whybench.exchange.alerts import alerting_of_failure, check_urls, notify

    options = options_of(flags)
    if not (math.isfinite(rule.threshold) and 0 <= rule.threshold <= 100):
        raise BadInput(
            f"--threshold cannot be {rule.threshold:g}.", "Give it in points, from 0 to 100."
        )
    check_urls(options.notify)
    with alerting_of_failure("a gate", options.notify, progress):
        obstacles = _run_follow_ups(a, b, rule, flags, progress) if run else []
        from whybench.analysis.explain.assemble import explain
        from whybench.analysis.explain.gate import gate_of
        from whybench.workflows.compare import compare_rounds

        diagnoses = compare_rounds(a, b, options.results, progress)
    judged = [(gate_of(each, rule), explain(each)) for each in diagnoses]
    judged.sort(key=lambda each: GRAVEST_FIRST.index(each[0].verdict))
    if alarms := [
        f"{explanation.b.label} (B) against {explanation.a.label} (A): {gate.summary}"
        for gate, explanation in judged
        if gate.exit_code
    ]:
        title = f"whybench gate: {judged[0][0].verdict}"
        notify(options.notify, title, "\n".join(alarms), progress)
    first, *others = (explanation.but(gate=gate) for gate, explanation in judged)
    return first.but(other_arms=tuple(others), warnings=(*first.warnings, *obstacles))


def _run_follow_ups(
    a: str, b: str, rule: GateRule | None, flags: Flags, progress: Progress
) -> list[str]:
    """Run one for each pair of arms that needs it. Return why any could not be run at all."""
    from whybench.execute.provision import NotRebuilt
    from whybench.workflows.round import limits_of

    obstacles, deadline = [], limits_of(options_of(flags)).deadline
    left = deadline and deadline - time.time()
    # In a child, or the analyses and both rounds' trials would stay in memory beside the model.
    for note, job in call_in_child(_plan_follow_ups, a, b, rule, dict(flags), left):
        if deadline and job and (left := deadline - time.time()) < 1:
            note, job = "No time is left for another follow-up.", None
        progress.note(note)
        until = {"until": f"{left:.0f}s"} if deadline else {}  # all of them share the time
        try:
            if job:
                job({**flags, **until, "no_report": True, "notify": None}, progress)
        except TimeUp as error:
            obstacles.append(error.cause)
        except NotRebuilt as error:
            obstacles.append(f"No arm of the follow-up could be rebuilt. {error.cause}")
    return obstacles


def _plan_follow_ups(
    a: str, b: str, rule: GateRule | None, flags: Flags, seconds_left: float | None
) -> list[tuple[str, Job | None]]:
    """Return what to tell the user of each pair of arms, and what to run."""
    from whybench.analysis.explain.comparison import run_command
    from whybench.analysis.explain.gate import next_gate_run
    from whybench.analysis.explain.next_run import next_run
    from whybench.reports.sections.explain import size_of
    from whybench.workflows.compare import compare_rounds

    jobs: list[tuple[str, Job | None]] = []
    for diagnosis in compare_rounds(a, b, options_of(flags).results, Progress()):
        comparison = diagnosis.comparison
        usable = [each for each in diagnosis.follow_ups if _can_go_on(each.record)]
        diagnosis = replace(diagnosis, follow_ups=usable)
        run = (
            next_gate_run(diagnosis, rule, seconds_left)
            if rule
            else next_run(diagnosis, insist=True, seconds_left=seconds_left)
        )
        pair = f"{comparison.a.label} and {comparison.b.label}"
        question = "gate" if rule else "cause"
        own = (each.loaded for each in usable if each.record.design.question == question)
        if (newest := next(own, None)) and _was_cut_short(newest):
            note = f"Following up {pair}: going on with {newest.record.id}."
            jobs.append((note, partial(_go_on, newest.folder, [])))
        elif run:
            size = size_of(run.experiment(run_command(comparison)))
            jobs.append((f"Following up {pair}: {size}.", _job(run)))
        else:
            jobs.append((f"More trials would not tell anything new about {pair}.", None))
    return jobs


def _was_cut_short(follow_up: LoadedRound) -> bool:
    """Say whether it was interrupted. What it has so far may then seem to settle its question."""
    return not (follow_up.sealed or follow_up.running)


def _can_go_on(record: Round) -> bool:
    """Say whether a follow-up could be resumed here. One of format 1 never is, but still counts."""
    from whybench.execute.executor import check_same_runner
    from whybench.host import describe_host

    try:
        if record.design.question:
            check_same_runner(record, describe_host())
    except Untrusted:
        return False
    return True


def _job(run: "NextRun") -> Job:
    if not run.is_new:
        return partial(_go_on, run.follow_up.loaded.folder, run.passes)
    record = run.follow_up.record
    plan = Plan(
        arms=[arm.requested for arm in record.arms],
        suites=record.suites,
        design=record.design,
        passes=run.passes,
        kind=record.kind,
        parents=record.parents,
    )
    inherited = Inherited(rounds=plan.parents, arms=record.arms, judge=Inherited.of(record).judge)
    return partial(_begin, plan, inherited)


def _begin(plan: Plan, inherited: Inherited, flags: Flags, progress: Progress) -> None:
    from whybench.workflows.round import run_plan

    # An old build that ignores a setting is what is being studied, and no reason to refuse.
    options = options_of(flags).but(name="follow-up", no_verify=True, allow_ignored=True)
    config = Config(plan.arms, options, inherited.judge.requested if inherited.judge else None)
    run_plan(Request(config, inherited, allows_missing_arms=True), plan, progress)


def _go_on(folder: str, batch: list[Pass], flags: Flags, progress: Progress) -> None:
    from whybench.workflows.resume import resume_round

    resume_round(folder, flags, progress, batch)
