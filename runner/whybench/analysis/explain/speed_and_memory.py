"""Speed, tokens and memory: whether they moved, and why."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from whybench.analysis.explain.causes import NOTHING_CHANGED
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.factor_names import any_factor, factor_name, factor_names
from whybench.analysis.explain.pairing import TestPair
from whybench.analysis.explain.results import Measure
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.table import FollowUpTable
from whybench.analysis.host.findings import host_between
from whybench.analysis.speed.matching import mismatch
from whybench.analysis.stats.changes import contrast
from whybench.analysis.stats.estimates import ALPHA, Estimate
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.records.round import Stage, Trial
from whybench.records.suite import TestKey
from whybench.units import format_bytes

MARGIN = math.log(1.05)
DAILY_DRIFT = math.log(1.1)  # by which one host's speed can differ from one night to another


@dataclass(frozen=True)
class _Quantity:
    name: Literal["speed", "tokens", "memory"]
    noun: str
    read: Callable[[Trial], float | None]
    show: Callable[[float], str]
    source: Callable[[Trial], str | None] = lambda _: None

    def is_read(self, side: Side, key: TestKey) -> bool:
        return any((self.read(trial) or 0) > 0 for trial in side.answered.get(key, ()))

    def logs(self, side: Side, key: TestKey) -> list[tuple[int, float]]:
        """Return each reading's run and logarithm."""
        # Timings vary from pass to pass whatever the seed.
        run_of = side.run_of if self.name == "tokens" else lambda trial: trial.pass_number
        readings = ((trial, self.read(trial)) for trial in side.answered.get(key, ()))
        return [
            (run_of(trial), math.log(value)) for trial, value in readings if value and value > 0
        ]

    def paired(self, pair: TestPair) -> float:
        """Return the logarithm of one test's ratio of B to A."""
        old, new = (fmean(log for _, log in self.logs(e.side, e.key)) for e in (pair.a, pair.b))
        return new - old

    def level(self, side: Side, keys: Sequence[TestKey]) -> Estimate | None:
        """Return the mean logarithm over the tests, with its error from run to run."""
        tests = [self.logs(side, key) for key in keys]
        if not (tests and all(tests)):
            return None
        means = [fmean(value for _, value in readings) for readings in tests]
        residuals = defaultdict(list)
        for readings, mean in zip(tests, means, strict=True):
            for run, value in readings:
                residuals[run].append(value - mean)
        spread = Estimate.mean_of([fmean(own) for own in residuals.values()])
        return Estimate(fmean(means), spread.stderr, spread.df)


# These are geometric means over the tests. "Typical" tells them from a round's own figures.
QUANTITIES = (
    _Quantity(
        "speed",
        "Typical decode speed",
        lambda trial: trial.decode_tokens_per_s,
        lambda value: f"{value:,.1f} tokens/s",
        lambda trial: trial.speed_source,
    ),
    _Quantity(
        "tokens",
        "Typical reply length",
        lambda trial: trial.completion_tokens,
        lambda value: f"{value:,.0f} tokens",
    ),
    _Quantity(
        "memory",
        "Typical memory per test",
        lambda trial: trial.telemetry.peak_memory_bytes,
        format_bytes,
        lambda trial: trial.telemetry.peak_memory_source,
    ),
)


def measures_of(
    comparison: Comparison, tables: Mapping[Stage, FollowUpTable]
) -> tuple[list[Measure], list[Finding]]:
    """Compare speed, tokens and memory. The findings are on speed, and on the host's state."""
    pairs = comparison.pairing.pairs
    olds = [trial for pair in pairs for trial in pair.a.answered]
    news = [trial for pair in pairs for trial in pair.b.answered]
    if [(t.started, t.total_s) for t in olds] == [(t.started, t.total_s) for t in news] and all(
        pair.same_replies for pair in pairs if pair.a.answered
    ):
        return [], []  # the very same trials, perhaps rescored
    host = host_between(olds, news) if olds and news else []
    measures = [m for q in QUANTITIES if (m := _measure(q, comparison, tables, host))]
    speed = next((m for m in measures if m.name == "speed" and m.causes), None)
    if not speed or speed.verdict not in ("found", "confounded"):
        return measures, [f for f in host if f.verdict in ("ruled-out", "not-measured")]
    subject = f"{comparison.a.name} vs {comparison.b.name}"
    evidence: Evidence = {"change": speed.change, "causes": {**speed.causes}}
    return measures, [Finding.of("speed", subject, speed.verdict, speed.summary, **evidence), *host]


