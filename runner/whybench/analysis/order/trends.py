"""Position and carry-over over the whole suite, where no exact evidence has settled them."""

import math
from collections import defaultdict
from collections.abc import Sequence

from whybench.analysis.order import measures
from whybench.analysis.order.effects import Effect, EffectTable
from whybench.analysis.order.measures import OrderMeasure
from whybench.analysis.order.study import ALONE, MAX_PASSES, MIN_ORDERS, TOPICS, Study
from whybench.findings import Evidence, Finding, Topic
from whybench.stats.estimates import ALPHA, Estimate, holm
from whybench.units import count

SHARES_OF_ALPHA = (2 / 3, 1 / 6, 1 / 6)  # score, speed and memory


def trend_findings(study: Study, settled: Sequence[Finding]) -> list[Finding]:
    """On score, speed and memory. Those that are `settled` already are passed on."""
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
    # One round, long enough for the most demanding, serves all that are left open.
    command = study.balanced(max(f.evidence.get("passes_needed", 0) for f in findings))
    return [f.but(next=command) if "passes_needed" in f.evidence else f for f in findings]


def _correct_p_values(topic: str, effects: Sequence[Effect | None]) -> list[float]:
    """For the three measures. Carry-over on scores is the hardest to see, so it gets most alpha."""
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
        summary = f"With one order, an effect on {noun} cannot be told from the tests' own nature."
        return study.both(subject, "confounded", summary, passes_needed=0)
    # Standalone passes start in the fixed order, where the machine drifts as in a fixed pass.
    ignored = {ALONE} if subject == "speed" else set()
    has_moved = all(len(own - ignored) > 1 for own in sequences.values())
    widest = max(max(own) - min(own) for own in values.values())
    if subject != "score" and has_moved and widest < measure.least:
        summary = f"{noun.capitalize()} stayed within {measure.amount(measure.margin)} for each "
        summary += "test, whatever the order."
        return study.both(subject, "ruled-out", summary, margin=measure.in_units(measure.margin))
    return []


def _judge(
    study: Study,
    topic: Topic,
    measure: OrderMeasure,
    table: EffectTable,
    effect: Effect | None,
    p: float,
) -> Finding:
    subject, noun = measure.subject, measure.noun
    few = f"{count(table.orders, 'order')} cannot tell position from carry-over"
    if effect is None:
        summary = f"For {noun}, {few}."
        return study.finding(topic, subject, "confounded", summary, passes_needed=0)
    estimate = effect.estimate
    evidence: Evidence = {
        "change": measure.in_units(estimate.value),
        "p": p,
        "passes": table.passes,
    }
    evidence["margin"] = measure.in_units(measure.margin)
    where = "at the last position than at the first"
    if effect.after is not None:
        where = f"straight after {study.name(effect.after)}"
    seen = f"{noun.capitalize()} is {measure.change(estimate.value)} {where}"
    is_seen = p < ALPHA and abs(estimate.value) >= measure.least
    if not is_seen and effect.reach < measure.margin:
        summary = f"An effect of {topic} on {noun} is ruled out beyond "
        summary += f"{measure.amount(measure.margin)}."
        return study.finding(topic, subject, "ruled-out", summary, **evidence)
    if table.orders < MIN_ORDERS:
        is_notable = is_seen or abs(estimate.value) > 4 * measure.margin
        evidence |= {"passes_needed": 0, "notable": is_notable}
        return study.finding(topic, subject, "confounded", f"{seen}, but {few}.", **evidence)
    if not is_seen:
        target = _target(measure, topic, estimate.value)
        needed = estimate.repeats_needed(table.passes, target) or MAX_PASSES
        summary = (
            f"{seen}, which may be noise. It would take about {count(needed, 'pass')} to tell."
        )
        return study.finding(
            topic, subject, "undecided", summary, **evidence | {"passes_needed": needed}
        )
    if effect.after is not None:
        after = study.name(effect.after)
        return study.finding(topic, subject, "found", f"{seen}.", **evidence | {"after": after})
    source, sentence = _source(study, measure, estimate)
    command = None
    if source is None and study.can_restart:
        has_standalone = "standalone" in study.record.design.orders
        command = study.balanced(table.passes * (1 + has_standalone), standalone=True)
    summary = f"{seen}. {sentence}"
    return study.finding(topic, subject, "found", summary, command, **evidence | {"source": source})


def _target(measure: OrderMeasure, topic: str, seen: float) -> float:
    """The margin, or half of what was seen if that is more: a large effect needs few passes.

    The worst of many predecessors looks large by luck alone, so that takes a finer measure.
    """
    return max(measure.margin, abs(seen) / 2) * (0.7 if topic == "carry-over" else 1)


def _source(study: Study, measure: OrderMeasure, shared: Estimate) -> tuple[str | None, str]:
    """A fresh engine for every test leaves only the machine to drift."""
    table = EffectTable(study, measure, standalone=True)
    if (effect := table.position()) is None or math.isinf(effect.estimate.stderr):
        lacking = "too few" if table.passes else "no"
        unknown = "Engine state and machine drift are not separated"
        return None, f"{unknown}: there are {lacking} standalone passes."
    alone = effect.estimate
    error, df = math.hypot(shared.stderr, alone.stderr), min(shared.df, alone.df)
    gap = Estimate(shared.value - alone.value, error, df)
    is_machine, is_engine = (
        part.p < ALPHA and part.value / shared.value > 0.25 for part in (alone, gap)
    )
    if is_machine and is_engine:
        return "both", "Standalone passes show part of it: both engine state and machine drift."
    if is_machine:
        return "machine drift", "Standalone passes show it too, so it is machine drift."
    if is_engine:
        return "engine state", "Standalone passes do not show it, so it is engine state."
    return None, "The standalone passes are too noisy to say whether engine or machine drifts."
