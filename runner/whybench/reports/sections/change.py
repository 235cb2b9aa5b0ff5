"""A report's answer to what changed since an earlier round, and its section of evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from whybench.analysis.core.differences import Change, Consequence
from whybench.analysis.explain.results import (
    Explanation,
    Measure,
    Passage,
)
from whybench.analysis.explain.sides import Side
from whybench.analysis.summary import knob_findings
from whybench.records.finding import Command, Finding
from whybench.reports.blocks import Plot, PlotRow, Section, Statement, section
from whybench.reports.sections.explain import (
    PARTS,
    causes_of,
    evidence_blocks,
    next_steps,
    split_plot,
    with_ability,
)
from whybench.reports.shown import GRAVEST_FIRST, at_most_a_page, redact_finding
from whybench.reports.wording import (
    figure,
    mark_ignored,
    signed_text,
)
from whybench.store.redact import anonymous
from whybench.units import listed

MAX_MOVERS = 10
MAX_REASONS = 3


@dataclass(frozen=True)
class ComparedSides:
    a: Side
    b: Side
    explanation: Explanation

    @classmethod
    def of(cls, a: Side, b: Side, found: Explanation) -> Self:
        """Take the rounds' launch commands and host names out of the explanation."""

        def hide(text: str) -> str:
            return anonymous(text, a.record, b.record)

        def hide_both(values: Any) -> Any:
            return values.but(a=hide(values.a), b=hide(values.b))

        found = found.with_each(
            Finding, lambda finding: redact_finding(finding, a.record, b.record)
        )
        found = found.with_each(
            Command, lambda each: each.but(arguments=tuple(map(hide, each.arguments)))
        )
        found = found.with_each(Measure, lambda each: each.but(summary=hide(each.summary)))
        for kind in (Consequence, Change, Passage):
            found = found.with_each(kind, hide_both)
        warnings = tuple(hide(warning.partition("\n")[0]) for warning in found.warnings)
        return cls(a, b, found.but(warnings=warnings))

    @property
    def labels(self) -> tuple[str, str]:
        return _label(self.a), _label(self.b)


@dataclass(frozen=True)
class ChangeAnswer:
    """The answer on the first screen."""

    answer: str
    against: str
    split: Plot | None = None
    reasons: Sequence[Statement] = ()


def change_of(comparisons: Sequence[ComparedSides], arms: int) -> ChangeAnswer:
    if not comparisons:
        return ChangeAnswer(
            "Nothing to compare", "No earlier round ran this model on any of these tests."
        )
    compared = _largest(comparisons)
    found, (a, b) = compared.explanation, compared.labels
    total = found.delta.total
    if total is None:
        answer = "No scores to compare"
    else:
        answer = f"{'Up' if total > 0 else 'Down'} {abs(total):.1f} points"
        answer = answer if total else "The same score"
    against = f"From {figure(found.a.score)} in {a} to {figure(found.b.score)} in {b}"
    against = with_ability(against, found, b)
    if arms > 1:
        against += f" Of the {arms} arms, {len(comparisons)} were compared, and none moved more."
    causes = sorted(causes_of(found), key=lambda item: GRAVEST_FIRST.index(item.tone))
    reasons = [*_factors(found), *causes[:MAX_REASONS], *next_steps(found)]
    moved = [m.summary for m in found.measures if m.causes and m.name == "speed"]
    return ChangeAnswer(answer, " ".join([against, *moved]), split_plot(found), reasons)


def change_section(comparisons: Sequence[ComparedSides]) -> Section | None:
    """Return every arm's change, and the evidence for the largest."""
    if not comparisons:
        return None
    rows = [
        PlotRow(
            " → ".join(each.labels), total, figure(None) if total is None else signed_text(total)
        )
        for each in comparisons
        for total in [each.explanation.delta.total]
    ]
    largest = _largest(comparisons)
    note = "In points. The rest of this section is about {} → {}.".format(*largest.labels)
    by_arm = Plot("By arm", rows, note, "bar", None) if rows[1:] else None
    found = largest.explanation
    evidence = evidence_blocks(found, largest.labels, brief=False)
    causes = at_most_a_page(causes_of(found))
    return section("evidence", "The change", by_arm, causes, _movers(found), *evidence)


def _largest(comparisons: Sequence[ComparedSides]) -> ComparedSides:
    return max(comparisons, key=lambda each: abs(each.explanation.delta.total or 0))


def _label(side: Side) -> str:
    findings = knob_findings(side.arm, side.trials)
    return mark_ignored(
        anonymous(side.label, side.record),
        [knob.subject for knob in findings if knob.verdict == "ignored"],
    )


def _factors(found: Explanation) -> Iterator[Statement]:
    changed = f"{listed(found.changed)}." if found.changed else "nothing that whybench records."
    yield Statement(changed, heading="Changed")
    if found.unknown:
        yield Statement(f"{listed(found.unknown, most=8)}.", heading="Not recorded")


def _movers(found: Explanation) -> Plot | None:
    movers, more = found.movers[:MAX_MOVERS], len(found.movers) - MAX_MOVERS
    rows = [
        PlotRow(m.test, m.points, signed_text(m.points), span_text=PARTS[m.part]) for m in movers
    ]
    note = "In points of the score." + (f" {more:,} more tests moved it less." if more > 0 else "")
    header = ("Test", "Points", "Because of")
    return Plot("The tests that moved it", rows, note, "bar", None, header) if rows else None
