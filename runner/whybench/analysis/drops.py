"""A rule of thumb for a drop between two arms, from which suites it shows on."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from whybench.findings import Finding
from whybench.records import Suite
from whybench.stats.estimates import ALPHA, Estimate, holm
from whybench.suites.provenance import first_day
from whybench.units import listed

OLD = timedelta(days=365)  # long enough in public to be in a model's training text


@dataclass(frozen=True)
class SuiteChange:
    suite: Suite
    change: Estimate  # of its score from 0 to 1, the later arm less the earlier; exact if no error


def read_drops(changes: Sequence[SuiteChange], subject: str, on: date) -> Finding | None:
    """None unless one of several suites fell. `on` is the day of the later round.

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
    verdict, reading = "undecided", None
    if only_old and held:
        reading = "contamination"
        text = (
            f"likely contamination of the earlier score. It fell only on old public suites "
            f"({listed(names)}), and held on private or recent ones ({listed(held)})."
        )
    elif only_old:
        verdict = "confounded"
        text = (
            f"a regression or contamination. The score fell only on old public suites "
            f"({listed(names)}); a large enough private or recent suite would tell which."
        )
    elif len(sources) > 1:
        reading = "regression"
        text = f"likely a regression. The score fell on independent suites ({listed(names)})."
    else:
        text = (
            f"too narrow to read. The score fell on suites of one source alone ({listed(names)})."
        )
    return Finding(
        topic="contamination",
        subject=subject,
        verdict=verdict,
        summary=f"By a heuristic, which proves nothing: {text}",
        evidence={"heuristic": True, "likely": reading, "fell": names, "held": held},
    )


def _is_exposed(suite: Suite, on: date) -> bool | None:
    """None for a public suite without a date."""
    if suite.private:
        return False
    since = first_day(suite.date or "")
    return on - since > OLD if since else None
