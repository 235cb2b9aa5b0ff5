"""The run that `--run` would make: a new follow-up or more of a saved one, and its likely size."""

import math
from dataclasses import dataclass
from typing import get_args

from whybench.analysis.core.duration import seconds_for
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.follow_up import FollowUp
from whybench.analysis.explain.request_diff import orders_of
from whybench.analysis.explain.results import Experiment, GateRule
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.steering import Steering
from whybench.analysis.explain.table import unfinished_passes
from whybench.records.digest import digest
from whybench.records.finding import Command
from whybench.records.round import Design, LoadedRound, Order, Pass, Stage
from whybench.suites.contents import suites_of

# What each halving of a search takes, in the median of benchmarks/exam_of_causes.py.
LIKELY_DRAWS, LIKELY_BATCHES = 24, 4


@dataclass(frozen=True)
class NextRun:
    follow_up: FollowUp
    passes: list[Pass]  # to add. There are none if it has yet to finish those that it has

    @property
    def is_new(self) -> bool:
        return not self.follow_up.record.passes

    @property
    def to_run(self) -> list[Pass]:
        return self.passes or unfinished_passes(self.follow_up.loaded)

    @property
    def stage(self) -> Stage | None:
        return self.to_run[0].stage

    def experiment(self, command: Command) -> Experiment:
        """Say how large it is likely to be. It stops sooner or later than that, once settled."""
        comparison, search = self.follow_up.comparison, self.follow_up.search
        passes, stage = self.to_run, self.stage
        trials = sum(len(each.tests) for each in passes)
        starts = sum(len(each.tests) if each.order == "standalone" else 1 for each in passes)
        change = comparison.score_change
        leads_to_search = stage == "exact" and change and change.churn and change.moved
        if search and not search.is_over and (stage == "search" or leads_to_search):
            halvings = max(1, math.ceil(math.log2(len(search.state.chain) - 1)))
            runs = halvings * len({*search.state.setups})
            if stage == "search":
                trials = starts = 0
            trials, starts = trials + runs * LIKELY_DRAWS, starts + runs * LIKELY_BATCHES
        starts += 2 * len(self.follow_up.record.arms) * self.is_new  # each is tried out first
        keys = list(self.follow_up.record.tests_by_key())
        tests = {keys[at] for each in passes for at in each.tests}
        pairs = [pair for pair in comparison.answered if pair.b.key in tests]
        seen = [trial for pair in pairs for trial in (*pair.a.answered, *pair.b.answered)]
        seconds = seconds_for(seen, trials)
        if seconds is not None:
            seconds += seconds_for(comparison.b.trials, 0, starts) or 0
        return Experiment(
            arms=list(dict.fromkeys(each.arm for each in passes)),
            tests=len(tests),
            trials=trials,
            seconds=seconds,
            command=command.taking(seconds),
        )


def next_run(
    diagnosis: Diagnosis,
    rule: GateRule | None = None,
    *,
    insist: bool = False,
    seconds_left: float | None = None,
) -> NextRun | None:
    """Plan the run that would tell most, for a gate if there is a `rule`.

    `insist` looks for causes although no change was seen, since two may cancel.
    """
    comparison = diagnosis.comparison
    if not (comparison.switches and comparison.answered):
        return None
    blank = _blank(diagnosis, rule)
    wanted = blank.record.design.but(seed=0)
    alike = (f for f in diagnosis.follow_ups if f.record.design.but(seed=0) == wanted)
    follow_up = next((each for each in alike if each.has_all_tests), blank)
    steering = Steering(diagnosis, follow_up, seconds_left)
    if any(arm.failure for arm in follow_up.record.arms):
        is_stuck = not steering.for_gate() if rule else insist and not steering.for_score()
        if is_stuck and (rule or _has_undecided(diagnosis)):  # what was missing may be back
            follow_up = blank
            steering = Steering(Diagnosis(comparison), blank, seconds_left)
    passes = steering.for_gate() if rule else _for_explain(steering, insist=insist)
    if passes and unfinished_passes(follow_up.loaded):
        return NextRun(follow_up, [])
    return NextRun(follow_up, passes) if passes else None


def _for_explain(steering: Steering, *, insist: bool) -> list[Pass]:
    on_score, follow_up = steering.for_score(), steering.follow_up
    is_begun = bool(unfinished_passes(follow_up.loaded))
    if on_score and (follow_up.comparison.has_moved or on_score[0].stage == "exact" or is_begun):
        return on_score
    if (on_speed := steering.for_speed()) or not insist:
        return on_speed
    return on_score or (steering.table() if _has_undecided(steering.diagnosis) else [])


def _has_undecided(diagnosis: Diagnosis) -> bool:
    """Say whether a factor is neither named nor cleared. Two rounds clear none of several."""
    verdicts = [f.verdict for f in diagnosis.causes if f.topic == "cause" and f.subject != "noise"]
    may_cancel = len(diagnosis.comparison.switches) > 1 and not diagnosis.follow_up
    return may_cancel or bool({"undecided", "confounded"}.intersection(verdicts))


def next_passes(follow_up: FollowUp, seconds_left: float | None) -> list[Pass]:
    """Return the batch that a running follow-up of `explain` goes on with."""
    steering = Steering(Diagnosis(follow_up.comparison, [follow_up]), follow_up, seconds_left)
    is_on_speed = follow_up.record.passes[-1].stage == "speed"
    return steering.for_speed() if is_on_speed else steering.for_score()


def _blank(diagnosis: Diagnosis, rule: GateRule | None) -> FollowUp:
    """Return a follow-up that has no passes yet."""
    comparison = diagnosis.comparison
    a, b = comparison.a, comparison.b
    tests = {pair.b.key: pair.b.test for pair in comparison.answered}
    # A sampled change that was luck must not be drawn again from the same seeds.
    used = [a.record, b.record, *(each.record for each in diagnosis.follow_ups)]
    fresh = int(digest([[record.id, record.design.seed] for record in used])[:8], 16)
    design = Design(
        orders=_orders(comparison),
        repeats=1,
        seed=b.record.design.seed if a.greedy and b.greedy else fresh,
        question="gate" if rule else "cause",
        compares=(_address(a), _address(b)),
        threshold=rule.threshold if rule else None,
        strict=bool(rule and rule.strict),
    )
    record = b.record.but(
        kind="follow-up",
        parents=tuple(dict.fromkeys([a.record.id, b.record.id])),
        design=design,
        arms=tuple(comparison.ablation.arms()[: 2 if rule else None]),
        suites=suites_of(b.record.suites, tests),
        passes=(),
    )
    return FollowUp(comparison, LoadedRound("", record, ()))


def _address(side: Side) -> str:
    """Name a side for good. A round's name may pass to a later one, so its id is used."""
    is_elsewhere = side.whole_round not in (side.record.name, side.record.id)
    return f"{side.whole_round if is_elsewhere else side.record.id}:{side.arm.name}"


def _orders(comparison: Comparison) -> tuple[Order, ...]:
    """Return B's first order, or all where the order may be a cause or is known to matter."""
    a, b = comparison.a, comparison.b
    attached = a.arm.requested.url or b.arm.requested.url
    wanted = (*orders_of(b), *(orders_of(a) if comparison.orders_differ else ()))
    orders: list[Order] = [
        order
        for order in get_args(Order)
        if order in wanted and not (attached and order == "standalone")
    ]
    matters = comparison.orders_differ or any(side.exact and not side.steady for side in (a, b))
    return tuple(orders if matters else orders[:1]) or ("fixed",)
