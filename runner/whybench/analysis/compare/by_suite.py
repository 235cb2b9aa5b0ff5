"""The change of behaviour suite by suite, for the reading of a drop."""

from collections import defaultdict
from dataclasses import replace

from whybench.analysis.compare.behaviour import ScoreChange, measure_score_change
from whybench.analysis.compare.comparison import Comparison
from whybench.analysis.drops import SuiteChange, read_drops
from whybench.findings import Finding


def drop_findings(comparison: Comparison, shift: ScoreChange) -> list[Finding]:
    a, b = comparison.a, comparison.b
    by_suite = defaultdict(list)
    for test in comparison.shared:
        if not test.inseparable:  # its change may be the scorer's
            by_suite[test.pair.b.key[0]].append(test)
    if len(by_suite) < 2:
        return []
    changes = []
    for suite in b.record.suites:
        if total := sum(test.weight for test in by_suite[suite.name]):
            own = [replace(test, weight=test.weight / total) for test in by_suite[suite.name]]
            changes.append(
                SuiteChange(suite, measure_score_change(a, b, own, reproduced=shift.exact).estimate)
            )
    reading = read_drops(changes, f"{a.label} vs {b.label}", b.record.created.date())
    return [reading] if reading else []
