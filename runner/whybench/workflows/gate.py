"""`whybench gate`."""

import math
from collections.abc import Sequence
from pathlib import Path

from whybench.analysis.compare.explanation import Explanation
from whybench.analysis.compare.gate import gate_of
from whybench.errors import BadInput
from whybench.exchange.alerts import check_urls, notify
from whybench.progress import Progress
from whybench.workflows.compare import compare_rounds

GRAVEST_FIRST = ("fail", "untrusted", "undecided", "pass")


def gate_rounds(
    a: str, b: str, results: Path, threshold: float, urls: Sequence[str], progress: Progress
) -> Explanation:
    """Of several pairs of arms, the one with the gravest verdict comes first."""
    if not (math.isfinite(threshold) and 0 <= threshold <= 100):
        raise BadInput(f"--threshold cannot be {threshold:g}.", "Give it in points, from 0 to 100.")
    check_urls(urls)
    judged = [
        (gate_of(comparison, threshold), explanation)
        for comparison, explanation, _ in compare_rounds(a, b, results, progress)
    ]
    judged.sort(key=lambda each: GRAVEST_FIRST.index(each[0].verdict))
    if alarms := [
        f"{explanation.b.label} against {explanation.a.label}: {gate.summary}"
        for gate, explanation in judged
        if gate.exit_code
    ]:
        notify(urls, f"whybench gate: {judged[0][0].verdict}", "\n".join(alarms), progress)
    first, *others = (explanation.but(gate=gate) for gate, explanation in judged)
    return first.but(other_arms=tuple(others))
