"""Which passes a study of a suspect runs next, until its question is settled."""

from collections import Counter

from whybench.analysis.order.study import Study
from whybench.analysis.order.suspect import open_contexts
from whybench.plan.config import Plan
from whybench.plan.schedule import numbered_after
from whybench.plan.suspects import EXACT_REPEATS, plan_suspect
from whybench.records.round import Arm, LoadedRound, Pass

MIN_BATCH = 2  # repeats
GROWTH = 0.2  # of the repeats so far. A judge is loaded for each batch, so they must be few
USUAL_REPEATS = 25  # of all four contexts cost about as much as a study whose replies vary


def next_suspect_passes(loaded: LoadedRound) -> list[Pass]:
    """Return the next batch: more repeats of the contexts that are still open for each arm."""
    record = loaded.record
    wanted = {key for arm in record.arms if not arm.failure for key in _wanted(loaded, arm)}
    wanted -= {(planned.arm, planned.order, planned.repeat) for planned in record.passes}
    whole = plan_suspect([arm.requested for arm in record.arms], record.design, record.suites)
    batch = (p for p in whole if (p.arm, p.order, p.repeat) in wanted)
    return numbered_after(record, batch)


def likely_passes(plan: Plan, loaded: LoadedRound) -> list[Pass]:
    """Return as many passes as a study that follows up the `loaded` round is likely to run."""
    names = {arm.name for arm in plan.arms}
    arms = [arm for arm in loaded.record.arms if arm.name in names] or loaded.record.arms
    is_exact = all(s.is_repeatable and not s.is_noisy for s in (_study(loaded, a) for a in arms))
    repeats = min(plan.design.repeats, EXACT_REPEATS if is_exact else USUAL_REPEATS)
    return list(plan_suspect(plan.arms, plan.design.but(repeats=repeats), plan.suites))


def _wanted(loaded: LoadedRound, arm: Arm) -> set[tuple[str, str, int]]:
    planned = Counter(each.order for each in loaded.record.passes if each.arm == arm.name)
    contexts = open_contexts(_study(loaded, arm), max(planned.values()))
    done = min((planned[context] for context in contexts), default=0)
    last = done + max(MIN_BATCH, int(GROWTH * done))
    return {(arm.name, context, repeat) for context in contexts for repeat in range(1, last + 1)}


def _study(loaded: LoadedRound, arm: Arm) -> Study:
    return Study(loaded.record, arm, [trial for trial in loaded.trials if trial.arm == arm.name])
