"""What a study of one test shows: intrinsic, carry-over from another test, or position."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from more_itertools import map_reduce

from whybench.analysis.core.replies import replies_of
from whybench.analysis.order import measures
from whybench.analysis.order.measures import OrderMeasure
from whybench.analysis.order.study import EITHER_CAUSE, TOPICS, OrderedTrial, Study
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.analysis.stats.paired import higher_p, within_p
from whybench.plan.suspects import EXACT_REPEATS, MOST_REPEATS
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import PassOrder
from whybench.units import count, listed

CONTEXTS: tuple[PassOrder, ...] = ("standalone", "after-prefix", "after-predecessor", "after-other")
ALONE, PREFIX, PREDECESSOR, OTHER = CONTEXTS
MARGIN = 0.25  # of the suspect's own score
ALPHA_WORSE, ALPHA_BETTER = 0.04, 0.01  # a suspect is suspected of doing worse
LONG_REPLY_TOKENS = 200  # two such replies are not the same by chance

Samples = Mapping[int, float]  # by repeat
Contexts = defaultdict[str, dict[int, float]]
SampleTest = Callable[[Samples, Samples], str]  # found, ruled-out or undecided
VERDICTS: dict[str, tuple[Verdict, Verdict]] = {
    "intrinsic": ("ruled-out", "ruled-out"),
    "carry-over": ("ruled-out", "found"),
    "position": ("found", "ruled-out"),
    "context": ("confounded", "confounded"),
    "undecided": ("undecided", "undecided"),
}


@dataclass(frozen=True)
class _Reading:
    """What the suspect's scores say so far."""

    runs: list[OrderedTrial]
    scores: Contexts
    answer: str
    is_exact: bool = False
    culprit: str | None = None


def suspect_findings(study: Study) -> list[Finding]:
    """Return the findings on the suspect's score, under its id, and on its speed and memory."""
    suspect = _suspect(study)
    findings = _on_score(study, suspect) if study.tests[suspect].counts else []
    for measure in (measures.speed(study), measures.memory(study)):
        findings += _on_level(study, suspect, measure)
    return findings


def open_contexts(study: Study, repeats: int) -> tuple[PassOrder, ...]:
    """Return the contexts that need more runs after so many repeats. None do once it is settled.

    Whether the prefix matters at all is asked first, since that takes half of the trials.
    """
    reading = _read(study)
    scores, runs = reading.scores, reading.runs
    if reading.is_exact:
        is_sure = repeats >= EXACT_REPEATS or (reading.answer == "intrinsic" and _are_long(runs))
        return () if is_sure else CONTEXTS
    may_be_exact = not study.is_noisy if study.is_repeatable else _has_one_reply_a_seed(runs)
    if may_be_exact and repeats < EXACT_REPEATS:
        return CONTEXTS
    if reading.answer == "undecided":
        is_failing = repeats >= EXACT_REPEATS and not (scores[ALONE] and scores[PREFIX])
        return () if is_failing else (ALONE, PREFIX)
    if reading.answer != "context" or not study.tests[2:]:
        return ()
    shorter = {_by_bets(scores[context], scores[ALONE]) for context in (PREDECESSOR, OTHER)}
    return () if shorter in ({"found"}, {"ruled-out"}) else (ALONE, PREDECESSOR, OTHER)


def _read(study: Study) -> _Reading:
    suspect = _suspect(study)
    runs = [run for run in study.runs if run.test == suspect and run.trial.score is not None]
    scores = _by_context([(run, run.trial.score or 0) for run in runs])
    if scores[ALONE] and scores[PREFIX] and _replies_ignore_context(study, runs):
        return _Reading(runs, scores, "intrinsic", is_exact=True)
    is_exact = study.is_repeatable and not study.is_noisy and _repeats_in_each_context(runs)
    answer = _answer(scores, _exactly if is_exact else _by_bets)
    culprit = _predecessor(study) if answer == "carry-over" else None
    usual = set(scores[ALONE].values())
    if is_exact and answer != "intrinsic" and set(scores[PREDECESSOR].values()) == usual:
        earlier = _always_there(study, runs, *usual)
        if answer != "position":
            answer, culprit = "carry-over", " or ".join(earlier) or "the tests before it"
        elif len(earlier) == 1:  # it may be that test, from further back
            answer = "context"
    return _Reading(runs, scores, answer, is_exact, culprit)


