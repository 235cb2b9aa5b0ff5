"""Judges position and carry-over over the suite, where no exact evidence settles them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from whybench.analysis.core.speed_probes import PASSES_AT_A_TIME, is_probe_round, propose_probes
from whybench.analysis.order import measures
from whybench.analysis.order.effects import Effect, EffectTable
from whybench.analysis.order.measures import OrderMeasure
from whybench.analysis.order.study import (
    ALONE,
    CAUSES,
    MAX_PASSES,
    MIN_ORDERS,
    TOPICS,
    Study,
    by_test,
    lacked_room,
)
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.analysis.stats.regression import (
    slope,
)
from whybench.records.finding import Command, Evidence, Finding, Topic
from whybench.units import count

SHARES_OF_ALPHA = (2 / 3, 1 / 6, 1 / 6)  # score, speed and memory
# So many margins of slope are worth a look, significant or not. A look at speed is cheap.
LARGE = {"score": 4, "speed": 2, "memory": 4}


def trend_findings(study: Study, settled: Sequence[Finding]) -> list[Finding]:
    """Return the findings on score, speed and memory. Those already `settled` are passed on."""
    suite = [measures.score(study), measures.speed(study), measures.memory(study)]
    tables = [EffectTable(study, measure) for measure in suite]
    known = {(f.topic, f.subject): f for m in suite for f in _without_a_fit(study, m)}
    known |= {(f.topic, f.subject): f for f in settled}
    findings = []
    for topic, fit in zip(TOPICS, (EffectTable.position, EffectTable.carry_over), strict=True):
        effects = [
            None if (topic, measure.subject) in known else fit(table)
            for measure, table in zip(suite, tables, strict=True)
        ]
        corrected = _correct_p_values(topic, effects)
        findings += [
            known.get((topic, measure.subject)) or _judge(study, topic, measure, table, effect, p)
            for measure, table, effect, p in zip(suite, tables, effects, corrected, strict=True)
        ]
    return findings


def _correct_p_values(topic: str, effects: Sequence[Effect | None]) -> list[float]:
    """Correct for three measures. Carry-over on scores is hardest to see, so gets most alpha."""
    p_values = [effect.p if effect else 1 for effect in effects]
    if topic == "carry-over" and effects[0]:
        return [min(1, p / share) for p, share in zip(p_values, SHARES_OF_ALPHA, strict=True)]
    return holm(p_values)


def _without_a_fit(study: Study, measure: OrderMeasure) -> list[Finding]:
    values, sequences = defaultdict(list), defaultdict(set)
    for run, value in measure.values:
        values[run.test].append(value)
        sequences[run.test].add(run.sequence)
    subject, noun = measure.subject, measure.noun
    if not values and study.runs:
        summary = f"{noun.capitalize()} was not measured."
        return study.both(subject, "undecided", summary, measured=False)
    if all(len(own) < 2 for own in sequences.values()):
        summary = f"The tests ran in only one order, so its effect on {noun} is unknown."
        is_seen = subject == "score" and _is_worse_late(measure)
        command = study.balanced() if is_seen else None
        return study.both(subject, "confounded", summary, command, passes_needed=0)
    # Standalone passes start in the fixed order, where the machine drifts as in a fixed pass.
    ignored = {ALONE} if subject == "speed" else set()
    has_moved = all(len(own - ignored) > 1 for own in sequences.values())
    widest = max(max(own) - min(own) for own in values.values())
    if subject != "score" and has_moved and widest < measure.least:
        summary = f"{noun.capitalize()} stayed within {measure.amount(measure.margin)} for each "
        summary += "test, whatever the order."
        return study.both(subject, "ruled-out", summary, margin=measure.in_units(measure.margin))
    return []


def _is_worse_late(score: OrderMeasure) -> bool:
    """Say whether, in the one order that ran, a later test always stalls or the scores fall."""
    every = by_test(run for run, _ in score.values).values()
    tests = [runs for runs in every if not all(lacked_room(run.trial) for run in runs)]
    if any(all(r.position > 1 and r.trial.outcome == "stalled" for r in runs) for runs in tests):
        return True
    means = np.array([fmean(run.trial.score or 0 for run in runs) for runs in every])
    places = np.array([runs[0].position for runs in every], dtype=float)
    trend = slope(means, places, [np.zeros(means.size, dtype=np.intp)], padding=1)
    return trend is not None and trend.value < 0 and trend.p < ALPHA


def _judge(
    study: Study,
    topic: Topic,
    measure: OrderMeasure,
    table: EffectTable,
    effect: Effect | None,
    p: float,
) -> Finding:
    subject, noun = measure.subject, measure.noun
    few = "It would take more test orders to tell"
    if effect is None:
        summary = f"{few} whether {noun} depends on {CAUSES[topic]}."
        return study.finding(topic, subject, "confounded", summary, passes_needed=0)
    estimate = effect.estimate
    evidence: Evidence = {
        "change": measure.in_units(estimate.value),
        "p": p,
        "passes": table.passes,
    }
    evidence["margin"] = measure.in_units(measure.margin)
    where = "at the end of a pass than at its start"
    if effect.after is not None:
        where = f"right after {study.name(effect.after)}"
    seen = f"{noun.capitalize()} is {measure.change(estimate.value)} {where}"
    is_seen = p < ALPHA and abs(estimate.value) >= measure.least
    if not is_seen and effect.reach < measure.margin:
        summary = f"{CAUSES[topic].capitalize()} changes {noun} by less than "
        summary += f"{measure.amount(measure.margin)}."
        return study.finding(topic, subject, "ruled-out", summary, **evidence)
    # The worst of many predecessors looks large by luck alone.
    large = measure.margin * (1 if is_probe_round(study.record) else LARGE[subject])
    is_notable = is_seen or (topic == "position" and abs(estimate.value) > large)
    if table.orders < MIN_ORDERS:
        command = _more_passes(study, measure, 0) if is_notable else None
        evidence |= {"passes_needed": 0, "notable": is_notable}
        summary = f"{seen}. {few} whether the cause is {' or '.join(CAUSES.values())}."
        return study.finding(topic, subject, "confounded", summary, command, **evidence)
    if not is_seen:
        target = _target(measure, topic, estimate.value)
        needed = estimate.repeats_needed(table.passes, target) or MAX_PASSES
        command = _more_passes(study, measure, needed) if is_notable else None
        is_asked = is_probe_round(study.record) and (topic, subject) == ("position", "speed")
        evidence |= {"passes_needed": needed, "notable": is_notable or is_asked}
        summary = f"{seen}, which may be noise. It would take about "
        summary += f"{count(needed, 'pass')} to tell."
        return study.finding(topic, subject, "undecided", summary, command, **evidence)
    if effect.after is not None:
        after = study.name(effect.after)
        return study.finding(topic, subject, "found", f"{seen}.", **evidence | {"after": after})
    source, sentence = _source(study, measure, estimate)
    command = None
    if source is None and study.can_restart and subject == "speed":
        command = propose_probes(study.record, study.arm, standalone=True)
    elif source is None and study.can_restart:
        has_standalone = "standalone" in study.record.design.orders
        command = study.balanced(table.passes * (1 + has_standalone), standalone=True)
    summary = f"{seen}. {sentence}"
    return study.finding(topic, subject, "found", summary, command, **evidence | {"source": source})


def _more_passes(study: Study, measure: OrderMeasure, needed: int) -> Command | None:
    """Propose the round that looks into a slope. Speed and memory need only a few passes."""
    if measure.subject == "score":
        return study.balanced(needed)
    if measure.subject == "speed":
        return propose_probes(study.record, study.arm)
    design = study.record.design
    passes = PASSES_AT_A_TIME + design.repeats * ("balanced" in design.orders)
    return study.again("--order", "balanced", "--repeats", passes) if study.tests[2:] else None


def _target(measure: OrderMeasure, topic: str, seen: float) -> float:
    """Return the margin, or half of what was seen if that is more: a large effect needs few passes.

    The worst of many predecessors looks large by luck alone, so that takes a finer measure.
    """
    return max(measure.margin, abs(seen) / 2) * (0.7 if topic == "carry-over" else 1)


def _source(study: Study, measure: OrderMeasure, shared: Estimate) -> tuple[str | None, str]:
    """Tell engine state from machine drift, which is all that standalone passes can show."""
    table = EffectTable(study, measure, standalone=True)
    if (effect := table.position()) is None or math.isinf(effect.estimate.stderr):
        wanted = f"{'More runs' if table.passes else 'Runs'} in standalone order"
        return None, f"{wanted} would show whether the cause is the engine or the host."
    parts = effect.estimate, shared.minus(effect.estimate)
    is_machine, is_engine = (part.p < ALPHA and part.value / shared.value > 0.25 for part in parts)
    fresh = "With a fresh engine for each test"
    if is_machine and is_engine:
        return "both", f"{fresh}, part of it remains, so both the engine and the host cause it."
    if is_machine:
        return "machine drift", f"{fresh}, it still happens, so the cause is the host."
    if is_engine:
        return "engine state", f"{fresh}, it goes away, so the cause is state kept by the engine."
    doubt = "the runs are too noisy to tell whether the engine or the host causes it"
    return None, f"{fresh}, {doubt}."
