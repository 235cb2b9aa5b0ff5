"""What changed between two rounds, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from whybench.analysis.compare import Explanation, Side, explain
from whybench.analysis.compare.explanation import Divergence, Part
from whybench.analysis.knobs import knob_findings
from whybench.analysis.sensors import TOPICS
from whybench.reports.explain import PATTERNS, prompts_text, size_of
from whybench.reports.html.blocks import (
    Block,
    Plot,
    Row,
    Section,
    Statement,
    Table,
    section,
    signed,
    span_text,
)
from whybench.reports.html.shown import anonymous, marked
from whybench.reports.html.statements import GRAVEST_FIRST, at_most_a_page, statement_of
from whybench.reports.tables import figure
from whybench.store.rounds import SavedRound
from whybench.units import count, listed

MOST_MOVERS = 10
MOST_DIVERGENCES = 5
MOST_REASONS = 3
PARTS: dict[Part, str] = {
    "behaviour": "the model's behaviour",
    "scorer": "scoring",
    "added": "tests added",
    "removed": "tests removed",
}


@dataclass(frozen=True)
class Compared:
    a: Side
    b: Side
    explanation: Explanation

    @classmethod
    def of(cls, a: Side, b: Side, rounds: Sequence[SavedRound]) -> "Compared":
        return cls(a, b, explain(a, b, rounds))

    @property
    def labels(self) -> tuple[str, str]:
        return _label(self.a), _label(self.b)

    def told(self, text: str) -> str:
        return anonymous(text, self.a.record, self.b.record)


@dataclass(frozen=True)
class Change:
    """The answer on the first screen."""

    answer: str
    against: str
    split: Plot | None = None
    reasons: Sequence[Statement] = ()


def change_of(comparisons: Sequence[Compared], arms: int) -> Change:
    if not comparisons:
        return Change(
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
    against = f"From {figure(found.a.score)} in {a} to {figure(found.b.score)} in {b}."
    if arms > 1:
        against += f" Of the {arms} arms, {len(comparisons)} were compared, and none moved more."
    causes = sorted(_causes(compared), key=lambda item: GRAVEST_FIRST.index(item.tone))
    reasons = [*_factors(found), *causes[:MOST_REASONS], *_experiment(compared)]
    moved = [compared.told(m.summary) for m in found.measures if m.causes and m.name == "speed"]
    return Change(answer, " ".join([against, *moved]), _split(found), reasons)


def change_section(comparisons: Sequence[Compared]) -> Section | None:
    """Every arm's change, and the evidence for the largest."""
    if not comparisons:
        return None
    rows = [
        Row(" → ".join(each.labels), total, figure(None) if total is None else signed(total))
        for each in comparisons
        for total in [each.explanation.delta.total]
    ]
    largest = _largest(comparisons)
    note = "In points. The rest of this section is about {} → {}.".format(*largest.labels)
    by_arm = Plot("By arm", rows, note, "bar", None) if rows[1:] else None
    return section("evidence", "The change", by_arm, *_evidence(largest))


def _largest(comparisons: Sequence[Compared]) -> Compared:
    return max(comparisons, key=lambda each: abs(each.explanation.delta.total or 0))


def _label(side: Side) -> str:
    findings = knob_findings(side.arm, side.trials)
    return marked(side.label, [knob.subject for knob in findings if knob.verdict == "ignored"])


def _factors(found: Explanation) -> Iterator[Statement]:
    changed = f"{listed(found.changed)}." if found.changed else "no recorded factor."
    yield Statement(changed, heading="Changed")
    if found.unknown:
        yield Statement(f"{listed(found.unknown, most=8)}.", heading="Not recorded")


def _causes(compared: Compared) -> list[Statement]:
    findings = [f for f in compared.explanation.findings if f.topic in ("cause", "volatile")]
    said = {f.summary: f.but(summary=compared.told(f.summary), next=None) for f in findings}
    return [replace(statement_of(finding), heading="") for finding in said.values()]


