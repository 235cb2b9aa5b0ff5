"""Findings as statements: the alarming first, and once for all the arms that share one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from whybench.analysis.summary import RoundSummary
from whybench.findings import Finding
from whybench.reports.html.blocks import Statement, Statements, Tone
from whybench.reports.html.shown import ShownArm
from whybench.reports.wording import mark_ignored

MAX_STATEMENTS = 30
MAX_NAMED_ARMS = 6
TONES: dict[str, Tone] = {
    "ignored": "bad",
    "found": "warn",
    "implicated": "warn",
    "applied": "good",
    "ruled-out": "good",
}
GRAVEST_FIRST: Sequence[Tone | None] = ("bad", "warn", "open", "good", None)


def statement_of(finding: Finding) -> Statement:
    verdict = finding.verdict.replace("-", " ")
    heading = "" if verdict in finding.summary.lower() else verdict.capitalize()
    tone = TONES.get(finding.verdict, "open")
    return Statement(
        finding.summary, tone, heading, command=str(finding.next) if finding.next else None
    )


def statements_on(arms: Sequence[ShownArm], *topics: str) -> Statements | None:
    """What was not measured is said once, on the first screen."""
    said = (
        (arm, statement_of(finding))
        for arm in arms
        for finding in arm.findings
        if finding.topic in topics and finding.verdict != "not-measured"
    )
    return at_most_a_page(merge_statements(said, len(arms)))


def study_statements(summary: RoundSummary, findings: Iterable[Finding]) -> list[Statement]:
    """Return a study's sentences. They name their arms without marks, so any marks are added."""
    labels = {arm.name: mark_ignored(arm.name, arm.ignored) for arm in summary.arms if arm.ignored}
    return [
        replace(
            statement_of(finding),
            arms=[
                label for arm, label in labels.items() if arm in finding.evidence.get("arms", ())
            ],
        )
        for finding in findings
    ]


def label_of(summary: RoundSummary, name: str) -> str:
    return mark_ignored(name, next((arm.ignored for arm in summary.arms if arm.name == name), ()))


def at_most_a_page(items: Sequence[Statement]) -> Statements | None:
    """A command that settles several stands once, after the last of them."""
    kept, more = items[:MAX_STATEMENTS], len(items) - MAX_STATEMENTS
    last = {item.command: at for at, item in enumerate(kept)}
    kept = [s if last[s.command] == at else replace(s, command=None) for at, s in enumerate(kept)]
    note = f"{more:,} more are left out here; --json has them all."
    return Statements(kept, note if more > 0 else "") if kept else None


def merge_statements(said: Iterable[tuple[ShownArm, Statement]], arms: int) -> list[Statement]:
    alike: defaultdict[tuple[str, str], list[tuple[str, Statement]]] = defaultdict(list)
    for arm, statement in said:
        alike[statement.heading, statement.text].append((arm.label, statement))
    items = []
    for sayings in alike.values():
        labels, first = list(dict(sayings)), sayings[0][1]
        named = [] if len(labels) == arms else _a_few(labels)
        items.append(Statement(first.text, first.tone, first.heading, named, first.command))
    return sorted(items, key=lambda item: GRAVEST_FIRST.index(item.tone))


def _a_few(labels: list[str]) -> list[str]:
    more = labels[MAX_NAMED_ARMS:]
    return [*labels[:MAX_NAMED_ARMS], f"and {len(more)} more"] if more else labels