def _measure(
    quantity: _Quantity,
    comparison: Comparison,
    tables: Mapping[Stage, FollowUpTable],
    host: Sequence[Finding],
) -> Measure | None:
    a, b = comparison.a, comparison.b
    pairs = [
        pair
        for pair in comparison.pairing.pairs
        if quantity.is_read(a, pair.a.key) and quantity.is_read(b, pair.b.key)
    ]
    old = quantity.level(a, [pair.a.key for pair in pairs])
    new = quantity.level(b, [pair.b.key for pair in pairs])
    if not (old and new):
        return None
    change = contrast([(1, new), (-1, old)])
    if quantity.name == "tokens" and all(pair.same_replies for pair in pairs):
        change = Estimate(change.value, 0)
    in_turns = _are_interleaved(a, b)
    if _verdict(change) == "undecided" and min(old.df, new.df) < len(pairs) - 1 and not in_turns:
        # With so few passes, the tests say more than the repeats.
        change = Estimate.mean_of([quantity.paired(pair) for pair in pairs])
    verdict, doubt = _verdict(change), "but it would take more runs to rule out noise"
    if quantity.name == "speed" and not in_turns and verdict == "found":
        verdict = "found" if abs(change.value) > DAILY_DRIFT else "undecided"
        doubt = "but a host's speed can vary that much from one run to the next"
    values = math.exp(old.value), math.exp(new.value)
    share = math.expm1(change.value)
    moved = f"{'rose' if share > 0 else 'fell'} {abs(share):.0%}"
    summary = f"{quantity.noun} {moved if round(share, 2) else 'did not change'} "
    summary += f"({' → '.join(map(quantity.show, values))})"
    causes: dict[str, Verdict] = {}
    other_engine = a.arm.engine.engine != b.arm.engine.engine
    if verdict == "found" or (quantity.name == "speed" and other_engine and _mismatch(comparison)):
        # Lengths need many tests, and timings need interleaved repeats.
        stages: list[Stage] = ["speed", "table", "exact"]
        stages = stages[::-1] if quantity.name == "tokens" else stages
        reruns = (_by_rerun(quantity, tables[stage]) for stage in stages if stage in tables)
        causes, why = next(filter(None, reruns), None) or _by_changes(quantity, comparison, host)
        summary += f". {why}."
        verdict = "confounded" if "confounded" in causes.values() else "found"
    elif verdict == "ruled-out":
        summary = f"{quantity.noun} changed by less than 5%."
    else:
        summary += f", {doubt}."
    low, high = change.interval()
    return Measure(
        name=quantity.name,
        a=values[0],
        b=values[1],
        change=share,
        interval=(math.expm1(low), math.expm1(high)) if high < math.log(1e6) else None,
        verdict=verdict,
        causes=causes,
        summary=summary,
    )


def _are_interleaved(a: Side, b: Side) -> bool:
    passes = ({trial.pass_number for trial in side.trials} for side in (a, b))
    return a.record.id == b.record.id and min(map(len, passes)) > 1


def _mismatch(comparison: Comparison) -> str | None:
    is_other = "engine" in comparison.differences.changes
    return mismatch(comparison.a.placed, comparison.b.placed) if is_other else None


def _verdict(change: Estimate, alpha: float = ALPHA) -> Verdict:
    """Judge a change. The margin comes first, as memory is so steady that trifles are found."""
    return (
        "ruled-out" if change.verdict(MARGIN, 0) == "ruled-out" else change.verdict(MARGIN, alpha)
    )