def _experiment(compared: Compared) -> Iterator[Statement]:
    if experiment := compared.explanation.experiment:
        command = compared.told(experiment.command)
        yield Statement(f"{size_of(experiment)}.", heading="To settle it", command=command)


def _split(found: Explanation) -> Plot | None:
    if not found.movers:
        return None
    parts = ((noun, getattr(found.delta, part) or 0) for part, noun in PARTS.items())
    rows = [Row(noun, points, signed(points)) for noun, points in parts]
    return Plot("The split of the change", rows, "In points; the parts sum to it.", "bar", None)


def _evidence(compared: Compared) -> Iterator[Block | None]:
    found = compared.explanation
    yield at_most_a_page(list(_statements(compared)))
    if found.movers:
        movers, more = found.movers[:MOST_MOVERS], len(found.movers) - MOST_MOVERS
        rows = [Row(m.test, m.points, signed(m.points), span_text=m.part) for m in movers]
        note = "In points of the score." + (f" {more:,} more moved less." if more > 0 else "")
        yield Plot("The tests that moved it", rows, note, "bar", None, ("Test", "Points", "Part"))
    if changes := [
        [name, compared.told(a), compared.told(b)]
        for change in found.changes
        for name, a, b in [
            (change.factor, change.a, change.b),
            *((f"↳ {each.name}", each.a, each.b) for each in change.consequences),
        ]
    ]:
        note = "An arrow marks what follows from the factor above it."
        yield Table("What differs", ["Factor", *compared.labels], changes, note)
    if found.prompts and found.prompts.passages:
        texts = [
            [compared.told(t) or "(nothing)" for t in (p.a, p.b)] for p in found.prompts.passages
        ]
        note = "From a sample question, as each engine renders it."
        yield Table("Where the prompts differ", compared.labels, texts, note)
    if parted := [
        [each.test, *(_excerpt(each, rest) for rest in (each.a, each.b))]
        for each in found.divergences[:MOST_DIVERGENCES]
        if each.before is not None
    ]:
        note = f"Excerpts from {count(len(parted), 'test')}. They are the same up to the ▸."
        yield Table("Where the replies part", ["Test", *compared.labels], parted, note)


def _excerpt(divergence: Divergence, rest: str | None) -> str:
    before = divergence.before or ""
    return f"{'…' * (divergence.at > len(before))}{before}▸{rest or '(ends)'}"


def _statements(compared: Compared) -> Iterator[Statement]:
    found = compared.explanation
    for warning in found.warnings:
        yield Statement(compared.told(warning.partition("\n")[0]), "bad")
    if behaviour := found.behaviour:
        tests = count(behaviour.tests, "shared test")
        text = f"Replies differ in {behaviour.replies_changed:,} of {tests}."
        if behaviour.pattern in PATTERNS:
            how = "exact" if behaviour.exact else f"95%: {span_text(behaviour.interval, '+.1f')}"
            alike = span_text(behaviour.interval_for_like_tests, "+.1f")
            text += f" The change in behaviour, {signed(found.delta.behaviour or 0)} points ({how})"
            text += f", is {PATTERNS[behaviour.pattern]}. On other such tests: {alike}."
        yield Statement(text)
    if found.prompts:
        yield Statement(prompts_text(found.prompts))
    yield from _causes(compared)
    for measure in found.measures:
        yield Statement(compared.told(measure.summary))
    for finding in found.findings:
        if finding.topic in ("host", "knob") and finding.verdict != "not-measured":
            yield replace(statement_of(finding), text=compared.told(finding.summary), command=None)
    if unmeasured := [f.subject for f in found.findings if f.verdict == "not-measured"]:
        text = f"{listed([TOPICS.get(each, each) for each in unmeasured])}."
        yield Statement(text, "open", "Not measured")
    commands = {finding.next: None for finding in found.findings if finding.topic == "cause"}
    # The experiment is on the first screen.
    commands.pop(found.experiment.command if found.experiment else None, None)
    for command in filter(None, commands):
        yield Statement("", heading="To settle it", command=compared.told(command))
