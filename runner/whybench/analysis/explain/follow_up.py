"""The smallest round that would separate the candidates, and finding it among saved rounds."""

from collections.abc import Sequence
from statistics import fmean, median
from typing import get_args

from whybench.analysis.core.replies import replies_of
from whybench.analysis.explain.ablation import FollowUpTable
from whybench.analysis.explain.comparison import Comparison, run_command
from whybench.analysis.explain.request_diff import orders_of
from whybench.analysis.explain.results import Experiment
from whybench.analysis.explain.sides import Side, TestPair
from whybench.plan.config import Plan
from whybench.plan.follow_up import plan_follow_up
from whybench.records.round import Design, Order, Round, digest
from whybench.suites.contents import with_tests

EXACT_REPEATS = 2  # the second shows that each arm repeats itself
NOISY_REPEATS = range(5, 51)


def follow_up_plan(comparison: Comparison, earlier: FollowUpTable | None) -> Plan:
    """Plan a follow-up."""
    # After one that left the question open, it has all tests and more repeats.
    a, b = comparison.a, comparison.b
    fell_short = bool(earlier and not earlier.failures)
    pairs = _tests_to_run(comparison, whole_suite=fell_short)
    wanted = {pair.b.key for pair in pairs}
    suites = [
        with_tests(suite, tests)
        for suite in b.record.suites
        if (tests := [test for test in suite.tests if (suite.name, test.id) in wanted])
    ]
    # A sampled change that was luck must not be drawn again from the same seeds.
    used = [[side.record.id, side.record.design.seed] for side in (a, b)]
    fresh = int(digest([used, earlier and earlier.id])[:8], 16)
    seed = b.record.design.seed if a.greedy and b.greedy else fresh
    repeats = _repeats(comparison)
    if earlier and fell_short and not earlier.exact:
        repeats = max(2 * earlier.repeats, NOISY_REPEATS[0])
    design = Design(orders=_orders(comparison), repeats=repeats, seed=seed)
    return plan_follow_up(comparison.ablation, suites, design, [a.record.id, b.record.id])


def _is_steady(side: Side) -> bool:
    """Say whether nothing shows that its replies vary."""
    return side.greedy and all(len(replies_of(own)) == 1 for own in side.answered.values())


def _tests_to_run(comparison: Comparison, *, whole_suite: bool) -> list[TestPair]:
    """Choose the tests to run again. Where the order may matter, that is all of them."""
    score_change, sides = comparison.score_change, (comparison.a, comparison.b)
    pairs = [pair for pair in comparison.pairing.pairs if pair.a.answered and pair.b.answered]
    alone = all(_is_steady(side) and not side.arm.sent.prompt_cache for side in sides)
    if (
        whole_suite
        or not (score_change and score_change.exact and alone)
        or comparison.orders_differ
    ):
        return pairs
    reworded = [test.pair for test in comparison.shared if not test.pair.same_replies]
    return [test.pair for test in score_change.moved] or reworded or pairs


def _orders(comparison: Comparison) -> tuple[Order, ...]:
    a, b = comparison.a, comparison.b
    attached = a.arm.requested.url or b.arm.requested.url
    wanted = (*orders_of(b), *(orders_of(a) if comparison.orders_differ else ()))
    orders: list[Order] = [
        order
        for order in get_args(Order)
        if order in wanted and not (attached and order == "standalone")
    ]
    one_will_do = a.order_free and b.order_free
    return tuple(orders[:1] if one_will_do else orders) or ("fixed",)


def _repeats(comparison: Comparison) -> int:
    score_change = comparison.score_change
    if (
        not score_change
        or score_change.exact
        or (_is_steady(comparison.a) and _is_steady(comparison.b))
    ):
        return EXACT_REPEATS
    # Each of two factors that interact shows half of the change.
    needed = score_change.estimate.repeats_needed(
        score_change.runs, max(abs(score_change.estimate.value), 0.02) / 2
    )
    return min(max(needed or 0, NOISY_REPEATS[0]), NOISY_REPEATS[-1])


def experiment_of(comparison: Comparison, plan: Plan) -> Experiment:
    tests = {(suite.name, test.id) for suite in plan.suites for test in suite.tests}
    pairs = [pair for pair in comparison.pairing.pairs if pair.b.key in tests]
    trials = sum(len(planned.tests) for planned in plan.passes)
    return Experiment(
        arms=[arm.name for arm in plan.arms],
        tests=len(tests),
        trials=trials,
        seconds=_seconds(comparison, plan, pairs, trials),
        command=run_command(comparison),
    )


def _seconds(
    comparison: Comparison, plan: Plan, pairs: Sequence[TestPair], trials: int
) -> float | None:
    """Estimate the time, from what these tests and an engine's start took in the two rounds."""
    times = [t.total_s for p in pairs for t in (*p.a.answered, *p.b.answered) if t.total_s]
    if not times:
        return None
    starts = sum(len(p.tests) if p.order == "standalone" else 1 for p in plan.passes)
    starts += 2 * len(plan.arms)  # each is surveyed first
    pauses = [pause for side in (comparison.a, comparison.b) for pause in _pauses(side)]
    return trials * fmean(times) + starts * (median(pauses) if pauses else 0)


def _pauses(side: Side) -> list[float]:
    """Return the seconds between the end of each pass and the first trial of the next."""
    return [
        max(0, (after.started - before.started).total_seconds() - before.total_s)
        for before, after in zip(side.trials, side.trials[1:], strict=False)
        if after.pass_number == before.pass_number + 1
        if after.started and before.started and before.total_s
    ]


def is_follow_up(record: Round, comparison: Comparison) -> bool:
    """Say whether a round follows up this very pair of arms."""
    parents = tuple(dict.fromkeys([comparison.a.record.id, comparison.b.record.id]))
    if (record.kind, record.parents) != ("follow-up", parents):
        return False
    return [a.requested for a in record.arms] == [a.requested for a in comparison.ablation.arms()]
