"""Exact evidence on scores: without sampling, each test whose score varies is read on its own."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from whybench.analysis.core.replies import replies_of, reply_of
from whybench.analysis.order.study import (
    CAUSES,
    EITHER_CAUSE,
    MIN_ORDERS,
    ROOMY_TOKENS,
    TOPICS,
    OrderedTrial,
    Study,
    by_test,
    lacked_room,
    limit_hit,
)
from whybench.analysis.stats.estimates import ALPHA
from whybench.records.finding import Command, Evidence, Finding, Topic, Verdict
from whybench.units import count, listed

MIN_FITTING = 1 / 3  # of the varying tests. Below that the engine is noisy, and luck fits a few.
MAX_OPEN = 20  # tests that get a finding of their own without a cause


@dataclass(frozen=True)
class ScorePattern:
    topic: Topic
    words: str
    ways: int  # of choosing the runs that depart, so that some such pattern fits
    is_proof: bool  # or else it merely cannot be excluded
    evidence: Evidence


def score_patterns(study: Study, *, same_replies: bool) -> tuple[list[Finding], list[Finding]]:
    """Return what this settles of the suite's score, and the findings on single tests."""
    scored = by_test(
        run for run in study.runs if run.trial.score is not None and study.tests[run.test].counts
    )
    compared = {test: runs for test, runs in scored.items() if len(_sequences(runs)) > 1}
    if not compared:
        return [], _always_stalled(study, scored)
    if same_replies:
        summary = "The test order changed no reply, so it cannot have changed the score."
        return study.both("score", "ruled-out", summary, exact=True), []
    if not study.is_repeatable:
        return [], []
    # Equal scores may be luck. Only replies that repeat are exact evidence.
    is_noisy = study.is_noisy
    exact = {test for test, runs in compared.items() if not is_noisy and _repeats_replies(runs)}
    varying = {test: runs for test, runs in compared.items() if _scores_differ(runs)}
    if not varying and len(exact) == len(compared):
        summary = f"The test order changed no score in {count(len(compared), 'test')}."
        return study.both("score", "ruled-out", summary, exact=True), []
    # A test that varies between runs of one order is volatile, and says nothing of the order.
    steady = {test: runs for test, runs in varying.items() if _repeats_scores(runs)}
    fits = {test: _fits(study, runs) for test, runs in steady.items()}
    are_few = sum(map(bool, fits.values())) < MIN_FITTING * len(varying)
    for test, runs in steady.items():
        if are_few or test not in exact:
            fits[test] = _beyond_luck(fits[test], runs, len(varying))
    proved = {
        test: own[0]
        for test, own in fits.items()
        if len(own) == 1 and own[0].is_proof and study.orders >= MIN_ORDERS
    }
    was_rerun = all(len(runs) > len(_sequences(runs)) for runs in varying.values())
    is_exact = was_rerun and varying.keys() <= exact
    found = [f for test, pattern in proved.items() for f in _found(study, test, pattern)]
    # On a noisy engine, scores that differ between orders are no news.
    left = [test for test in steady if test not in proved and (fits[test] or not is_noisy)]
    opened = [
        f for test in left[:MAX_OPEN] for f in _open(study, steady[test], fits[test], is_exact)
    ]
    explains_all = len(proved) == len(varying) and len(exact) == len(compared)
    return _on_suite(study, proved, exact, opened, explains_all=explains_all), [*found, *opened]


def _on_suite(
    study: Study,
    proved: dict[int, ScorePattern],
    exact: set[int],
    opened: Sequence[Finding],
    *,
    explains_all: bool,
) -> list[Finding]:
    findings = []
    for topic in TOPICS:
        tests = [test for test, pattern in proved.items() if pattern.topic == topic]
        if names := list(map(study.name, tests)):
            summary = f"The score of {count(len(names), 'test')} depends on {CAUSES[topic]}: "
            summary += f"{listed(names)}."
            evidence: Evidence = {"tests": names, "exact": exact.issuperset(tests)}
            findings.append(study.finding(topic, "score", "found", summary, **evidence))
        elif explains_all:
            summary = f"No score depends on {CAUSES[topic]}."
            findings.append(study.finding(topic, "score", "ruled-out", summary, exact=True))
        elif unsettled := [f for f in opened if f.verdict == "confounded"]:
            names = list(dict.fromkeys(f.subject for f in unsettled))
            summary = f"The score of {listed(names)} changed with the test order. The cause could "
            summary += f"be {' or '.join(CAUSES.values())}."
            command = unsettled[0].next if len(names) == 1 else study.balanced()
            findings.append(study.finding(topic, "score", "confounded", summary, command))
    return findings


def _fits(study: Study, runs: Sequence[OrderedTrial]) -> list[ScorePattern]:
    if len(_scores(runs)) > 2:
        return []
    return [pattern for pattern in (_after_one(study, runs), _step(runs)) if pattern]


def _after_one(study: Study, runs: Sequence[OrderedTrial]) -> ScorePattern | None:
    """Say whether it departs from its usual score always, and only, after one test."""
    (usual, _), (odd, times) = Counter(run.trial.score for run in runs).most_common()
    followed = Counter(run.predecessor for run in runs)
    for score, other, number in ((odd, usual, times), (usual, odd, len(runs) - times)):
        before, *more = {run.predecessor for run in runs if run.trial.score == score}
        if before is not None and not more and followed[before] == number:
            words = f"scores {score:g} right after {study.name(before)} "
            words += f"({count(number, 'run')}), and {other:g} otherwise"
            ways = sum(each == number for each in followed.values())
            return ScorePattern(
                "carry-over", words, ways, number > 1, {"after": study.name(before)}
            )
    return None


