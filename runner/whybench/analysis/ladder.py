"""One model at several quants, each against the finest. See docs/methods/studies.md."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from more_itertools import map_reduce

from whybench.analysis.core.replies import is_greedy, replies_of, reply_of, shared_length
from whybench.analysis.core.scores import (
    known_median,
    marked_share,
    marked_tests,
    mean_per_test,
    score_of,
)
from whybench.analysis.speed.pairs import differing_factors
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.records.finding import Finding, Verdict
from whybench.records.round import Arm, Round, Trial, Weights
from whybench.records.settings import Record
from whybench.records.suite import TestKey

MAX_NATS = 700  # more would overflow a perplexity
MARGIN = 2.0  # points, as the gate's
ROUNDING = 1e-9


class RungDivergence(Record):
    """A greedy reply that is not the top rung's."""

    suite: str
    test: str
    token: int | None  # the first that differs, from 1; None if the tokens were not kept


class Drift(Record):
    """How one passage's log-probabilities differ from the top rung's, in nats a token."""

    suite: str
    test: str
    tokens: int
    drift: float  # the mean absolute difference
    change: float  # the mean difference: below zero, this rung finds the passage less likely


class Rung(Record):
    arm: str
    model: str
    top: str  # the arm with the most bits on this rung's ladder; a round may hold several ladders
    quant: str
    bits_per_weight: float
    size_bytes: int
    peak_memory_bytes: int | None
    decode_tokens_per_s: float | None  # medians over the trials
    prompt_tokens_per_s: float | None
    score: float | None
    score_interval: tuple[float, float] | None  # 95%, for other tests like these
    perplexity: float | None  # of the passages that every rung has
    # The rest is against the top rung, and unset on it.
    score_change: float | None = None  # in points, on the tests that both have
    score_change_interval: tuple[float, float] | None = None  # 95%, for other tests like these
    replies_compared: int = 0  # only greedy ones are
    identical_share: float | None = None
    first_diverging_token: float | None = None  # the median, among the replies that differ
    divergences: tuple[RungDivergence, ...] = ()
    drift: float | None = None  # over all the passages' tokens
    drift_interval: tuple[float, float] | None = None  # 95%, for other passages like these
    passages: tuple[Drift, ...] = ()


class Ladder(Record):
    rungs: tuple[Rung, ...] = ()  # ladder by ladder, each from the top down
    findings: tuple[Finding, ...] = ()


class Answers:
    def __init__(self, record: Round, arm: Arm, trials: Sequence[Trial]) -> None:
        self.arm, self.trials, self.is_greedy = arm, trials, is_greedy(arm)
        tests = self._tests = record.tests_by_key()
        self._means = mean_per_test(t for t in trials if tests[t.test_key].counts)
        self._marked = marked_tests(record, trials)
        replied = (t for t in trials if t.has_reply and not tests[t.test_key].measure)
        self._replies = map_reduce(replied, lambda trial: trial.test_key)
        self.logprobs: dict[TestKey, tuple[float, ...]] = {}
        for trial in trials:
            if tests[trial.test_key].measure == "likelihood" and any(trial.logprobs[:1]):
                self.logprobs.setdefault(trial.test_key, trial.logprobs[0])

    @property
    def repeats_itself(self) -> bool | None:
        """Say if every test that ran again gave the same reply. None if some never ran again."""
        runs = self._replies.values()
        if any(len(replies_of(own)) > 1 for own in runs):
            return False
        return True if runs and all(own[1:] for own in runs) else None

    def score_change(self, top: "Answers") -> Estimate | None:
        shared = [key for key in self._means if key in top._means]
        changes = [self._means[key] - top._means[key] for key in shared]
        points = {key: self._tests[key].points for key in shared}
        marked = marked_share(points, self._marked | top._marked)
        return Estimate.of_changes(changes, [*points.values()], marked=marked) if shared else None

    def divergences(self, top: "Answers") -> tuple[int, list[RungDivergence]]:
        """Return the number of replies compared, each from the first run that both have."""
        pairs = list(self._like_runs(top)) if self.is_greedy and top.is_greedy else []
        return len(pairs), [
            RungDivergence(suite=ours.suite, test=ours.test, token=_first_difference(ours, theirs))
            for ours, theirs in pairs
            if reply_of(ours) != reply_of(theirs)
        ]

    def drifts(self, top: "Answers") -> Iterator[Drift]:
        for (suite, test), ours in self.logprobs.items():
            if len(theirs := top.logprobs.get((suite, test), ())) == len(ours):
                gaps = [one - other for one, other in zip(ours, theirs, strict=True)]
                drift, change = fmean(map(abs, gaps)), fmean(gaps)
                yield Drift(suite=suite, test=test, tokens=len(gaps), drift=drift, change=change)

    def _like_runs(self, top: "Answers") -> Iterator[tuple[Trial, Trial]]:
        for key, own in self._replies.items():
            theirs = {(trial.order, trial.repeat): trial for trial in top._replies.get(key, ())}
            ours = next((trial for trial in own if (trial.order, trial.repeat) in theirs), None)
            if ours and not ours.logprobs:  # an option chosen by its likelihood is no reply
                yield ours, theirs[ours.order, ours.repeat]


