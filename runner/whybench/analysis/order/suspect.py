"""What a study of one test shows: intrinsic, carry-over from another test, or position."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean

from whybench.analysis.core.replies import reply_of
from whybench.analysis.order import study as measures
from whybench.analysis.order.study import TOPICS, OrderedTrial, OrderMeasure, Study
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.stats.proportions import fisher_p, newcombe
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.units import listed

ALONE, PREFIX, PREDECESSOR, OTHER = "standalone", "after-prefix", "after-predecessor", "after-other"
SHARE_MARGIN = 0.25
ALPHA_WORSE, ALPHA_BETTER = 0.04, 0.01  # a suspect is suspected of doing worse
MIN_TO_JUDGE_NOISE = 10

Samples = Sequence[float]
SampleTest = Callable[[Samples, Samples], str]  # found, ruled-out or undecided
VERDICTS: dict[str, tuple[Verdict, Verdict]] = {
    "intrinsic": ("ruled-out", "ruled-out"),
    "carry-over": ("ruled-out", "found"),
    "position": ("found", "ruled-out"),
    "context": ("confounded", "confounded"),
    "undecided": ("undecided", "undecided"),
}


def suspect_findings(study: Study) -> list[Finding]:
    """Return the findings on the suspect's score, under its id, and on its speed and memory."""
    suspect = next(p.tests[-1] for p in study.passes.values())
    findings = _on_score(study, suspect) if study.tests[suspect].counts else []
    for measure in (measures.speed(study), measures.memory(study)):
        findings += _on_level(study, suspect, measure)
    return findings


def _on_score(study: Study, suspect: int) -> list[Finding]:
    runs = [run for run in study.runs if run.test == suspect and run.trial.score is not None]
    scores = _by_context([(run, run.trial.score or 0) for run in runs])
    name, before = study.name(suspect), _predecessor(study)
    fixed = [scores[context] for context in (ALONE, PREFIX, PREDECESSOR)]
    is_exact = study.is_repeatable and all(len(set(own)) == 1 for own in fixed)
    # One run of each can show that they are the same, and cannot show that a difference repeats.
    is_exact &= min(map(len, fixed)) > 1 or len({run.trial.score for run in runs}) == 1
    if _has_one_reply_per_seed(runs):
        answer, is_exact = "intrinsic", True
    else:
        answer = _answer(scores, _exactly if is_exact else _by_shares)
    culprit = before if answer == "carry-over" else None
    if is_exact and answer != "intrinsic" and scores[PREDECESSOR][0] == scores[ALONE][0]:
        earlier = _always_there(study, runs, scores[ALONE][0])
        if answer != "position":
            answer, culprit = "carry-over", " or ".join(earlier) or "the tests before it"
        elif len(earlier) == 1:  # it may be that test, from further back
            answer = "context"
    conclusion = {
        "intrinsic": f"The score of {name} is intrinsic: neither position nor carry-over moves it",
        "carry-over": f"Carry-over from {culprit} changes the score of {name}",
        "position": f"Its position changes the score of {name}",
        "context": f"The score of {name} depends on its position or on what ran before it",
        "undecided": f"Whether the score of {name} depends on what ran before it is undecided",
    }[answer]
    places = {
        ALONE: "alone",
        PREFIX: "after its original prefix",
        PREDECESSOR: f"after {before} only",
        OTHER: "after as many other tests",
    }
    means = {context: fmean(scores[context]) for context in places if scores[context]}
    told = [f"{100 * mean:.0f} {places[context]}" for context, mean in means.items()]
    summary = f"{conclusion}. It scored {listed(told)}." if told else f"{conclusion}."
    command = None
    if answer in ("context", "undecided") and study.tests[2:]:
        repeats = max(MIN_TO_JUDGE_NOISE, 2 * study.record.design.repeats)
        command = study.balanced() if is_exact else study.suspect(suspect, "--repeats", repeats)
    evidence: Evidence = {
        "notable": True,
        "test": name,
        "answer": answer,
        "after": culprit,
        "exact": is_exact,
        "means": means,
        "runs": {context: len(scores[context]) for context in means},
    }
    subject = study.tests[suspect].id
    return [
        study.finding(topic, subject, verdict, summary, command, **evidence)
        for topic, verdict in zip(TOPICS, VERDICTS[answer], strict=True)
    ]


