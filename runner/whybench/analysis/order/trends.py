"""Fits position, carry-over and drift over the suite, where no exact evidence settles them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from whybench.analysis.core.speed_probes import PASSES_AT_A_TIME, is_probe_round, propose_probes
from whybench.analysis.host import MIN_SLOWING
from whybench.analysis.order import study as measures
from whybench.analysis.order.study import (
    ALONE,
    CAUSES,
    MAX_PASSES,
    MIN_ORDERS,
    TOPICS,
    OrderMeasure,
    Study,
    by_test,
    lacked_room,
)
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.analysis.stats.regression import (
    Floats,
    after_each,
    carry_over_statistic,
    centre,
    codes,
    jackknifed_slope,
    means_by,
    permutation_p,
    slope,
)
from whybench.records.finding import Command, Evidence, Finding, Topic
from whybench.units import count

HOPELESS_P = 0.2  # without any correction. The redraws can only raise it.
SHARES_OF_ALPHA = (2 / 3, 1 / 6, 1 / 6)  # score, speed and memory
MIN_STEPS = 4
# So many margins of slope are worth a look, significant or not. A look at speed is cheap.
LARGE = {"score": 4, "speed": 2, "memory": 4}


@dataclass(frozen=True)
class Effect:
    estimate: Estimate
    p: float
    reach: float  # the largest change that is still likely, with 90% confidence
    after: int | None = None


class EffectTable:
    """A measure in the passes that share an engine, or else in the standalone ones."""

    def __init__(self, study: Study, measure: OrderMeasure, *, standalone: bool = False) -> None:
        rows = [row for row in measure.values if (row[0].sequence == ALONE) == standalone]
        self._runs = [run for run, _ in rows]
        self._size = len(study.tests)
        self._measure = measure
        self._y = np.array([value for _, value in rows])
        self._x = np.array([run.slot - 1 for run in self._runs]) / max(1, self._size - 1)
        self._tests = np.array([run.test for run in self._runs], dtype=np.intp)
        self._passes = codes(run.trial.pass_number for run in self._runs)
        self.passes = len(set(self._passes))
        self.orders = len({run.sequence for run in self._runs})

    def position(self) -> Effect | None:
        """Return the change from first to last."""
        if self._measure.subject == "score":
            estimate = self._plain_slope(self._x)
        else:
            groups = [self._tests, self._passes]
            estimate = jackknifed_slope(self._y, self._x, groups, self._passes)
        return Effect(estimate, estimate.p, estimate.reach()) if estimate else None

    def carry_over(self) -> Effect | None:
        if self.orders < MIN_ORDERS or not (trend := self._plain_slope(self._x)):
            return None
        groups = [self._tests, self._passes]
        left = centre(self._y - trend.value * self._x, groups)
        before = np.array([-1 if r.predecessor is None else r.predecessor for r in self._runs])
        follows = before >= 0
        residuals = np.full((self.passes, self._size), np.nan)
        residuals[self._passes, self._tests] = left
        successors = np.full(residuals.shape, -1)
        successors[self._passes[follows], before[follows]] = self._tests[follows]
        worst = int(carry_over_statistic(residuals, successors).argmax())
        estimate = self._plain_slope((before == worst).astype(float), given=self._x)
        if estimate is None:
            return None
        is_worth_it = estimate.p < HOPELESS_P and abs(estimate.value) >= self._measure.least
        p = permutation_p(residuals, successors) if is_worth_it else 1
        # A test that few others followed is known less well than the worst.
        counts = after_each(residuals, successors)[1]
        doubt = math.sqrt(counts[worst] / counts.min()) if counts.min() else math.inf
        reach = replace(estimate, stderr=max(estimate.stderr, 1e-12) * doubt).reach()
        return Effect(estimate, p, reach, worst)

    def _plain_slope(self, x: Floats, given: Floats | None = None) -> Estimate | None:
        padding = self._measure.subject == "score"
        return slope(self._y, x, [self._tests, self._passes], given=given, padding=padding)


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
    few = f"It takes {MIN_ORDERS} or more test orders to tell"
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


def with_drift(study: Study, findings: Sequence[Finding]) -> list[Finding]:
    return [
        _drift(study, f) if (f.topic, f.subject) == ("position", "speed") else f for f in findings
    ]


def _drift(study: Study, finding: Finding) -> Finding:
    runs = [run for run in study.runs if run.trial.decode_tokens_per_s]
    if study.orders > 1:  # a fresh engine may have another speed, which is no drift
        runs = [run for run in runs if run.sequence != ALONE]
    if len(runs) < MIN_STEPS:
        return finding
    runs.sort(key=lambda run: (run.trial.pass_number, run.slot))
    logs = np.log([run.trial.decode_tokens_per_s or 0 for run in runs])
    prompts = [test.shown_sha256 for test in study.tests]
    # With one prompt, no difference in difficulty can stand behind the drift.
    if is_one_prompt := study.orders <= 1 and len({prompts[run.test] for run in runs}) == 1:
        series = logs
    else:
        passes, tests = codes(r.trial.pass_number for r in runs), codes(r.test for r in runs)
        series = means_by(passes, centre(logs, [tests])) + logs.mean()
    if series.size < MIN_STEPS:
        return finding
    trend = slope(series, np.linspace(0, 1, series.size), [np.zeros(series.size, dtype=np.intp)])
    if not trend or trend.p >= ALPHA or abs(trend.value) < MIN_SLOWING:
        return finding
    first, last = math.exp(series[0]), math.exp(series[-1])
    steps = "runs of one prompt" if is_one_prompt else "passes"
    summary = f"Decode speed drifted by {last / first - 1:+.0%} over {series.size} {steps} "
    summary += f"({first:.1f} to {last:.1f} tokens/s). To compare speeds, let the host cool "
    summary += "between passes (--max-temperature), and run all arms in one round (--vary)."
    evidence = finding.evidence | {"drift": last / first - 1, "notable": True}
    if not is_one_prompt:
        return finding.but(summary=f"{finding.summary} {summary}", evidence=evidence)
    start = runs[0].trial.telemetry.temperature_c
    command = None if start is None else study.again("--max-temperature", math.ceil(start))
    return finding.but(verdict="found", summary=summary, evidence=evidence, next=command)