def _on_score(study: Study, suspect: int) -> list[Finding]:
    reading = _read(study)
    scores, answer, culprit = reading.scores, reading.answer, reading.culprit
    name, before = study.name(suspect), _predecessor(study)
    has_margin = answer == "intrinsic" and not reading.is_exact
    unmoved = f"does not depend on {EITHER_CAUSE}"
    if has_margin:
        unmoved = (
            f"changes by less than {100 * MARGIN:.0f} points with the tests that ran before it"
        )
    conclusion = {
        "intrinsic": f"The score of {name} {unmoved}",
        "carry-over": f"The score of {name} changes when it runs after {culprit}",
        "position": f"The score of {name} depends on its position in the order",
        "context": f"The score of {name} depends on {EITHER_CAUSE}",
        "undecided": f"It is not clear whether the score of {name} depends on the tests before it",
    }[answer]
    places: dict[str, str] = {
        ALONE: "alone",
        PREFIX: "after its usual earlier tests",
        PREDECESSOR: f"after {before} only",
        OTHER: "after the same number of other tests",
    }
    means = {place: fmean(scores[place].values()) for place in places if scores[place]}
    told = [
        f"{100 * mean:.0f} {places[context]} ({count(len(scores[context]), 'run')})"
        for context, mean in means.items()
    ]
    summary = f"{conclusion}. It scored {listed(told)}." if told else f"{conclusion}."
    evidence: Evidence = {
        "notable": True,
        "test": name,
        "answer": answer,
        "after": culprit,
        "exact": reading.is_exact,
        "means": means,
        "runs": {context: len(scores[context]) for context in means},
    }
    if has_margin:
        evidence["margin"] = 100 * MARGIN
    subject, command = study.tests[suspect].id, _next_round(study, reading, means)
    return [
        study.finding(topic, subject, verdict, summary, command, **evidence)
        for topic, verdict in zip(TOPICS, VERDICTS[answer], strict=True)
    ]


def _next_round(study: Study, reading: _Reading, means: Mapping[str, float]) -> Command | None:
    """Propose a round where a gap was seen, and this one has no repeats left to explain it."""
    gap = abs(means[PREFIX] - means[ALONE]) if {ALONE, PREFIX} <= means.keys() else 0
    is_open = reading.answer == "context" or (reading.answer == "undecided" and gap >= MARGIN / 2)
    if not (is_open and study.tests[2:]):
        return None
    if reading.is_exact:
        return study.balanced()
    most = study.record.design.repeats
    if all(trial.repeat < most for trial in study.trials):
        return None  # `resume` goes on with it, and keeps its evidence
    return study.suspect(_suspect(study), "--repeats", max(MOST_REPEATS, 2 * most))


def _on_level(study: Study, suspect: int, measure: OrderMeasure) -> list[Finding]:
    values = _by_context([(run, value) for run, value in measure.values if run.test == suspect])
    what = f"{measure.noun.capitalize()} of {study.name(suspect)}"
    if not values[ALONE].keys() & values[PREFIX].keys():
        return study.both(measure.subject, "undecided", f"{what} was not measured.", measured=False)
    answer = _answer(values, partial(_by_means, measure))
    change = fmean(late - early for late, early in _pairs(values[PREFIX], values[ALONE]))
    conclusion = {
        "intrinsic": f"which is under the {measure.amount(measure.margin)} that would matter",
        "carry-over": f"because {_predecessor(study)} ran before it",
        "position": "because of its position",
        "context": f"because of {EITHER_CAUSE}",
        "undecided": "which may be noise",
    }[answer]
    summary = f"{what} is {measure.change(change)} after the earlier tests than alone, "
    summary += f"{conclusion}."
    evidence: Evidence = {"change": measure.in_units(change), "notable": answer == "context"}
    if answer == "intrinsic":
        evidence["margin"] = measure.in_units(measure.margin)
    return [
        study.finding(topic, measure.subject, verdict, summary, **evidence)
        for topic, verdict in zip(TOPICS, VERDICTS[answer], strict=True)
    ]


