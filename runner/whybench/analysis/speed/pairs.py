"""Which arms of a round are set against which, and the factors in which they differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from whybench.analysis.core.differences import (
    Differences,
    changed_values,
    compare_settings,
    is_same_build,
    is_same_host,
)
from whybench.analysis.core.models import are_same_model_in_round
from whybench.analysis.speed.matching import objections, speculation_of
from whybench.records.round import Arm
from whybench.units import spell

JUDGED_BY_THE_RULE = {"kv_cache_type", "speculative"}
NOT_ON_MLX = {"threads", "flash_attention", "engine_args"}


@dataclass(frozen=True)
class ArmPair:
    a: Arm
    b: Arm
    factors: tuple[str, ...]

    @property
    def subject(self) -> str:
        return f"{self.a.name} vs {self.b.name}"


def pairs_among(arms: Sequence[Arm]) -> list[ArmPair]:
    """Return the pairs of one model with no third arm between them: in a cross product, its edges.

    Two models are never compared, unless that is all there is to set two engines side by side.
    """
    differing = {
        frozenset((a.name, b.name)): set(differing_factors(a, b)) for a, b in combinations(arms, 2)
    }

    def between(a: Arm, b: Arm) -> set[str]:
        return differing.get(frozenset((a.name, b.name)), set())

    def has_rival(arm: Arm, like: Arm) -> bool:
        return any(same_engine(c, like) and "model" not in between(arm, c) for c in arms)

    pairs: list[ArmPair] = []
    strangers: set[str] = set()  # already set against another model, which need be said only once
    for a, b in combinations(arms, 2):
        factors = between(a, b)
        if "model" in factors:
            if {a.name, b.name} <= strangers or has_rival(a, like=b) or has_rival(b, like=a):
                continue
            strangers |= {a.name, b.name}
        elif any(between(a, c) < factors and between(c, b) < factors for c in arms):
            continue
        pairs.append(ArmPair(a, b, differing_factors(a, b)))
    return pairs


def differing_factors(a: Arm, b: Arm) -> tuple[str, ...]:
    """Name what differs. Across engines, what the matched-quant rule accepts is no difference."""
    ours, theirs = given_values(a), given_values(b)
    compare_settings(found := Differences(), a, b)
    differing = {name.removeprefix("settings.") for name in (*found.changes, *found.unknown)}
    settings = [key for key in changed_values(ours, theirs) if key in differing]
    model = [] if are_same_model_in_round(a, b) else ["model"]
    if same_engine(a, b):
        same_files = not (a.weights and b.weights) or a.weights.sha256 == b.weights.sha256
        quant = [] if model or same_files else ["quant"]
        return (*model, *quant, *settings, *([] if is_same_host(a.host, b.host) else ["host"]))
    unmatched = [each.factor for each in objections(a, b) if each.factor != "model" or model]
    across_formats = a.weights and b.weights and a.weights.format != b.weights.format
    excused = JUDGED_BY_THE_RULE | (NOT_ON_MLX if across_formats else set())
    others = (key for key in settings if key not in excused)
    return tuple(dict.fromkeys(["engine", *model, *unmatched, *others]))


def given_values(arm: Arm) -> dict[str, object]:
    """Return what the user set, under the keys of --vary."""
    protocol = {f"protocol.{key}": value for key, value in arm.requested.protocol.given().items()}
    return arm.requested.settings.given() | protocol


def level(arm: Arm, factor: str) -> str:
    """Return the arm's value of a factor, in a word or two."""
    match factor:
        case "engine":
            return arm.engine.label
        case "quant" if arm.weights:
            return arm.weights.quant
        case "speculative":
            return speculation_of(arm) or "none"
        case "host" if arm.host:
            return arm.host.cpu
    return spell(given_values(arm).get(factor))


def same_engine(a: Arm, b: Arm) -> bool:
    ours, theirs = a.requested, b.requested
    if (ours.url, ours.launch) != (theirs.url, theirs.launch):
        return False
    return bool(ours.url or ours.launch) or is_same_build(a.engine, b.engine)
