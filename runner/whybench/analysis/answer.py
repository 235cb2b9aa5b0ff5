"""Which arm did best, whether its lead is real, and which to run: docs/methods/statistics.md."""

from collections.abc import Mapping, Sequence
from math import comb
from statistics import fmean
from typing import Literal

from whybench.analysis.core.scores import marked_share, marked_tests, mean_per_test
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.records.round import Round, Trial
from whybench.records.settings import Record

Cost = Literal["peak_memory_bytes", "trial_s", "completion_tokens"]
Costs = Mapping[Cost, Mapping[str, float | None]]  # by arm; the cost that matters most comes first
MIN_SAVING = 0.1  # a smaller one may be noise, and is not worth any points
MAX_GAP = 5  # points that a saving may cost. With few tests, even a poor arm is not proven worse
MIN_COVERAGE = 0.5  # of the fullest arm's tests. An arm that failed early would leave too few
DIGITS = 9  # scores that agree in so many are tied


class Standing(Record):
    """One arm against the best, on the tests that all compared arms have."""

    arm: str
    score: float
    gap: float = 0  # in points below the best
    gap_interval: tuple[float, float] | None = None  # 95%, for other tests like these
    p: float | None = None  # corrected for the number of pairs of arms
    is_worse: bool = False  # it would score below the best on other tests like these


class Answer(Record):
    """It names no arm unless two or more were scored on the same tests."""

    best: str | None = None
    lead_is_real: bool = False  # over every other arm that was compared
    recommended: str | None = None  # the cheapest arm that came close and is not proven worse
    saves: Cost | None = None  # what that saves, if it is not the best
    costs_compared: tuple[Cost, ...] = ()
    smaller: str | None = None  # the best arm that needs less memory than the recommended one
    tests: int = 0
    standings: tuple[Standing, ...] = ()  # the best first
    not_compared: tuple[str, ...] = ()  # the arms that were scored on too few tests


def answer_of(record: Round, by_arm: Mapping[str, Sequence[Trial]], costs: Costs) -> Answer:
    """Compare each arm with the one that scored best, test by test."""
    points = {key: test.points for key, test in record.tests_by_key().items() if test.counts}
    means = {a: mean_per_test(t for t in own if t.test_key in points) for a, own in by_arm.items()}
    least = max(1, MIN_COVERAGE * max(map(len, means.values())))
    means = {arm: own for arm, own in means.items() if len(own) >= least}
    not_compared = tuple(arm for arm in by_arm if arm not in means)
    shared = {key: points[key] for key in points if all(key in own for own in means.values())}
    if len(means) < 2 or not shared:
        return Answer(not_compared=not_compared)
    marked = marked_tests(record, (trial for arm in means for trial in by_arm[arm]))
    scores = {arm: [own[key] for key in shared] for arm, own in means.items()}
    best, *others = standings = _standings(scores, [*shared.values()], marked_share(shared, marked))
    # An arm that failed on some tests may look cheap for that reason alone.
    whole = [each for each in standings if len(means[each.arm]) >= len(means[best.arm])]
    close = [each.arm for each in whole if not each.is_worse and each.gap <= MAX_GAP]
    recommended, saves, compared = _cheapest(close, costs)
    return Answer(
        best=best.arm,
        lead_is_real=all(each.is_worse for each in others),
        recommended=recommended,
        saves=saves,
        costs_compared=compared,
        smaller=_best_smaller(recommended, whole, costs.get("peak_memory_bytes", {})),
        tests=len(shared),
        standings=standings,
        not_compared=not_compared,
    )


def _standings(
    scores: Mapping[str, Sequence[float]], points: Sequence[float], marked: float
) -> list[Standing]:
    totals = {arm: round(100 * fmean(own, points), DIGITS) for arm, own in scores.items()}
    best, *others = sorted(totals, key=lambda arm: -totals[arm])
    leads = ([a - b for a, b in zip(scores[best], scores[arm], strict=True)] for arm in others)
    gaps = [Estimate.of_changes(lead, points, marked=marked) for lead in leads]
    # The best was picked after the fact, so every pair of arms counts as a test that was made.
    p_values = holm([*(gap.p for gap in gaps), *[1] * comb(len(others), 2)])
    return [
        Standing(arm=best, score=totals[best]),
        *(
            Standing(
                arm=arm,
                score=totals[arm],
                gap=totals[best] - totals[arm],
                gap_interval=[max(-100, min(100, 100 * end)) for end in gap.interval()],
                p=p,
                is_worse=p < ALPHA,
            )
            for arm, gap, p in zip(others, gaps, p_values, strict=False)
        ),
    ]


def _cheapest(best_first: Sequence[str], costs: Costs) -> tuple[str, Cost | None, list[Cost]]:
    """Narrow the arms by one cost after another. A cost that one of them lacks decides nothing."""
    left, saves, compared = list(best_first), None, []
    for cost, by_arm in costs.items():
        known = {arm: value for arm in left if (value := by_arm[arm])}
        if len(known) == len(left):
            compared.append(cost)
            left = [arm for arm in left if known[arm] * (1 - MIN_SAVING) < min(known.values())]
            saves = saves or (None if left[0] == best_first[0] else cost)
    return left[0], saves, compared


def _best_smaller(
    arm: str, standings: Sequence[Standing], memory: Mapping[str, float | None]
) -> str | None:
    limit = (memory.get(arm) or 0) * (1 - MIN_SAVING)
    return next((each.arm for each in standings if 0 < (memory.get(each.arm) or 0) <= limit), None)
