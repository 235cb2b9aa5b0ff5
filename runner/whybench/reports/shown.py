"""Rounds, arms and findings as a report shows them: marked, redacted, and the alarming first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from whybench.analysis.published import WHOLE_BENCHMARK
from whybench.analysis.summary import ArmSummary, RoundSummary, on_common_tests
from whybench.records.finding import Finding
from whybench.records.round import Arm, LoadedRound, Round, Trial
from whybench.reports.blocks import Statement, Statements, Tone
from whybench.reports.wording import (
    ROUTINE_TOPICS,
    arm_label,
    likely_time,
    mark_ignored,
    shows_a_sign,
    with_short_commands,
)
from whybench.store.redact import anonymous, scrub
from whybench.store.rounds import SavedRound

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


@dataclass(frozen=True)
class ShownArm:
    name: str
    record: Round
    arm: Arm
    figures: ArmSummary
    trials: Sequence[Trial]
    counted: Sequence[Trial]  # in a stopped round, only those on tests that every arm reached
    findings: Sequence[Finding]

    @property
    def is_itemised(self) -> bool:
        """Say if it has single tests. An imported total stands as one and gives no interval."""
        return all(test.scorer != WHOLE_BENCHMARK for _, test in self.record.tests())

    @property
    def label(self) -> str:
        """Return the only name under which an arm is shown, so that its mark cannot be lost."""
        return mark_ignored(self.name, self.figures.ignored)


@dataclass(frozen=True)
class ShownRound:
    saved: SavedRound
    summary: RoundSummary
    arms: Sequence[ShownArm]

    @property
    def name(self) -> str:
        return self.summary.name or self.summary.id


def shown_round(
    saved: SavedRound, loaded: LoadedRound, summary: RoundSummary, *, paired: bool = False
) -> ShownRound:
    record, trials = saved.record, loaded.trials
    counted = on_common_tests(trials) if summary.status == "stopped" else trials
    summary = _redact_labels(with_short_commands(summary), record)
    summary = summary.with_each(Finding, lambda finding: redact_finding(finding, record))
    by_name = {arm.name: arm for arm in record.arms}
    arms = [
        ShownArm(
            name=_name(record, by_name[figures.name], figures.label, paired),
            record=record,
            arm=by_name[figures.name],
            figures=figures,
            trials=[trial for trial in trials if trial.arm == figures.name],
            counted=[trial for trial in counted if trial.arm == figures.name],
            findings=[finding for finding in summary.findings if finding.arm == figures.name],
        )
        for figures in summary.arms
    ]
    return ShownRound(saved, summary, arms)


def _redact_labels(summary: RoundSummary, record: Round) -> RoundSummary:
    """Hide launch commands and hosts in the arms' labels. Labels that then match are numbered."""
    labels = {arm.name: scrub(anonymous(record.label_of(arm.name), record)) for arm in record.arms}
    uses = Counter(labels.values())
    for number, (name, label) in enumerate(labels.items(), 1):
        labels[name] = f"{label} #{number}" if uses[label] > 1 else label
    return summary.but(arms=tuple(arm.but(label=labels[arm.name]) for arm in summary.arms))


def _name(record: Round, arm: Arm, label: str, paired: bool) -> str:
    own = [label] if record.arms[1:] else []
    return ": ".join([record.name or record.id, *own] if paired else own) or subject_of(arm)


def model_name(arm: Arm) -> str:
    """Return a model's name without its owner, or the folders of a server's path."""
    return re.split(r"[/\\]", arm.model.rstrip("/"))[-1]


def subject_of(arm: Arm) -> str:
    return f"{model_name(arm)} {arm.weights.quant}" if arm.weights else model_name(arm)


def redact_finding(finding: Finding, *records: Round) -> Finding:
    """Return a finding without the rounds' launch commands and host names."""
    command = finding.next and finding.next.but(
        arguments=tuple(anonymous(word, *records) for word in finding.next.arguments)
    )
    return finding.but(summary=anonymous(finding.summary, *records), next=command)


def statement_of(finding: Finding) -> Statement:
    verdict = finding.verdict.replace("-", " ")
    heading = "" if verdict in finding.summary.lower() else verdict.capitalize()
    tone = TONES.get(finding.verdict, "open")
    command, takes = str(finding.next) if finding.next else None, likely_time(finding.next)
    return Statement(finding.summary, tone, heading, command=command, takes=takes)


def statements_on(arms: Sequence[ShownArm], *topics: str) -> Statements | None:
    """State the findings on these topics. What was left unchecked is said on the first screen."""
    said = (
        (arm, statement_of(finding))
        for arm in arms
        for finding in arm.findings
        if finding.topic in topics and finding.verdict != "not-measured"
        if finding.verdict == "ruled-out"
        or finding.topic not in ROUTINE_TOPICS
        or shows_a_sign(finding)
    )
    return at_most_a_page(merge_statements(said, len(arms)))


def study_statements(summary: RoundSummary, findings: Iterable[Finding]) -> list[Statement]:
    """Return a study's sentences. They name their arms without marks, so any marks are added."""
    labels = {arm.name: arm_label(arm) for arm in summary.arms if arm.ignored}
    statements = []
    for finding in findings:
        marked = [label for arm, label in labels.items() if arm in finding.evidence.get("arms", ())]
        statements.append(replace(statement_of(finding), arms=marked))
    return statements


def label_of(summary: RoundSummary, name: str) -> str:
    return next((arm_label(arm) for arm in summary.arms if arm.name == name), name)


def at_most_a_page(items: Sequence[Statement]) -> Statements | None:
    """Make a block of statements. A command that settles several stands after the last."""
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
        items.append(replace(first, arms=named))
    return sorted(items, key=lambda item: GRAVEST_FIRST.index(item.tone))


def _a_few(labels: list[str]) -> list[str]:
    more = labels[MAX_NAMED_ARMS:]
    return [*labels[:MAX_NAMED_ARMS], f"and {len(more)} more"] if more else labels
