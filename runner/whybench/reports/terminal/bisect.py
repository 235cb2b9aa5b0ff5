"""A bisection's result, and what is said before it, after each step and at its end."""

import math
from textwrap import indent
from typing import Literal

from pydantic import JsonValue

from whybench.analysis.bisect.bracket import Bracket
from whybench.analysis.bisect.steps import BisectStep
from whybench.analysis.core.replies import is_greedy
from whybench.records.round import MeasureName
from whybench.records.settings import Record
from whybench.reports.text import table
from whybench.units import count, format_duration, listed

BisectVerdict = Literal["found", "among", "undecided", "stopped"]
# The trials and the starts of a usual step, from benchmarks/exam_bisect.py.
USUAL_COST = {"score": (55, 13), "speed": (21, 24)}


class Bisection(Record):
    measure: MeasureName
    verdict: BisectVerdict
    summary: str
    last_good: str | None  # as --engine takes it
    first_bad: str | None
    candidates: tuple[str, ...]  # the builds that may be the first with the change
    steps: tuple[BisectStep, ...]
    repro: str | None
    request: JsonValue  # the repro's


def bisection_of(
    bracket: Bracket, verdict: BisectVerdict, repro: str | None = None, request: JsonValue = None
) -> Bisection:
    names = [f"{bracket.study.engine}@{build}" for build in bracket.builds]
    return Bisection(
        measure=bracket.study.measure,
        verdict=verdict,
        summary=_summary(bracket, verdict),
        last_good=names[0] if repro else None,
        first_bad=names[-1] if repro else None,
        candidates=names[1:] if bracket.proofs else (),
        steps=bracket.steps,
        repro=repro,
        request=request,
    )


def _summary(bracket: Bracket, verdict: BisectVerdict) -> str:
    study, (good, *others) = bracket.study, bracket.builds
    which = f"{'one of ' * (len(others) > 1)}{listed(others, 8)}"
    known = f"The first build of {study.engine} with the change in {study.measure} is {which}. "
    known = f"{known}{good} does not have it. " * bool(bracket.proofs)
    if verdict == "found":
        has_gap = (good + which).isdecimal() and abs(int(which) - int(good)) > 1
        gap = "No release between the two was tried. " * has_gap
        caution = "Different replies may not be worse: rounding alone can change them."
        return f"{known}{gap}{caution * (study.measure == 'replies')}".strip()
    if verdict == "among":
        return f"{known}Some builds were skipped, so it cannot be narrowed further."
    if verdict == "stopped":
        return f"{known}The bisection is not finished. To go on, run the same command again."
    if why := bracket.steps[-1].why:
        return f"{known}The last step could not be run. {why}"
    if known:
        return (
            f"{known}The last step was too noisy to decide. Run the same command to try it again."
        )
    causes = ", ".join([*study.other_factors, "noise"]) + " or the test order"
    return (
        f"Run side by side, {study.engine} {good} and {others[-1]} show no steady change in "
        f"{study.measure}, so no build is blamed. The cause could be {causes}."
    )


def opening_text(bracket: Bracket) -> str:
    """Say what is looked for, and how long that is likely to take."""
    study, (good, *between, bad) = bracket.study, bracket.builds
    steps = math.ceil(math.log2(len(between) + 1)) + (not bracket.proofs)
    trials, starts = USUAL_COST.get(study.measure, (study.test_count, 2))
    if study.measure == "score" and is_greedy(study.inherited.arms[1]):
        starts = trials  # each placebo needs its own
    work = steps + 5 * (study.is_exact and not bracket.proofs)  # the ends run three times each
    seconds = study.trial_s and work * (trials * study.trial_s + starts * study.start_s)
    time = f", about {format_duration(seconds)} plus any downloads" if seconds else ""
    lines = [
        f"Looking for the change in {study.measure} from {good} to {bad}, with "
        f"{count(len(between), 'build')} between them: {count(steps, 'step')}{time}."
    ]
    if others := study.other_measures:
        lines.append(
            f"The rounds also differ in {listed(others)}. Use --measure to look for that instead."
        )
    if held := study.other_factors:
        lines.append(f"Only the engine varies. These stay as in the later round: {listed(held)}.")
    return "\n".join(lines)


def step_text(bracket: Bracket) -> str:
    step, (good, *between, bad) = bracket.steps[-1], bracket.builds
    left = f"That leaves {count(len(between), 'build')} between {good} and {bad}."
    return f"{step.build} is {step.verdict}. {step.why or left}"


def bisect_text(result: Bisection) -> str:
    rows = [
        [step.build, step.verdict, str(step.trials), (step.why or step.round or "").split("\n")[0]]
        for step in result.steps
    ]
    steps = rows and table(["build", "verdict", "trials", "round, or why not"], rows)
    repro = result.repro and f"For a bug report:\n{indent(result.repro, '  ')}"
    return "\n\n".join(part for part in (result.summary, steps, repro) if part)
