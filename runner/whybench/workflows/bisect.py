"""`whybench bisect`: runs a round for each step, and finds the earlier steps among saved rounds."""

import math
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whybench.analysis.bisect.bracket import Bracket
from whybench.analysis.bisect.steps import BisectStep, plan_step
from whybench.analysis.bisect.study import BisectStudy
from whybench.engines.llama_cpp.builds import NAME, builds_between, full_name
from whybench.errors import BadInput, Interrupted, TimeUp, Untrusted, WhybenchError
from whybench.execute.approval import approve_inherited
from whybench.execute.provision import Provisioner
from whybench.host import describe_host
from whybench.plan.config import Config, Request, options_of
from whybench.progress import Progress
from whybench.records.round import MeasureName
from whybench.reports.terminal.bisect import Bisection, bisection_of, opening_text, step_text
from whybench.store.catalog import listed_rounds
from whybench.store.lockfile import Lock
from whybench.store.rounds import SavedRound
from whybench.units import listed
from whybench.workflows.bisect_steps import load_steps, load_study
from whybench.workflows.repro import repro_of
from whybench.workflows.resume import resume_round
from whybench.workflows.round import limits_of, run_plan

# An old build that ignores a setting may be what is looked for, and is no reason to refuse.
STEP_FLAGS = {"name": "bisect", "no_verify": True, "allow_ignored": True, "no_report": True}


def bisect_rounds(
    a: str,
    b: str,
    measure: MeasureName | None,
    builds: str | None,
    flags: Mapping[str, Any],
    progress: Progress,
) -> Bisection:
    options = options_of(flags)
    deadline = limits_of(options).deadline or math.inf
    study = load_study(a, b, measure, options.results)
    bracket, saved = Bracket(study, _list_builds(study, builds)), load_steps(study, options.results)
    for step in saved:
        bracket.take(step, saved)
    skipped: set[str] = set()  # by this command: what an earlier one skipped may work by now
    if bracket.next_build(skipped):
        progress.note(opening_text(bracket))
    while build := bracket.next_build(skipped):
        if (seconds := deadline - time.time()) < 1:
            return bisection_of(bracket, "stopped")
        progress.note(f"Trying {listed(bracket.builds_to_try(build))}.")
        with Lock(options.lock, describe_host()).draft() as lock:  # so that nothing is pinned
            until = f"{seconds:.0f}s" if options.until else None
            own = {**flags, **STEP_FLAGS, "until": until, "lock": lock}
            try:
                _try(bracket, build, own, progress)
            except TimeUp:
                return bisection_of(bracket, "stopped")
        match bracket.steps[-1].verdict:
            case "unfinished":
                return bisection_of(bracket, "stopped")
            case "undecided":
                return bisection_of(bracket, "undecided")
            case "skipped":
                skipped.add(build)
        progress.note(step_text(bracket))
    return bisection_of(bracket, "among" if bracket.builds[2:] else "found", *repro_of(bracket))


def _try(bracket: Bracket, build: str, flags: Mapping[str, Any], progress: Progress) -> None:
    """Run or finish the step about a build, and add it to the bracket."""
    study, options, judge = bracket.study, options_of(flags), bracket.study.inherited.judge
    plan = plan_step(study, bracket.builds_to_try(build))
    config = Config(plan.arms, options, judge.requested if judge else None)
    request = Request(config, study.inherited)
    # What fails here, such as a model that is gone, is no fault of the build's.
    approve_inherited(request, progress)
    Provisioner(request, describe_host(), Progress())
    before = len(listed_rounds(options.results, Progress()))
    try:
        if bracket.unfinished:
            folder = resume_round(str(bracket.unfinished.round), flags, progress).round
        else:
            folder = run_plan(request, plan, progress).round
    except Interrupted:
        remedy = "The trials so far are kept. To go on, run the same command again."
        raise Interrupted("Interrupted.", remedy) from None
    except WhybenchError as error:
        has_begun = bracket.unfinished or len(listed_rounds(options.results, Progress())) > before
        if has_begun or not bracket.proofs or isinstance(error, Untrusted | TimeUp):
            raise
        return bracket.note(BisectStep(build=build, verdict="skipped", why=error.cause))
    return bracket.take(SavedRound.open(Path(folder)).load(), load_steps(study, options.results))


def _list_builds(study: BisectStudy, given: str | None) -> list[str]:
    """Name the builds from A's to B's."""
    (first, last), is_llama = study.ends, study.engine == NAME
    if given is None:
        if not is_llama or (between := builds_between(first, last, describe_host())) is None:
            raise BadInput(
                f"whybench cannot tell which builds lie between {first} and {last}.",
                "List them, in that order, with --builds ONE,ANOTHER,…",
            )
        return [first, *between, last]
    names = [name.strip().removeprefix(f"{study.engine}@") for name in re.split("[,\n]", given)]
    names = list(dict.fromkeys(full_name(name) if is_llama else name for name in names if name))
    if first in names and last in names[: names.index(first)]:
        names.reverse()
    start = names.index(first) + 1 if first in names else 0
    return [first, *names[start : names.index(last) if last in names else None], last]