def _answer(values: Contexts, contrast: SampleTest) -> str:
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
    a, b = set(first.values()), set(second.values())
    return "found" if a.isdisjoint(b) else "ruled-out" if a == b else "undecided"


def _by_bets(first: Samples, second: Samples) -> str:
    """Compare scores repeat by repeat. The verdict is valid however the study came to stop."""
    losses = [other - own for own, other in _pairs(first, second)]
    if higher_p(losses) < ALPHA_WORSE or higher_p([-loss for loss in losses]) < ALPHA_BETTER:
        return "found"
    return "ruled-out" if within_p(losses, MARGIN) < ALPHA else "undecided"


def _by_means(measure: OrderMeasure, first: Samples, second: Samples) -> str:
    if not (pairs := _pairs(first, second)):
        return "undecided"
    gap = Estimate.minus(*map(Estimate.mean_of, zip(*pairs, strict=True)))
    alpha = ALPHA / 3 if abs(gap.value) >= measure.least else 0  # for score, speed and memory
    return gap.verdict(measure.margin, alpha)


def _pairs(first: Samples, second: Samples) -> list[tuple[float, float]]:
    """Return the values of the repeats that both contexts ran, as one may have stopped sooner."""
    return [(first[repeat], second[repeat]) for repeat in sorted(first.keys() & second.keys())]


def _by_context(values: Sequence[tuple[OrderedTrial, float]]) -> Contexts:
    grouped: Contexts = defaultdict(dict)
    for run, value in values:
        grouped[run.trial.order][run.trial.repeat] = value
    return grouped


def _replies_ignore_context(study: Study, runs: Sequence[OrderedTrial]) -> bool:
    """Say whether every context gave the same reply, which is exact evidence even when sampled."""
    if study.is_repeatable:
        is_telling = not study.is_noisy and (len(runs) > 2 or _are_long(runs))
        return is_telling and len(replies_of(run.trial for run in runs)) == 1
    by_seed = map_reduce(runs, lambda run: run.trial.repeat, lambda run: run.trial).values()
    compared = [own[0] for own in by_seed if {ALONE, PREFIX} <= {trial.order for trial in own}]
    # A short reply may come again by chance, unless each seed is seen to give its own.
    is_telling = _are_long(runs) or len(replies_of(compared)) >= EXACT_REPEATS
    return bool(compared) and is_telling and _has_one_reply_a_seed(runs)


def _has_one_reply_a_seed(runs: Sequence[OrderedTrial]) -> bool:
    by_seed = map_reduce(runs, lambda run: run.trial.repeat, lambda run: run.trial)
    return all(len(replies_of(trials)) == 1 for trials in by_seed.values())


def _repeats_in_each_context(runs: Sequence[OrderedTrial]) -> bool:
    """Say whether each fixed context was rerun, and gave the same reply and the same score."""
    by_context = map_reduce(runs, lambda run: run.trial.order, lambda run: run.trial)
    return all(
        trials[1:] and len(replies_of(trials)) == len({trial.score for trial in trials}) == 1
        for trials in (by_context.get(context, []) for context in (ALONE, PREFIX, PREDECESSOR))
    )


def _are_long(runs: Sequence[OrderedTrial]) -> bool:
    return all((run.trial.completion_tokens or 0) >= LONG_REPLY_TOKENS for run in runs)


def _always_there(study: Study, runs: Sequence[OrderedTrial], usual: float) -> list[str]:
    """Return the tests that ran whenever the suspect departed, and never when it did not."""
    prefixes = [(r.trial.score, set(study.passes[r.trial.pass_number].tests[:-1])) for r in runs]
    departing = [tests for score, tests in prefixes if score != usual]
    innocent = {test for score, tests in prefixes if score == usual for test in tests}
    always = set.intersection(*departing) if departing else set()
    return [study.name(test) for test in sorted(always - innocent)]


def _suspect(study: Study) -> int:
    return study.record.passes[0].tests[-1]


def _predecessor(study: Study) -> str:
    return study.name(next(p.tests[0] for p in study.passes.values() if p.order == PREDECESSOR))
