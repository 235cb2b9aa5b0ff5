"""Finding a round's ladders, and measuring each rung."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from more_itertools import map_reduce

from whybench.analysis.core.scores import known_median, score_of
from whybench.analysis.ladder.answers import Answers
from whybench.analysis.ladder.figures import Ladder, Rung
from whybench.analysis.ladder.verdicts import LadderStep, findings_of
from whybench.analysis.speed.pairs import differing_factors
from whybench.records import Arm, Round, TestKey, Trial, Weights
from whybench.stats.estimates import Estimate

MAX_NATS = 700  # more would overflow a perplexity


def ladder_of(record: Round, trials: Sequence[Trial]) -> Ladder | None:
    """None unless some arms differ in their quant alone."""
    by_arm = map_reduce(trials, lambda trial: trial.arm)
    rungs, steps = [], []
    for arms in _ladders([arm for arm in record.arms if arm.weights and arm.name in by_arm]):
        top, *lower = everyone = [Answers(record, arm, by_arm[arm.name]) for arm in arms]
        passages = [key for key in top.logprobs if all(key in each.logprobs for each in everyone)]
        rungs.append(_rung(record, top, top, passages))
        for own in lower:
            change = own.score_change(top)
            rungs.append(_against(top, own, change, _rung(record, own, top, passages)))
            steps.append(LadderStep(top, own, rungs[-1], change))
    return Ladder(rungs=rungs, findings=findings_of(record, steps)) if rungs else None


def _ladders(arms: Sequence[Arm]) -> Iterator[list[Arm]]:
    """Each from the most bits to the fewest."""
    alike: defaultdict[str, list[list[Arm]]] = defaultdict(list)
    for arm in sorted(arms, key=lambda arm: -_weights(arm).bits_per_weight):
        ladders = alike[arm.requested.model_dump_json(include={"settings", "protocol"})]
        if own := next(
            (each for each in ladders if differing_factors(each[0], arm) == ("quant",)), None
        ):
            own.append(arm)
        else:
            ladders.append([arm])
    return (ladder for ladders in alike.values() for ladder in ladders if ladder[1:])


def _rung(record: Round, own: Answers, top: Answers, passages: Sequence[TestKey]) -> Rung:
    weights, score = _weights(own.arm), score_of(record, own.trials)
    logprobs = [value for key in passages for value in own.logprobs[key]]
    memory = (trial.telemetry.peak_memory_bytes for trial in own.trials)
    return Rung(
        arm=own.arm.name,
        model=own.arm.model,
        top=top.arm.name,
        quant=weights.quant,
        bits_per_weight=weights.bits_per_weight,
        size_bytes=weights.size_bytes,
        peak_memory_bytes=max(filter(None, memory), default=None),
        decode_tokens_per_s=known_median(trial.decode_tokens_per_s for trial in own.trials),
        prompt_tokens_per_s=known_median(trial.prompt_tokens_per_s for trial in own.trials),
        score=score.value,
        score_interval=score.interval,
        perplexity=math.exp(min(-fmean(logprobs), MAX_NATS)) if logprobs else None,
    )


def _against(top: Answers, own: Answers, change: Estimate | None, rung: Rung) -> Rung:
    compared, divergences = own.divergences(top)
    rung = rung.but(
        replies_compared=compared,
        identical_share=1 - len(divergences) / compared if compared else None,
        first_diverging_token=known_median(each.token for each in divergences),
        divergences=tuple(divergences),
    )
    if change:
        low, high = change.interval()
        interval = (max(-100, 100 * low), min(100, 100 * high))
        rung = rung.but(score_change=100 * change.value, score_change_interval=interval)
    if passages := tuple(own.drifts(top)):
        drift = Estimate.mean_of([p.drift for p in passages], [p.tokens for p in passages])
        rung = rung.but(passages=passages, drift=drift.value)
        if passages[1:]:
            low, high = drift.interval()
            rung = rung.but(drift_interval=(max(0, low), high))
    return rung


def _weights(arm: Arm) -> Weights:
    assert arm.weights
    return arm.weights