def _on_level(study: Study, suspect: int, measure: OrderMeasure) -> list[Finding]:
    values = _by_context([(run, value) for run, value in measure.values if run.test == suspect])
    what = f"{measure.noun.capitalize()} of {study.name(suspect)}"
    if not (values[ALONE] and values[PREFIX]):
        return study.both(measure.subject, "undecided", f"{what} was not measured.", measured=False)
    answer = _answer(values, partial(_by_means, measure))
    change = fmean(values[PREFIX]) - fmean(values[ALONE])
    conclusion = {
        "intrinsic": f"which is within {measure.amount(measure.margin)}",
        "carry-over": f"by carry-over from {_predecessor(study)}",
        "position": "by its position",
        "context": "by its position or by what ran before it",
        "undecided": "which may be noise",
    }[answer]
    summary = f"{what} is {measure.change(change)} after its prefix than alone, {conclusion}."
    evidence: Evidence = {"change": measure.in_units(change), "notable": answer == "context"}
    return [
        study.finding(topic, measure.subject, verdict, summary, **evidence)
        for topic, verdict in zip(TOPICS, VERDICTS[answer], strict=True)
    ]


def _answer(values: defaultdict[str, list[float]], contrast: SampleTest) -> str:
    def compare(first: str, second: str = ALONE) -> str:
        return contrast(values[first], values[second]) if values[first] and values[second] else ""

    if (original := compare(PREFIX)) != "found":
        is_quiet = original == "ruled-out" and "found" not in map(compare, (PREDECESSOR, OTHER))
        return "intrinsic" if is_quiet else "undecided"
    after_one, after_many = compare(PREDECESSOR) == "found", compare(OTHER) == "found"
    if after_one and not after_many and compare(PREDECESSOR, OTHER) == "found":
        return "carry-over"
    if after_many and not after_one and compare(OTHER, PREDECESSOR) == "found":
        return "position"
    # Any test at all before it has the same effect.
    if after_one and after_many and compare(OTHER, PREDECESSOR) == "ruled-out":
        return "position" if contrast is _exactly else "context"
    return "context"


def _exactly(first: Samples, second: Samples) -> str:
    if set(first).isdisjoint(second):
        return "found"
    return "ruled-out" if set(first) == set(second) else "undecided"


def _by_shares(first: Samples, second: Samples) -> str:
    """Compare two samples as proportions. Partial credit is split at the mean of both."""
    middle = fmean([*first, *second])
    a, b = ((sum(score >= middle for score in own), len(own)) for own in (first, second))
    if fisher_p(a, b, lower=True) < ALPHA_WORSE or fisher_p(b, a, lower=True) < ALPHA_BETTER:
        return "found"
    is_close = max(map(abs, newcombe(a, b, 1 - 2 * ALPHA))) < SHARE_MARGIN
    return "ruled-out" if is_close else "undecided"


def _by_means(measure: OrderMeasure, first: Samples, second: Samples) -> str:
    a, b = Estimate.mean_of(first), Estimate.mean_of(second)
    gap = Estimate(a.value - b.value, math.hypot(a.stderr, b.stderr), min(a.df, b.df))
    alpha = ALPHA / 3 if abs(gap.value) >= measure.least else 0  # for score, speed and memory
    return gap.verdict(measure.margin, alpha)


def _by_context(values: Sequence[tuple[OrderedTrial, float]]) -> defaultdict[str, list[float]]:
    grouped = defaultdict[str, list[float]](list)
    for run, value in values:
        grouped[run.trial.order].append(value)
    return grouped


def _has_one_reply_per_seed(runs: Sequence[OrderedTrial]) -> bool:
    """Say whether each seed gave one reply in every context, which is exact even when sampled."""
    replies, contexts = defaultdict(set), defaultdict(set)
    for trial in (run.trial for run in runs):
        replies[trial.repeat].add((reply_of(trial), trial.score))
        contexts[trial.repeat].add(trial.order)
    compared = sum({ALONE, PREFIX} <= own for own in contexts.values())
    return compared > 1 and all(len(own) == 1 for own in replies.values())


def _always_there(study: Study, runs: Sequence[OrderedTrial], usual: float) -> list[str]:
    """Return the tests that ran whenever the suspect departed, and never when it did not."""
    prefixes = [(r.trial.score, set(study.passes[r.trial.pass_number].tests[:-1])) for r in runs]
    departing = [tests for score, tests in prefixes if score != usual]
    innocent = {test for score, tests in prefixes if score == usual for test in tests}
    always = set.intersection(*departing) if departing else set()
    return [study.name(test) for test in sorted(always - innocent)]


def _predecessor(study: Study) -> str:
    return study.name(next(p.tests[0] for p in study.passes.values() if p.order == PREDECESSOR))
