"""Names factors, with their values, as a sentence needs them."""

from collections.abc import Sequence

from whybench.analysis.core.differences import Change, Differences
from whybench.units import listed

FACTOR_NAMES = {
    "order": "the test order",
    "runner": "the benchmark tool",
    "scorer": "the scoring",
    "template": "the chat template",
    "host's thermal state": "the host's temperature",
    "host's memory state": "memory pressure on the host",
    "host's load state": "load from other programs",
    "host's power state": "a power limit on the host",
}
LONGEST_VALUE = 48
MAX_FACTORS = 6


def factor_name(factor: str) -> str:
    """Name a factor in a sentence: 'the engine', or a setting as --set takes it."""
    if "." in factor:
        return factor.removeprefix("settings.")
    return FACTOR_NAMES.get(factor, f"the {factor}")


def factor_names(factors: Sequence[str]) -> str:
    return listed([factor_name(factor) for factor in factors], most=MAX_FACTORS)


def any_factor(factors: Sequence[str]) -> str:
    """Name factors as alternatives: 'the engine or top_k'."""
    return " or ".join(factor_names(factors).rsplit(" and ", 1))


def with_values(found: Differences, factors: Sequence[str]) -> str:
    """Name factors with their values in short: 'the engine (8646 → 9222)'."""
    return listed([factor_name(factor) + _gist(found.changes.get(factor)) for factor in factors])


def _gist(change: Change | None) -> str:
    if change is None:
        return ""
    values = change.a, change.b
    if change.factor in ("engine", "quant", "model"):
        words = zip(*(value.replace(",", "").split() for value in values), strict=False)
        values = next(((old, new) for old, new in words if old != new), values)
    if change.factor == "model":
        old, new = (value.rpartition("/")[2] for value in values)
        values = (old, new) if old != new else values
    return f" ({' → '.join(values)})" if max(map(len, values)) <= LONGEST_VALUE else ""
