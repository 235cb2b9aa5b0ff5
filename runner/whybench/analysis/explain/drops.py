"""What it suggests when the score falls on only some suites: contamination, or a regression."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.score_change import ScoreChange, measure_score_change
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.records.suite import Suite
from whybench.suites.fields import first_day
from whybench.units import listed

OLD = timedelta(days=365)  # long enough in public to be in a model's training text


@dataclass(frozen=True)
class SuiteChange:
    suite: Suite
    change: Estimate  # of its score from 0 to 1, the later arm less the earlier; exact if no error


def read_drops(changes: Sequence[SuiteChange], subject: str, on: date) -> Finding | None:
    """Say what a fall on only some suites suggests. `on` is the day of the later round.

    A heuristic finds nothing and rules nothing out, so its reading is in the evidence.
    """
    corrected = holm([each.change.p for each in changes])
    fell = [c for c, p in zip(changes, corrected, strict=True) if p < ALPHA and c.change.value < 0]
    if not fell or len(changes) < 2:
        return None
    names = [each.suite.name for each in fell]
    only_old = all(_is_exposed(each.suite, on) for each in fell)
    # A suite too small to show such a drop has not held.
    least_drop = max(each.change.value for each in fell)
    held = [
        each.suite.name
        for each in changes
        if each.suite.name not in names and _is_exposed(each.suite, on) is False
        if each.change.interval(1 - 2 * ALPHA)[0] > least_drop
    ]
    sources = {each.suite.source or each.suite.name for each in fell}
    verdict: Verdict = "undecided"
    reading, fallen = None, listed(names)
    if only_old and held:
        reading = "contamination"
        text = (
            f"the earlier score was probably raised by contamination. The score fell only on old "
            f"public suites ({fallen}), and not on private or recent ones ({listed(held)})."
        )
    elif only_old:
        verdict = "confounded"
        text = (
            f"this is a regression or contamination. The score fell only on old public suites "
            f"({fallen}). A large private or recent suite would tell which."
        )
    elif len(sources) > 1:
        reading = "regression"
        text = f"this is probably a regression. The score fell on unrelated suites ({fallen})."
    else:
        text = f"the score fell only on suites from one source ({fallen}), which says little."
    evidence: Evidence = {"heuristic": True, "likely": reading, "fell": names, "held": held}
    return Finding.of("contamination", subject, verdict, f"A hint, not proof: {text}", **evidence)


def _is_exposed(suite: Suite, on: date) -> bool | None:
    """Say whether a suite has long been public. None for a public suite without a date."""
    if suite.private and not suite.credit:  # a public benchmark may only ask not to be quoted
        return False
    since = first_day(suite.date or "")
    return on - since > OLD if since else None


def drop_findings(comparison: Comparison, score_change: ScoreChange) -> list[Finding]:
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
                SuiteChange(
                    suite, measure_score_change(a, b, own, reproduced=score_change.exact).estimate
                )
            )
    reading = read_drops(changes, f"{a.name} vs {b.name}", b.record.created.date())
    return [reading] if reading else []