def _by_changes(
    quantity: _Quantity, comparison: Comparison, host: Sequence[Finding]
) -> tuple[dict[str, Verdict], str]:
    found, a, b = comparison.differences, comparison.a, comparison.b
    suspects = [*found.candidates, *comparison.unknown_factors]
    resized = "suite" in found.changes and found.changes["suite"].consequences
    suspects += ["suite"] if resized and quantity.name == "memory" else []
    if quantity.name == "speed":
        blamed = [f.subject for f in host if f.verdict in ("implicated", "confounded")]
        suspects += [f"host's {topic} state" for topic in blamed]
    open_causes: dict[str, Verdict] = dict.fromkeys(suspects, "confounded")
    sources = [{quantity.source(t) for t in side.trials if quantity.read(t)} for side in (a, b)]
    if sources[0] != sources[1]:
        return open_causes | {"runner": "confounded"}, "A and B measured it in different ways"
    if quantity.name == "speed" and (why := _mismatch(comparison)):
        return open_causes, f"This is not a fair comparison of the engines. {why.rstrip('.')}"
    if not suspects:
        return {"noise": "undecided"}, NOTHING_CHANGED
    if suspects[1:] or suspects[0] not in found.changes:
        return open_causes, f"The cause could be {any_factor(suspects)}"
    if quantity.name == "speed" and not _are_interleaved(a, b):
        why = f"The cause could be {factor_name(suspects[0])}, or the state of the host, "
        why += "since A and B did not take turns on it"
        return open_causes | {"noise": "confounded"}, why
    return {suspects[0]: "found"}, f"Cause: {factor_name(suspects[0])}"


def _by_rerun(quantity: _Quantity, rerun: FollowUpTable) -> tuple[dict[str, Verdict], str] | None:
    if rerun.has_placebos and quantity.name != "tokens":  # they change the batch size
        return None
    comparison = rerun.comparison
    keys = [
        pair.b.key
        for pair in comparison.pairing.pairs
        if all(quantity.is_read(cell, pair.b.key) for cell in rerun.cells.values())
    ]
    levels = {s: level for s, cell in rerun.cells.items() if (level := quantity.level(cell, keys))}
    if quantity.name == "tokens" and rerun.exact:
        levels = {setup: Estimate(level.value, 0) for setup, level in levels.items()}
    if not levels or any(math.isinf(level.stderr) for level in levels.values()):
        return None
    causes: dict[str, Verdict] = dict.fromkeys(comparison.ablation.held, "confounded")
    parts = []
    for switch in comparison.switches:
        factors = comparison.named_in(switch)
        verdict: Verdict = "confounded"
        # Formats that cannot be switched apart are no matched pair.
        steps = [[rerun.cells[setup] for setup in step] for step in rerun.steps(switch).values()]
        is_unfair = quantity.name == "speed" and factors == ["engine"]
        is_unfair = is_unfair and any(mismatch(old.placed, new.placed) for old, new in steps)
        if steps and not (factors[1:] or is_unfair):
            effect = contrast([(f, levels[setup]) for setup, f in rerun.contrast(switch).items()])
            verdict = _verdict(effect, rerun.alpha / len(comparison.switches))
            said = {"found": "", "ruled-out": " (too small to matter)"}.get(
                verdict, " (may be noise)"
            )
            parts.append(
                f"{factor_name(factors[0])} changed it by {math.expm1(effect.value):+.0%}{said}"
            )
        causes |= dict.fromkeys(factors, verdict)
    # Where no factor shows the change on the few tests that were run again, it lies in the others.
    in_part = quantity.name == "tokens" and len(keys) < len(comparison.pairing.pairs)
    if in_part and set(causes.values()) == {"ruled-out"}:
        return None
    if still_open := [factor for factor, verdict in causes.items() if verdict == "confounded"]:
        parts.append(f"{factor_names(still_open)} could not be tested separately")
    return causes, f"In the follow-up round, {'; '.join(parts)}"
