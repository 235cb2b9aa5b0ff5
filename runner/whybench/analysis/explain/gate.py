"""Whether B behaves worse than A by more than a threshold, for continuous integration."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal

from whybench.analysis.explain.assemble import ignored_knobs
from whybench.analysis.explain.causes import rescore_command
from whybench.analysis.explain.common_scoring import tidy
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.results import Gate
from whybench.analysis.explain.score_change import ScoreChange, in_points
from whybench.analysis.explain.sides import Side, SideTest, TestPair
from whybench.analysis.stats.estimates import Estimate
from whybench.records.finding import Command
from whybench.records.round import TestKey
from whybench.units import count, listed

EXIT_CODES = {"pass": 0, "untrusted": 3, "fail": 4, "undecided": 5}
BOTH_BOUNDS = 0.9  # each is one-sided at 95%


def gate_of(comparison: Comparison, threshold: float) -> Gate:
    """Decide whether B passes the gate. `threshold` is in points."""
    score_change = comparison.score_change
    bounds = in_points(score_change.estimate.interval(BOTH_BOUNDS)) if score_change else None

    def gate(verdict: str, summary: str, *steps: Command, repeats: int | None = None) -> Gate:
        return Gate(
            verdict=verdict,
            exit_code=EXIT_CODES[verdict],
            threshold=threshold,
            bounds=bounds,
            repeats_needed=repeats,
            summary=summary,
            next=steps,
        )

    if doubts := list(dict.fromkeys(_doubts(comparison))):
        return gate("untrusted", " ".join(doubts))
    missing, lowest, highest = _missing(comparison)
    resume = [Command.of("resume", side.whole_round) for side in missing]
    without = f"{count(missing.total(), 'trial')} without a score could change the verdict"
    if not (score_change and bounds):
        if missing:
            return gate("untrusted", f"{without}.", *resume)
        return gate("undecided", "The two share no test, so their behaviour cannot be compared.")
    verdict_at = partial(_verdict, score_change, threshold)
    value = score_change.estimate.value
    verdict = verdict_at(value)
    if missing and {verdict_at(value + lowest), verdict_at(value + highest)} != {verdict}:
        low, high = in_points((value + lowest, value + highest))
        summary = f"{without}: with them, behaviour would move by {low:+.1f} to {high:+.1f} points."
        return gate("untrusted", summary, *dict.fromkeys(resume))
    if tangled := [test for test in comparison.shared if test.inseparable]:
        rest, reach = (
            value - sum(t.weight * t.change for t in tangled),
            sum(t.weight for t in tangled),
        )
        if {verdict_at(rest - reach), verdict_at(rest + reach)} != {verdict}:
            summary = (
                f"Scoring and behaviour are confounded in {listed([t.name for t in tangled])}."
            )
            return gate("undecided", summary, rescore_command(comparison))
    summary = f"Behaviour moved by {100 * value:+.1f} points"
    summary += (
        ", exactly" if score_change.exact else f" (bounds {bounds[0]:+.1f} and {bounds[1]:+.1f})"
    )
    summary += f", and the threshold is {-threshold:+.1f}."
    if verdict != "undecided":
        return gate(verdict, summary)
    repeats, advice = _repeats_needed(score_change, threshold)
    again = [
        Command.of("round", "--from", side.reference, "--repeats", repeats)
        for side in (comparison.a, comparison.b)
        if not (side.imported or side.exact)
    ]
    return gate(verdict, f"{summary} {advice}", *again, repeats=repeats)


def _verdict(
    score_change: ScoreChange, threshold: float, value: float
) -> Literal["pass", "fail", "undecided"]:
    points = tidy(100 * value)
    if score_change.exact:
        return "fail" if points < -threshold else "pass"
    estimate = Estimate(value, score_change.estimate.stderr, score_change.estimate.df)
    low, high = in_points(estimate.interval(BOTH_BOUNDS))
    if points < -threshold and high < 0:
        return "fail"
    return "pass" if low > -threshold else "undecided"


def _repeats_needed(score_change: ScoreChange, threshold: float) -> tuple[int, str]:
    if score_change.unrepeated:
        return 2, "With 2 repeats, an engine that repeats its replies makes the evidence exact."
    points = 100 * score_change.estimate.value
    distance = -points if points < -threshold else points + threshold
    repeats = (
        score_change.estimate.repeats_needed(score_change.runs, max(distance, threshold, 1) / 100)
        or 2
    )
    return repeats, f"It takes about {repeats:,} repeats a side to tell."


def _doubts(comparison: Comparison) -> Iterator[str]:
    for side in (comparison.a, comparison.b):
        if side.altered:
            yield f"{side.label} was altered after it was sealed."
        if side.arm.failure:
            yield f"{side.label} would not load."
        if ignored := [finding.subject for finding in ignored_knobs(side)]:
            yield f"In {side.label}, the engine ignored {listed(ignored)}."


def _missing(comparison: Comparison) -> tuple[Counter[Side], float, float]:
    """Return the trials without a score, and how far down and up they could move the change."""
    sides = comparison.a, comparison.b
    planned = {side: _count_planned(side) for side in sides}
    pairs = [p for p in comparison.pairing.pairs if p.b.test.counts and not _never_fits(p, *sides)]
    changes = {test.pair: test.change for test in comparison.shared}
    missing: Counter[Side] = Counter()
    lowest = highest = now = 0.0
    points = sum(pair.b.test.points for pair in pairs)
    compared = sum(pair.b.test.points for pair in changes)
    for pair in pairs:
        ranges = []
        for entry in (pair.a, pair.b):
            lacking = _lacking(entry, planned[entry.side][entry.key])
            missing[entry.side] += lacking
            earned, runs = sum(t.score or 0 for t in entry.scored), len(entry.scored) + lacking
            ranges.append((earned / runs, (earned + lacking) / runs))
        (low_a, high_a), (low_b, high_b) = ranges
        by_scorer = pair.b.mean - pair.a.mean - changes[pair] if pair in changes else 0
        lowest += pair.b.test.points / points * (low_b - high_a - by_scorer)
        highest += pair.b.test.points / points * (high_b - low_a - by_scorer)
        now += pair.b.test.points / compared * changes[pair] if pair in changes else 0
    return +missing, lowest - now, highest - now


def _count_planned(side: Side) -> Counter[TestKey]:
    """Count each test's planned trials. What a deadline cut off was never going to run."""
    if side.stopped:
        return Counter(trial.test_key for trial in side.trials)
    keys = [(suite.name, test.id) for suite, test in side.record.tests()]
    return Counter(keys[at] for p in side.record.passes if p.arm == side.arm.name for at in p.tests)


def _lacking(entry: SideTest, planned: int) -> int:
    if not entry.scored:
        return max(planned, 1)
    return 0 if entry.side.exact else max(0, planned - len(entry.scored))


def _never_fits(pair: TestPair, a: Side, b: Side) -> bool:
    """Say whether a prompt that is too long for both is missing from neither."""
    if pair.a.answered or pair.b.answered:
        return False
    return pair.a.key in a.overflowed and pair.b.key in b.overflowed
