"""Phrases that several kinds of finding share."""

from collections.abc import Sequence
from typing import Unpack

from whybench.analysis.core.differences import Change, Differences
from whybench.findings import Command, Evidence, Finding, Verdict
from whybench.units import listed

LONGEST_VALUE = 48
MAX_FACTORS = 6


def cause(
    subject: str,
    verdict: Verdict,
    summary: str,
    next: Command | None = None,
    **evidence: Unpack[Evidence],
) -> Finding:
    return Finding(
        topic="cause",
        subject=subject,
        verdict=verdict,
        summary=summary[0].upper() + summary[1:],
        evidence=evidence,
        next=next,
    )


def factor_name(factor: str) -> str:
    """'the engine', 'the setting top_k', 'the protocol's retries'."""
    group, _, key = factor.partition(".")
    return {"settings": f"the setting {key}", "protocol": f"the protocol's {key}"}.get(
        group, f"the {factor}"
    )


def factor_names(factors: Sequence[str]) -> str:
    return listed([factor_name(factor) for factor in factors], most=MAX_FACTORS)


def with_values(found: Differences, factors: Sequence[str]) -> str:
    """'the engine (8646 → 9222) and the quant (Q8_0 → Q4_0)'. The table has the whole values."""
    return listed([factor_name(factor) + _gist(found.changes.get(factor)) for factor in factors])


def _gist(change: Change | None) -> str:
    if change is None:
        return ""
    values = change.a, change.b
    if change.factor in ("engine", "quant", "model"):
        words = zip(*(value.replace(",", "").split() for value in values), strict=False)
        values = next(((old, new) for old, new in words if old != new), values)
    return f" ({' → '.join(values)})" if max(map(len, values)) <= LONGEST_VALUE else ""