def _step(runs: Sequence[OrderedTrial]) -> ScorePattern | None:
    """Say whether its score steps once with its position."""
    steps = sorted({(run.position, run.trial.score) for run in runs})
    changes = [(a, b) for a, b in pairwise(steps) if a[1] != b[1]]
    if len(changes) > 1 or len(steps) > len({position for position, _ in steps}):
        return None
    (((last, early), (first, late)),) = changes
    later = [run for run in runs if run.position >= first]
    is_proof = len({run.predecessor for run in later}) > 1 and len(runs) - len(later) > 1
    words = f"scores {early:g} up to position {last}, and {late:g} from position {first}"
    return ScorePattern("position", words, 2, is_proof, {"from_position": first})


def _beyond_luck(
    fits: list[ScorePattern], runs: Sequence[OrderedTrial], tries: int
) -> list[ScorePattern]:
    departures = min(Counter(run.trial.score for run in runs).values())
    choices = math.comb(len(runs), departures)
    return fits if any(tries * fit.ways / choices <= ALPHA for fit in fits) else []


def _found(study: Study, test: int, pattern: ScorePattern) -> list[Finding]:
    name, subject = study.name(test), study.tests[test].id
    summary = f"Test {name} {pattern.words}."
    findings = study.both(subject, "ruled-out", summary, **pattern.evidence | {"test": name})
    return [f.but(verdict="found") if f.topic == pattern.topic else f for f in findings]


def _open(
    study: Study, runs: Sequence[OrderedTrial], fits: Sequence[ScorePattern], is_exact: bool
) -> list[Finding]:
    test = runs[0].test
    name, scores = study.name(test), _scores(runs)
    spread = f"scores from {min(scores):g} to {max(scores):g} in different orders"
    words = fits[0].words if fits else spread
    if is_exact or len(fits) > 1 or study.orders < MIN_ORDERS:
        verdict: Verdict = "confounded"
        causes = EITHER_CAUSE + ("" if is_exact else ", or chance")
    else:
        verdict, causes = "undecided", "chance"
    summary = f"Test {name} {words}. The cause could be {causes}."
    command = _closer_look(study, runs, fits)
    return study.both(study.tests[test].id, verdict, summary, command, test=name, notable=True)


def _closer_look(
    study: Study, runs: Sequence[OrderedTrial], fits: Sequence[ScorePattern]
) -> Command | None:
    """Propose the round that settles it. A suspect's study replays an order's first repeat."""
    first = min(runs, key=lambda run: run.position)
    for run in runs:
        if run.trial.repeat == 1 and run.position > 1 and run.trial.score != first.trial.score:
            is_default = run.trial.order == study.record.design.orders[0]
            return study.suspect(run.test, *([] if is_default else ["--order", run.trial.order]))
    if not study.is_full:
        return study.balanced()
    if fits:  # a second cycle of the design has each pair meet elsewhere
        return study.balanced(2 * study.record.design.repeats)
    return study.again("--order", "fixed,reversed", "--repeats", 10)


def _always_stalled(study: Study, scored: dict[int, list[OrderedTrial]]) -> list[Finding]:
    """Find the tests that always stall in one order. Wrong answers are too common to study."""
    findings = []
    for test, runs in scored.items():
        if runs[0].position > 1 and all(run.trial.outcome == "stalled" for run in runs):
            name, subject = study.name(test), study.tests[test].id
            summary, command = _describe_stalls(study, runs)
            findings += study.both(subject, "confounded", summary, command, test=name, notable=True)
    return findings[: MAX_OPEN * len(TOPICS)]


def _describe_stalls(study: Study, runs: Sequence[OrderedTrial]) -> tuple[str, Command | None]:
    """Say which limit a test hit, and what to try. Only a roomy limit makes the order a suspect."""
    test, trial = runs[0].test, runs[0].trial
    limit, always = limit_hit(trial), f" in all {len(runs)} runs" if runs[1:] else ""
    summary = f"Test {study.name(test)} did not finish{always}."
    if limit:
        higher = f"max_tokens={max(ROOMY_TOKENS, 2 * limit)}"
        summary = f"Test {study.name(test)} hit the {limit:,}-token limit{always}. "
        summary += "It was repeating itself." if trial.looped else f"Try --set {higher}."
        if lacked_room(trial) and not trial.looped:
            return summary, study.again("--set", higher)
    summary += f" It only ran at position {runs[0].position} of {len(study.tests)}, so the tests "
    return f"{summary}before it could also be the cause.", study.suspect(test)


def _scores_differ(runs: Sequence[OrderedTrial]) -> bool:
    """Say whether the model earned different scores. For one reply, only the judge has varied."""
    return len(_scores(runs)) > 1 and len(replies_of(run.trial for run in runs)) > 1


def _repeats_replies(runs: Sequence[OrderedTrial]) -> bool:
    """Say whether some reply came twice, and the same tests before it always gave the same."""
    pairs = {(run.history, reply_of(run.trial)) for run in runs}
    came_twice = len(replies_of(run.trial for run in runs)) < len(runs)
    return came_twice and len(pairs) == len({run.history for run in runs})


def _repeats_scores(runs: Sequence[OrderedTrial]) -> bool:
    return len({(run.sequence, run.trial.score) for run in runs}) == len(_sequences(runs))


def _sequences(runs: Sequence[OrderedTrial]) -> set[int]:
    return {run.sequence for run in runs}


def _scores(runs: Sequence[OrderedTrial]) -> set[float]:
    return {run.trial.score for run in runs if run.trial.score is not None}
