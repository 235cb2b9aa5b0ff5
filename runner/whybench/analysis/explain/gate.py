"""Whether B behaves worse than A by more than a threshold, for continuous integration."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Literal

from whybench.analysis.core.duration import seconds_for
from whybench.analysis.explain.ability import Ability
from whybench.analysis.explain.assemble import ignored_knobs
from whybench.analysis.explain.benchmark_causes import describe_mixed_scoring, rescore_command
from whybench.analysis.explain.common_scoring import tidy
from whybench.analysis.explain.comparison import Comparison, rerun_command
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.follow_up import FollowUp
from whybench.analysis.explain.next_run import NextRun, next_run
from whybench.analysis.explain.pairing import SideTest, TestPair
from whybench.analysis.explain.results import Gate, GateRule
from whybench.analysis.explain.score_change import ScoreChange, in_points
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.steering import Steering
from whybench.records.finding import Command
from whybench.records.round import Pass
from whybench.records.suite import TestKey
from whybench.units import count, listed

EXIT_CODES = {"pass": 0, "untrusted": 3, "fail": 4, "undecided": 5}


def gate_of(diagnosis: Diagnosis, rule: GateRule) -> Gate:
    """Decide whether B passes the gate."""
    comparison, change, ability = diagnosis.comparison, diagnosis.score_change, diagnosis.ability

    def gate(verdict: str, summary: str, *steps: Command, repeats: int | None = None) -> Gate:
        return Gate(
            verdict=verdict,
            exit_code=EXIT_CODES[verdict],
            threshold=rule.threshold,
            bounds=ability.bounds() if ability else None,
            repeats_needed=repeats,
            summary=summary,
            next=steps,
        )

    if doubts := list(dict.fromkeys(_doubts(comparison))):
        return gate("untrusted", " ".join(doubts))
    missing, lowest, highest = _missing(comparison)
    resume = {
        side.whole_round: Command.of("resume", side.whole_round).taking(seconds)
        for side, trials in missing.items()
        for seconds in [seconds_for(side.trials, trials)]
    }.values()
    without = f"{count(missing.total(), 'trial')} got no score, which could change the verdict."
    if not (change and ability):
        if missing:
            return gate("untrusted", without, *resume)
        return gate("undecided", "A and B have no test in common, so they cannot be compared.")
    verdict_if = partial(_verdict, change, ability, rule)
    verdict, value = verdict_if(0), change.estimate.value
    if missing and {verdict_if(lowest), verdict_if(highest)} != {verdict}:
        low, high = in_points((value + lowest, value + highest))
        summary = (
            f"{without} The full change could be anything from {low:+.1f} to {high:+.1f} points."
        )
        return gate("untrusted", summary, *resume)
    if tangled := [test for test in comparison.shared if test.inseparable]:
        own, reach = sum(t.weight * t.change for t in tangled), sum(t.weight for t in tangled)
        if {verdict_if(-own - reach), verdict_if(-own + reach)} != {verdict}:
            summary = describe_mixed_scoring([test.name for test in tangled])
            return gate("undecided", summary, rescore_command(comparison))
    is_in_part = comparison.delta.total != comparison.delta.behaviour
    summary = "With the same tests and scoring, " * is_in_part + _describe(change, ability, rule)
    if verdict != "undecided":
        return gate(verdict, summary)
    repeats, advice = _repeats_needed(change, rule.threshold)
    steps = [
        rerun_command(side, repeats)
        for side in (comparison.a, comparison.b)
        if repeats and not (side.imported or side.exact)
    ]
    if run := next_run(diagnosis, rule):
        flags = ["--threshold", f"{rule.threshold:g}", *["--exact"] * rule.strict, "--run"]
        command = Command.of("gate", comparison.a.reference, comparison.b.reference, *flags)
        steps = [run.experiment(command).command]
    return gate(verdict, f"{summary} {advice}", *steps, repeats=repeats)


def next_gate_run(
    diagnosis: Diagnosis, rule: GateRule, seconds_left: float | None
) -> NextRun | None:
    """Plan the run that would decide the gate, if more trials are what it lacks."""
    is_open = any("--run" in command.arguments for command in gate_of(diagnosis, rule).next)
    return next_run(diagnosis, rule, seconds_left=seconds_left) if is_open else None


def next_gate_passes(follow_up: FollowUp, seconds_left: float | None) -> list[Pass]:
    """Return the batch that a running follow-up of `gate` goes on with."""
    design, diagnosis = follow_up.record.design, Diagnosis(follow_up.comparison, [follow_up])
    rule = GateRule(threshold=design.threshold or 0, strict=design.strict)
    is_open = gate_of(diagnosis, rule).verdict == "undecided"
    return Steering(diagnosis, follow_up, seconds_left).for_gate() if is_open else []


def _verdict(
    change: ScoreChange, ability: Ability, rule: GateRule, shift: float
) -> Literal["pass", "fail", "undecided"]:
    """Give the verdict, had the change been larger by `shift`."""
    has_fallen = tidy(100 * (change.estimate.value + shift)) < -rule.threshold
    if _stands_as_it_is(change, rule):
        return "fail" if has_fallen else "pass"
    low, high = ability.bounds(shift)
    value = ability.estimate.value + shift
    is_beyond_chance = high < 0 or (ability.verdict == "found" and value < 0)
    if is_beyond_chance and (has_fallen or tidy(100 * value) < -rule.threshold):
        return "fail"
    if has_fallen and ability.verdict == "found":  # a gain in some tests says nothing of the rest
        return "undecided"
    return "pass" if low > -rule.threshold or (change.exact and not has_fallen) else "undecided"


def _stands_as_it_is(change: ScoreChange, rule: GateRule) -> bool:
    return change.exact and (rule.strict or not change.churn)


def _describe(change: ScoreChange, ability: Ability, rule: GateRule) -> str:
    said = f"B scores {_against_a(change.estimate.value)}, "
    said += f"and the gate allows a drop of {rule.threshold:.1f} points."
    if _stands_as_it_is(change, rule):
        return said
    if ability.basis == "follow-up":
        said += f" In the follow-up round, B scores {_against_a(ability.estimate.value)}."
        if ability.verdict == "found":
            return said
    low, high = ability.bounds()
    return f"{said} Allowing for chance, the true change is between {low:+.1f} and {high:+.1f}."


def _against_a(change: float) -> str:
    if not (points := round(100 * change, 1)):
        return "the same as A"
    return f"{abs(points):.1f} points {'higher' if points > 0 else 'lower'} than A"


def _repeats_needed(score_change: ScoreChange, threshold: float) -> tuple[int | None, str]:
    if score_change.repeatable and score_change.churn:
        strictly = " With --exact, the gate would fail." * score_change.exact
        return None, f"That is too wide a range to decide.{strictly}"
    if score_change.repeatable:
        return None, "The judge's grades can vary by that much."
    if score_change.unrepeated:
        return 2, "Each test ran only once, and a second run may settle it."
    points = 100 * score_change.estimate.value
    distance = -points if points < -threshold else points + threshold
    repeats = (
        score_change.estimate.repeats_needed(score_change.runs, max(distance, threshold, 1) / 100)
        or 2
    )
    return repeats, f"To decide, A and B each need about {repeats:,} repeats."


def _doubts(comparison: Comparison) -> Iterator[str]:
    for side in (comparison.a, comparison.b):
        if side.altered:
            yield f"Files of {side.label} were changed after it ended."
        elif side.is_damaged:
            yield f"{side.label} has damaged trials. `whybench resume` runs them again."
        if side.arm.failure:
            yield f"{side.label} failed to load."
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
