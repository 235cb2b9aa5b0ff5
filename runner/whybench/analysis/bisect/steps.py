"""A bisection's steps, each of which is a round: its plan, its next batch, and its verdict.

The first step has the two ends, and is about the second. A later one is about its middle build.
"""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import Literal

from more_itertools import map_reduce

from whybench.analysis.bisect.study import MIN_CHANGE, BisectStudy, change_of, on_build, value_of
from whybench.analysis.core.replies import is_greedy
from whybench.analysis.stats.estimates import log_ratio
from whybench.analysis.stats.search import MAX_DRAWS, Search
from whybench.plan.config import Plan
from whybench.plan.follow_up import draws_of, plan_draws, plan_sweep, with_placebos
from whybench.records.round import LoadedRound, Pass, Trial
from whybench.records.settings import Record

REPEATS_A_BATCH, MAX_REPEATS = 6, 24  # of a speed, in ABBA blocks of two
SPEED_ALPHA = 0.01  # at each of four looks


class BisectStep(Record):
    build: str
    verdict: Literal["good", "bad", "skipped", "undecided", "unfinished"]
    round: str | None = None  # none if the build never started
    trials: int = 0
    why: str | None = None  # it, or a build beside it, could not be tried


def builds_of(step: LoadedRound) -> list[str]:
    return [arm.name for arm in step.record.arms]


def readings(study: BisectStudy, steps: Sequence[LoadedRound]) -> list[Trial]:
    return [t for step in steps for t in step.trials if value_of(t, study.measure) is not None]


def plan_step(study: BisectStudy, builds: Sequence[str]) -> Plan:
    """Plan a step. Unless it is exact, its passes come in batches, once its builds have loaded."""
    spec, suites = study.inherited.arms[1].requested, study.inherited.suites
    # The ends run three times each, to show that their difference is no accident.
    turns = [*builds, *builds[::-1], *builds] if builds[1:] else builds
    blank = Pass(number=0, arm="", order="picked", repeat=1, tests=range(study.test_count))
    passes = [blank.but(number=at, arm=build) for at, build in enumerate(turns, start=1)]
    return Plan(
        arms=[on_build(spec, study.engine, build) for build in builds],
        suites=suites,
        design=study.design.but(question=None if study.is_exact else "bisect"),
        passes=passes if study.is_exact else (),
        kind="follow-up",
    )


def next_passes(study: BisectStudy, step: LoadedRound, saved: Sequence[LoadedRound]) -> list[Pass]:
    """Return a step's next batch. There is none once it is settled, or is unlikely to be."""
    builds, record = builds_of(step), step.record
    if _failures(study, step):
        return []
    if study.measure == "speed":
        is_over = len(record.passes) >= MAX_REPEATS * len(builds) or _speed_half(study, step)
        return [] if is_over else plan_sweep(record, "speed", builds, [0], REPEATS_A_BATCH)
    search = _search(study, step, saved)
    if search.is_over or record.planned_trials >= MAX_DRAWS * len(builds):
        return []
    # A repeat that no step has used has fresh seeds, and a fresh placebo.
    so_far = record.but(passes=tuple(p for each in saved for p in each.record.passes))
    passes = plan_draws(record, builds, draws_of(so_far, search.pick(MAX_DRAWS)))
    return with_placebos(record, passes) if is_greedy(record.arms[0]) else passes


def judge(
    study: BisectStudy, step: LoadedRound, ends: LoadedRound, saved: Sequence[LoadedRound]
) -> BisectStep:
    builds, failures = builds_of(step), _failures(study, step)
    build = builds[len(builds) // 2]
    result = BisectStep(
        build=build, verdict="undecided", round=step.folder, trials=len(step.trials)
    )
    if step.stopped or not step.sealed or any(t.outcome == "ungraded" for t in step.trials):
        return result.but(verdict="unfinished")
    if step is not ends and build in failures:
        return result.but(verdict="skipped", why=failures[build])
    if failures:
        return result.but(why=" ".join(f"{name}: {why}" for name, why in failures.items()))
    if study.is_exact:
        changed = _changed_passes(study, step, ends)
        if step is ends and changed != {p.number for p in step.record.passes if p.arm == build}:
            return result
        return result.but(verdict="bad" if changed else "good")
    if study.measure == "speed":
        half = _speed_half(study, step)
    else:
        half = search.chain if (search := _search(study, step, saved)).has_found else None
    return result.but(verdict="bad" if half[-1] == build else "good") if half else result


def _failures(study: BisectStudy, step: LoadedRound) -> dict[str, str]:
    """Say why each build that would not load, or gave too few readings, is of no use."""
    read = Counter(trial.arm for trial in readings(study, [step]))
    planned = Counter(each.arm for each in step.record.passes for _ in each.tests)
    whys = {
        trial.arm: f": {step.record.reason_to_show(trial)}"
        for trial in step.trials
        if not trial.has_reply
    }
    return {
        arm.name: arm.failure or f"A trial gave no result{whys.get(arm.name, '.')}"
        for arm in step.record.arms
        if arm.failure or read[arm.name] < planned[arm.name] * (1 if study.is_exact else 0.5)
    }


def _changed_passes(study: BisectStudy, step: LoadedRound, ends: LoadedRound) -> set[int]:
    """Return those with a reply that is not A's, or with a figure at least halfway to B's."""
    good, bad = ({t.test_key: t for t in ends.trials if t.pass_number == n} for n in (1, 2))

    def is_changed(trial: Trial) -> bool:
        old, new = good[trial.test_key], bad[trial.test_key]
        own, whole = (study.direction * change_of(old, t, study.measure) for t in (trial, new))
        return own > 0 if study.measure == "replies" else 2 * own >= whole >= MIN_CHANGE

    return {trial.pass_number for trial in step.trials if is_changed(trial)}


def _speed_half(study: BisectStudy, step: LoadedRound) -> Sequence[str] | None:
    """Return the neighbours whose speeds differ most over the blocks, if that is no noise."""
    speeds: dict[str, dict[tuple[int, str], float]] = {build: {} for build in builds_of(step)}
    for trial in readings(study, [step]):
        speeds[trial.arm][trial.repeat, trial.order] = trial.decode_tokens_per_s or 0
    ratios = [
        (study.direction * found[0].value, found[0].p, (old, new))
        for old, new in pairwise(speeds)
        if (found := log_ratio(speeds[old], speeds[new]))
    ]
    size, p, half = max(ratios, default=(0, 1, None))
    return half if size >= MIN_CHANGE and p < SPEED_ALPHA else None


def _search(study: BisectStudy, step: LoadedRound, saved: Sequence[LoadedRound]) -> Search[str]:
    """Replay a step's bets. Earlier steps only tell it which tests carry the change."""
    assert study.carriers
    carriers = deepcopy(study.carriers)
    index = {key: at for at, key in enumerate(step.record.tests_by_key())}
    for each in (*(s for s in saved if s.record.created < step.record.created), step):
        search = Search(carriers, builds_of(each))
        draws = map_reduce(readings(study, [each]), lambda t: (t.repeat, index[t.test_key]))
        for (_, test), trials in sorted(draws.items()):
            search.observe(test, {t.arm: t.score or 0 for t in trials})
    return search
