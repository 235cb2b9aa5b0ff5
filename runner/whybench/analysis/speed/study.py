"""From a round's trials to its speeds, their ratios, and what may be claimed of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from whybench.analysis.speed import claims
from whybench.analysis.speed.pairs import ArmPair, pairs_among, same_engine
from whybench.analysis.speed.results import METRICS, Metric, Ratio, SpeedComparison, SpeedStudy
from whybench.analysis.speed.timings import Timings, speed_tests
from whybench.analysis.stats.estimates import ALPHA, REPEATS_A_BLOCK, Estimate, holm, log_ratio
from whybench.records.finding import Verdict
from whybench.records.round import Arm, Round, Trial
from whybench.records.suite import TestKey

USUAL_REPEATS, MAX_REPEATS = 20, 10_000
LOG_MARGIN = math.log1p(claims.MARGIN)


class _Measured(NamedTuple):
    test: TestKey
    prompt_tokens: int | None
    metric: Metric
    log_ratio: Estimate
    blocks: int


def speed_of(record: Round, trials: Sequence[Trial]) -> SpeedStudy | None:
    """Compare the arms' speeds. Without speed tests, only unmatched engines are remarked on."""
    by_arm = map_reduce(trials, lambda trial: trial.arm)
    arms = [record.with_host(arm) for arm in record.arms if arm.name in by_arm]
    if not arms:
        return None
    if not speed_tests(record):
        is_untimed = record.is_imported and not any(trial.total_s for trial in trials)
        return None if is_untimed else _unmatched_engines(record, arms)
    timings = {arm.name: Timings(record, arm, by_arm[arm.name]) for arm in arms}
    pairs = pairs_among(arms)
    refusals = {pair.subject: claims.confounds(record, pair, timings) for pair in pairs}
    measured = [[] if refusals[pair.subject] else list(_measure(pair, timings)) for pair in pairs]
    comparisons, findings = [], []
    for pair, own, ratios in zip(pairs, measured, _judge_ratios(measured), strict=True):
        if refusal := refusals[pair.subject]:
            comparisons.append(_comparison(pair, "confounded"))
            findings.append(claims.refuse_claim(record, pair, refusal))
        else:
            verdict = claims.overall([ratio.verdict for ratio in ratios])
            comparisons.append(comparison := _comparison(pair, verdict, ratios))
            findings.append(claims.claim(record, pair, comparison, timings, _repeats_needed(own)))
    return SpeedStudy(
        speeds=[row for each in timings.values() for row in each.rows()],
        comparisons=comparisons,
        findings=[*findings, *claims.across_models(list(zip(pairs, comparisons, strict=True)))],
    )


def _unmatched_engines(record: Round, arms: Sequence[Arm]) -> SpeedStudy | None:
    if all(same_engine(arms[0], arm) for arm in arms):
        return None
    # Settings and protocols multiply the arms, and would repeat one finding for each.
    loads: dict[object, Arm] = {}
    for arm in arms:
        spec = arm.requested
        launch = (spec.settings.kv_cache_type, spec.settings.speculative, arm.host)
        loads.setdefault((arm.model, spec.quant, spec.engine, spec.url, spec.launch, *launch), arm)
    refused = [
        (pair, refusal)
        for pair in pairs_among(list(loads.values()))
        if (refusal := claims.quant_objections(pair))
    ]
    if not refused:
        return None
    return SpeedStudy(
        comparisons=[_comparison(pair, "confounded") for pair, _ in refused],
        findings=[claims.refuse_claim(record, *each, "--config", "speed") for each in refused],
    )


def _measure(pair: ArmPair, timings: Mapping[str, Timings]) -> Iterator[_Measured]:
    a, b = timings[pair.a.name], timings[pair.b.name]
    for test in a.values:
        prompt_tokens = a.prompt_tokens(test)
        for metric in METRICS:
            if found := log_ratio(a.values[test][metric], b.values[test][metric]):
                yield _Measured(test, prompt_tokens, metric, *found)


def _judge_ratios(measured: Sequence[Sequence[_Measured]]) -> list[list[Ratio]]:
    """Return every pair's ratios, corrected together."""
    p_values = iter(holm([each.log_ratio.p for own in measured for each in own]))

    def judge(each: _Measured) -> Ratio:
        estimate, (suite, test) = each.log_ratio, each.test
        is_found = next(p_values) < ALPHA
        return Ratio(
            suite=suite,
            test=test,
            prompt_tokens=each.prompt_tokens,
            metric=each.metric,
            ratio=math.exp(estimate.value),
            interval=tuple(map(math.exp, estimate.interval())) if each.blocks > 1 else None,
            blocks=each.blocks,
            verdict="found" if is_found else estimate.verdict(LOG_MARGIN, alpha=0),
        )

    return [[judge(each) for each in own] for own in measured]


def _repeats_needed(measured: Sequence[_Measured]) -> int:
    """Return the repeats in which the noisiest figure would show its difference, or the margin."""
    blocks = [
        each.log_ratio.repeats_needed(each.blocks, max(LOG_MARGIN, abs(each.log_ratio.value)))
        for each in measured
        if each.blocks > 1
    ]
    return min(MAX_REPEATS, max([USUAL_REPEATS, *(REPEATS_A_BLOCK * n for n in blocks if n)]))


def _comparison(pair: ArmPair, verdict: Verdict, ratios: Sequence[Ratio] = ()) -> SpeedComparison:
    return SpeedComparison(
        a=pair.a.name,
        b=pair.b.name,
        model=pair.a.model,
        factors=pair.factors,
        verdict=verdict,
        ratios=ratios,
    )
