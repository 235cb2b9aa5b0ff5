"""Puts comparisons of speed into findings, or says why two arms support no claim."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import cast

from whybench.analysis.speed.matching import (
    Objection,
    bits_match,
    matching_quants,
    objections,
    sentences,
    speculation_of,
)
from whybench.analysis.speed.pairs import ArmPair, given_values, level
from whybench.analysis.speed.results import METRICS, Metric, Ratio, SpeedComparison
from whybench.analysis.speed.timings import Timings
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import Arm, Round
from whybench.units import UNSET, listed, spell

MARGIN = 0.05
SPEEDS: tuple[Metric, ...] = ("decode_tokens_per_s", "prompt_tokens_per_s")
DRAFTED_SHARE_MARGIN = 0.05
STANDINGS = {
    "level": "equally fast",
    "undecided": "not clearly faster or slower",
    "faster or slower by length": "faster or slower, depending on the prompt's length,",
}
USUAL_ENGINES = (None, "llama.cpp", "mlx")  # those that a quant's name selects

_finding = partial(Finding.of, "speed")


def claim(
    record: Round,
    pair: ArmPair,
    comparison: SpeedComparison,
    timings: Mapping[str, Timings],
    repeats: int,
) -> Finding:
    """Put a comparison into a finding. `repeats` would settle it, if it is undecided."""
    ratios, command = comparison.ratios, None
    blocks = max((ratio.blocks for ratio in ratios), default=0)
    summary = f"{_sides(record, pair)}, on {comparison.model}: "
    if comparison.verdict == "found":
        cause = (
            f"They differ only in {pair.factors[0]}"
            if pair.factors
            else "Their settings are the same, so the host may be the cause"
        )
        summary += f"{'; '.join(_effects(ratios))}. {cause}."
    elif comparison.verdict == "ruled-out":
        measured = listed(list(dict.fromkeys(METRICS[ratio.metric] for ratio in ratios)))
        summary += f"they are within {MARGIN:.0%} of each other in {measured}."
    elif not ratios:
        summary += "no test was timed in full on both, so there is nothing to compare."
    else:
        lack = "too few" if blocks < 2 else "too noisy"
        summary += f"undecided. The timings are {lack} to show a gap of {MARGIN:.0%}. "
        summary += f"It needs about {repeats:,} repeats."
        command = record.repeat_command(None, "--repeats", repeats)
    rates = {arm.name: timings[arm.name].acceptance_rate for arm in (pair.a, pair.b)}
    for name, rate in rates.items():
        if rate is not None:
            summary += f" {record.label_of(name)} accepted {rate:.0%} of its drafted tokens."
    return _finding(
        pair.subject,
        comparison.verdict,
        summary,
        command,
        model=comparison.model,
        arms=[pair.a.name, pair.b.name],
        factors=list(pair.factors),
        blocks=blocks,
        margin=MARGIN,
        acceptance_rates=rates,
        ratios=[ratio.model_dump(mode="json") for ratio in ratios],
    )


def _sides(record: Round, pair: ArmPair) -> str:
    return f"{record.label_of(pair.b.name)} against {record.label_of(pair.a.name)}"


def ratio_text(ratio: Ratio) -> str:
    def times(value: float) -> str:
        return f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"

    interval = f" ({' to '.join(map(times, ratio.interval))})" if ratio.interval else ""
    return f"{times(ratio.ratio)}×{interval}"


def _effects(ratios: Sequence[Ratio]) -> Iterator[str]:
    """Yield each figure at the first length where it differs, and where it first reverses."""
    for metric, name in METRICS.items():
        first: dict[bool, Ratio] = {}
        for ratio in ratios:
            if ratio.metric == metric and ratio.verdict == "found":
                first.setdefault(ratio.ratio > 1, ratio)
        if first:
            parts = (f"{ratio_text(ratio)} {_where(ratio)}" for ratio in first.values())
            yield f"{name} {', but '.join(parts)}"


def _where(ratio: Ratio) -> str:
    return (
        f"at {ratio.prompt_tokens:,} prompt tokens" if ratio.prompt_tokens else f"in {ratio.test}"
    )


def across_models(compared: Sequence[tuple[ArmPair, SpeedComparison]]) -> Iterator[Finding]:
    """Say on which models each contrast holds, where it was made on several."""
    contrasts: defaultdict[tuple[str, ...], list[tuple[SpeedComparison, bool]]] = defaultdict(list)
    for pair, comparison in compared:
        if comparison.ratios and pair.factors:
            levels = [level(arm, pair.factors[0]) for arm in (pair.a, pair.b)]
            low, high = sorted(levels)
            base = pair.a if levels[0] == low else pair.b
            alike = base.requested.but(name="", model=None).model_dump_json()
            contrasts[low, high, alike].append((comparison, base is pair.b))
    for (low, high, _), members in contrasts.items():
        if len({comparison.model for comparison, _ in members}) > 1:
            yield _by_model(low, high, members)


def _by_model(a: str, b: str, members: Sequence[tuple[SpeedComparison, bool]]) -> Finding:
    """Sum up one contrast over models. A member is flipped if its ratios are of `a` to `b`."""
    said, reversed_in = [], []
    arms = [arm for comparison, _ in members for arm in (comparison.a, comparison.b)]
    by_metric = {}
    for metric in SPEEDS:
        models: defaultdict[str, list[str]] = defaultdict(list)
        for comparison, is_flipped in members:
            models[_standing(comparison, metric, is_flipped)].append(comparison.model)
        parts = (f"{STANDINGS.get(key, key)} on {listed(names)}" for key, names in models.items())
        said.append(f"In {METRICS[metric]}, compared with {a}, {b} is {'; '.join(parts)}.")
        by_metric[metric] = dict(models)
        if {"faster", "slower"} <= models.keys():
            reversed_in.append(METRICS[metric])
    if reversed_in:
        said.append(f"So the winner in {listed(reversed_in)} depends on the model.")
    verdict = overall([comparison.verdict for comparison, _ in members])
    evidence: Evidence = {"arms": arms, "reversal": bool(reversed_in), **cast(Evidence, by_metric)}
    return _finding(f"{a} vs {b}", verdict, " ".join(said), None, **evidence)


def _standing(comparison: SpeedComparison, metric: Metric, is_flipped: bool) -> str:
    ratios = [ratio for ratio in comparison.ratios if ratio.metric == metric]
    is_faster = {(ratio.ratio > 1) != is_flipped for ratio in ratios if ratio.verdict == "found"}
    if len(is_faster) == 2:
        return "faster or slower by length"
    if is_faster:
        return "faster" if True in is_faster else "slower"
    return "level" if overall([ratio.verdict for ratio in ratios]) == "ruled-out" else "undecided"


def overall(verdicts: Sequence[Verdict]) -> Verdict:
    """Combine verdicts. One is enough to find a difference, and it takes all to rule one out."""
    if "found" in verdicts:
        return "found"
    return "ruled-out" if set(verdicts) == {"ruled-out"} else "undecided"


def quant_objections(pair: ArmPair) -> list[Objection]:
    """Return what the matched-quant rule holds against a pair of engines."""
    found = objections(pair.a, pair.b) if "engine" in pair.factors else []
    return [each for each in found if each.factor in pair.factors]


def confounds(record: Round, pair: ArmPair, timings: Mapping[str, Timings]) -> list[Objection]:
    found = quant_objections(pair)
    shares = [timings[arm.name].drafted_share for arm in (pair.a, pair.b)]
    if pair.factors == ("engine",) and max(shares) - min(shares) > DRAFTED_SHARE_MARGIN:
        reason = (
            f"speculative decoding supplied {shares[0]:.0%} and {shares[1]:.0%} of their tokens"
        )
        reason += ", which hides the speed of the engines themselves"
        found.append(Objection("speculative", reason, "Use --set speculative=none."))
    unexplained = [name for name in pair.factors if name not in {each.factor for each in found}]
    if unexplained[1:]:
        reason = f"they differ in {listed(unexplained)} at once"
        found.append(Objection("factors", reason, "Vary one at a time."))
    if record.is_imported and not found:
        reason = "they may have run at different times, when the host was faster or slower"
        found.append(Objection("order", reason, "Measure them in one round."))
    return found


def refuse_claim(record: Round, pair: ArmPair, why: list[Objection], *flags: str) -> Finding:
    return _finding(
        pair.subject,
        "confounded",
        f"Confounded: {_sides(record, pair)} is not a fair test of speed. {sentences(why)}",
        _separating_round(record, pair, *flags),
        arms=[pair.a.name, pair.b.name],
        factors=list(pair.factors),
        bits_per_weight={
            arm.name: arm.weights.bits_per_weight if arm.weights else None
            for arm in (pair.a, pair.b)
        },
    )


def _separating_round(record: Round, pair: ArmPair, *flags: str) -> Command | None:
    """Propose the round that separates the factors. None if no command can, as with a server."""
    # Whatever MLX was given, llama.cpp can take too.
    arms = sorted((pair.a, pair.b), key=lambda arm: not arm.weights or arm.weights.format != "mlx")
    varied = _across_engines(pair, *arms) if "engine" in pair.factors else _factorial(pair)
    return record.repeat_command(arms[0], *flags, *varied) if varied else None


def _across_engines(pair: ArmPair, base: Arm, other: Arm) -> list[str] | None:
    """Return flags that run `base` on both engines."""
    a, b = pair.a, pair.b
    if not (a.weights and b.weights and a.is_managed and b.is_managed):
        return None
    plain = ["--set", "speculative=none"] if speculation_of(a) or speculation_of(b) else []
    engines = ["--vary", f"engine={_engine(a)},{_engine(b)}", *plain]
    if a.weights.format == b.weights.format:
        return engines
    if "model" in pair.factors:
        return None  # only the user knows where the original weights are
    if any(arm.requested.engine not in USUAL_ENGINES for arm in (base, other)):
        return ["--quant", UNSET, *engines]  # each engine's 8 bits
    is_matched = bits_match(a.weights.bits_per_weight, b.weights.bits_per_weight)
    quants = (a.weights.quant, b.weights.quant)
    quants = quants if is_matched else matching_quants(a.weights, b.weights)
    if any(quant.lower() in ("f16", "bf16", "f32") for quant in quants):
        return ["--quant", "f16", *engines]  # such a name selects no engine
    return ["--engine", UNSET, "--vary", f"quant={','.join(quants)}", *plain]


def _engine(arm: Arm) -> str:
    return arm.requested.engine or arm.engine.engine


def _factorial(pair: ArmPair) -> list[str] | None:
    flags = []
    for factor in pair.factors:
        values = [
            arm.weights.quant
            if factor == "quant" and arm.weights
            else given_values(arm).get(factor)
            for arm in (pair.a, pair.b)
        ]
        is_word = (isinstance(v, str | int | float | None) and "," not in spell(v) for v in values)
        if values[0] == values[1] or not all(is_word):
            return None
        flags += ["--vary", f"{factor}={','.join(map(spell, values))}"]
    return flags