def _first_difference(a: Trial, b: Trial) -> int | None:
    """Return the first token that differs. None for conversations, whose early ones are lost."""
    if a.turns or b.turns or a.tokens == b.tokens:
        return None
    return 1 + shared_length(a.tokens, b.tokens)


def ladder_of(record: Round, trials: Sequence[Trial]) -> Ladder | None:
    """Analyse the quant ladders. None unless some arms differ in their quant alone."""
    by_arm = map_reduce(trials, lambda trial: trial.arm)
    rungs, steps = [], []
    for arms in _ladders([arm for arm in record.arms if arm.weights and arm.name in by_arm]):
        top, *lower = everyone = [Answers(record, arm, by_arm[arm.name]) for arm in arms]
        passages = [key for key in top.logprobs if all(key in each.logprobs for each in everyone)]
        rungs.append(_rung(record, top, top, passages))
        for own in lower:
            change = own.score_change(top)
            rungs.append(_against(top, own, change, _rung(record, own, top, passages)))
            if change:
                steps.append(LadderStep(top, own, rungs[-1], change))
    p_values = holm([step.change.p for step in steps])
    findings = [_finding(record, step, p) for step, p in zip(steps, p_values, strict=True)]
    return Ladder(rungs=rungs, findings=findings) if rungs else None


def _ladders(arms: Sequence[Arm]) -> Iterator[list[Arm]]:
    """Yield each ladder's arms, from the most bits to the fewest."""
    alike: defaultdict[str, list[list[Arm]]] = defaultdict(list)
    for arm in sorted(arms, key=lambda arm: -_weights(arm).bits_per_weight):
        ladders = alike[arm.requested.model_dump_json(include={"settings", "protocol"})]
        fitting = (each for each in ladders if differing_factors(each[0], arm) == ("quant",))
        if own := next(fitting, None):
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


class LadderStep(NamedTuple):
    """From the top rung down to another."""

    top: Answers
    own: Answers
    rung: Rung
    change: Estimate  # of the score, from 0 to 1


def _finding(record: Round, step: LadderStep, p: float) -> Finding:
    """Judge one step. A small `p` says that its change would show on other tests like these."""
    top, own, rung, change = step
    repeats = {each.is_greedy and each.repeats_itself for each in (top, own)}
    is_exact, is_level, command = repeats == {True}, abs(change.value) < ROUNDING, None
    gap = f"{abs(100 * change.value):.1f} points {'above' if change.value > 0 else 'below'}"
    lower, upper = map(record.label_of, (rung.arm, rung.top))
    summary = f"{lower} scores {'the same as' if is_level else gap} {upper}"
    verdict: Verdict
    if rung.identical_share == 1 and is_level:
        verdict, summary = "ruled-out", f"{summary}, with the same replies word for word."
    elif p < ALPHA:
        verdict, summary = "found", f"{summary}, and the gap should hold on similar tests."
    elif is_exact:
        verdict = "ruled-out" if is_level else "found"
        summary += " on these tests, in every repeat. On similar tests, either could be ahead."
    elif change.verdict(MARGIN / 100, alpha=0) == "ruled-out":
        verdict, summary = "ruled-out", f"{summary}. The true gap is under {MARGIN:g} points."
    elif False in repeats:
        verdict = "undecided"
        summary += ", but replies vary from run to run. It takes more tests to tell."
    else:
        verdict, summary = "undecided", f"{summary}, but one run is too few to be sure."
        if not is_level:
            command = record.repeat_command(None, "--repeats", max(2, record.design.repeats))
    figures = {"top", "score_change", "score_change_interval", "identical_share", "drift"}
    evidence = rung.model_dump(mode="json", include=figures)
    evidence |= {"exact": is_exact, "arms": [rung.top, rung.arm]}
    return Finding.of("cause", "quant", verdict, summary, command, rung.arm, **evidence)
