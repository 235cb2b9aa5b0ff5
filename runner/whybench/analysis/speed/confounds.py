"""Why two arms' speeds support no claim, and the round that would give one."""

from whybench.analysis.speed.matching import Objection, objections, speculation_of
from whybench.analysis.speed.pairs import ArmPair, given_values
from whybench.analysis.speed.precision import bits_match, matching_quants
from whybench.analysis.speed.timings import Timings
from whybench.findings import Command
from whybench.records import Arm, Round
from whybench.units import UNSET, listed, spell

DRAFTED_SHARE_MARGIN = 0.05
USUAL_ENGINES = (None, "llama.cpp", "mlx")  # those that a quant's name selects


def unmatched(pair: ArmPair) -> list[Objection]:
    """What the matched-quant rule holds against a pair of engines."""
    found = objections(pair.a, pair.b) if "engine" in pair.factors else []
    return [each for each in found if each.factor in pair.factors]


def confounds(record: Round, pair: ArmPair, ours: Timings, theirs: Timings) -> list[Objection]:
    found, shares = unmatched(pair), (ours.drafted_share, theirs.drafted_share)
    if pair.factors == ("engine",) and max(shares) - min(shares) > DRAFTED_SHARE_MARGIN:
        reason = f"drafts supplied {shares[0]:.0%} and {shares[1]:.0%} of their tokens"
        reason += ", and that gain is not the engine's"
        found.append(Objection("speculative", reason, "Use --set speculative=none."))
    unexplained = [name for name in pair.factors if name not in {each.factor for each in found}]
    if unexplained[1:]:
        reason = f"they differ in {listed(unexplained)} at once"
        found.append(Objection("factors", reason, "Vary one at a time."))
    if record.is_imported and not found:
        reason = "nothing shows that they took turns, so the host may have drifted"
        found.append(Objection("order", reason, "Measure them in one round."))
    return found


def separating_round(record: Round, pair: ArmPair, *flags: str) -> Command | None:
    """None where no command can do it, as behind someone else's server."""
    # Whatever MLX was given, llama.cpp can take too.
    arms = sorted((pair.a, pair.b), key=lambda arm: not arm.weights or arm.weights.format != "mlx")
    varied = _across_engines(pair, *arms) if "engine" in pair.factors else _factorial(pair)
    return record.repeat_command(arms[0], *flags, *varied) if varied else None


def _across_engines(pair: ArmPair, base: Arm, other: Arm) -> list[str] | None:
    """Flags that run `base` on both engines."""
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
