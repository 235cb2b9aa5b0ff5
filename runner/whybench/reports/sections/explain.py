"""What changed between two rounds, and why: the blocks, and their layout as text and on a page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from whybench.analysis.core.differences import Change, Consequence
from whybench.analysis.core.replies import shared_length
from whybench.analysis.explain.results import (
    Behaviour,
    ChangePart,
    Divergence,
    Experiment,
    Explanation,
    Measure,
    Mover,
    Passage,
    PromptChange,
)
from whybench.analysis.explain.sides import Side
from whybench.analysis.host import topic_name
from whybench.analysis.summary import knob_findings
from whybench.records.finding import Command, Finding
from whybench.reports.blocks import Block, Plot, PlotRow, Section, Statement, Table, section
from whybench.reports.shown import GRAVEST_FIRST, at_most_a_page, redact_finding, statement_of
from whybench.reports.text import block_lines, blocks_text
from whybench.reports.wording import (
    excerpt,
    figure,
    likely_time,
    mark_ignored,
    signed_text,
    span_text,
)
from whybench.store.redact import anonymous
from whybench.units import as_lines, count, listed

MAX_DIVERGENCES = 3
MAX_CONSEQUENCES = 6
WIDEST_VALUE = 44
ANSWERS = ("cause", "volatile", "knob", "contamination")
SAMPLES = {"with tools": "question with a tool"}
RULE = "\n\n" + "─" * 40 + "\n\n"
PARTS: dict[ChangePart, str] = {
    "added": "tests added",
    "removed": "tests removed",
    "scorer": "scoring",
    "behaviour": "behaviour",
}
PATTERNS = {
    "noise": "no larger than noise could make it",
    "unrepeated": "yet to be confirmed by a second pass",
    "volatile": "mostly one volatile test",
    "localised": "localised",
    "broad-drift": "a broad drift",
    "undecided": "more than noise, though too few runs to say in which tests",
}
MAX_MOVERS = 10
MAX_REASONS = 3


def explain_text(explanation: Explanation) -> str:
    def explained(each: Explanation) -> str:
        evidence = evidence_blocks(each, (each.a.label, each.b.label), brief=True)
        rest = blocks_text([*evidence, at_most_a_page(next_steps(each))])
        return "\n\n".join(filter(None, [_answer_text(each), rest]))

    return RULE.join(map(explained, [explanation, *explanation.other_arms]))


def gate_text(explanation: Explanation) -> str:
    def gated(each: Explanation) -> str:
        gate = each.gate
        assert gate
        lines = [f"{gate.verdict.upper()}. {gate.summary}"]
        if gate.next:
            heading = "To settle it, run both" if gate.next[1:] else "To settle it"
            lines += [f"{heading}:", *(f"  {_with_time(command)}" for command in gate.next)]
        lines += ["", *_answer_text(each).split("\n"), *each.warnings]
        steps = at_most_a_page(next_steps(each)) if gate.verdict == "fail" else None
        return as_lines([*lines, *(block_lines(steps) if steps else ())])

    return RULE.join(map(gated, [explanation, *explanation.other_arms]))


def _with_time(command: Command) -> str:
    return f"{command}  # {likely_time(command)}" if command.seconds else str(command)


def _answer_text(explanation: Explanation) -> str:
    a, b, total = explanation.a, explanation.b, explanation.delta.total
    between, scores = f"between {a.label} and {b.label}", f"{figure(a.score)} → {figure(b.score)}"
    if total is None:
        moved = f"No scores to compare {between} ({scores})"
    elif not total:
        moved = f"Score stayed at {figure(b.score)} {between}"
    else:
        way = "rose" if total > 0 else "fell"
        moved = f"Score {way} {abs(total):.1f} points ({scores}) {between}"
    lines = [": ".join(filter(None, [moved, _ability_text(explanation)])) + "."]
    if split := split_plot(explanation):
        lines += block_lines(replace(split, title="", note=""))
    return as_lines([*lines, *(cause.text for cause in causes_of(explanation))])


def _ability_text(explanation: Explanation) -> str:
    """Say in a clause whether the model got better or worse."""
    [ability] = (finding for finding in explanation.findings if finding.topic == "ability")
    if (points := ability.evidence.get("points")) is None:
        return ""
    way = "better" if points > 0 else "worse"
    if ability.verdict == "found":
        return f"the model got {way}"
    if ability.verdict == "ruled-out":
        return "the model is no better and no worse"
    low, high = ability.evidence["interval"]
    if ability.evidence["basis"] == "follow-up":
        if low * high > 0:
            return f"the model may have got {way}"
    elif abs(points) > ability.evidence["margin"]:
        return f"that does not show that the model got {way}"
    return "there is no sign that the model got better or worse"


def split_plot(explanation: Explanation) -> Plot | None:
    """Return the change in its four parts, each traced to its tests."""
    rows = []
    for part, noun in PARTS.items():
        points = getattr(explanation.delta, part) or 0
        own = [mover for mover in explanation.movers if mover.part == part]
        whose = " (the benchmark, not the model)" * bool(own and part != "behaviour")
        rows.append(PlotRow(noun, points, signed_text(points), detail=whose + _trace_to_tests(own)))
    note = "In points; the parts sum to it."
    return Plot("The split of the change", rows, note, "bar", None) if explanation.movers else None


def causes_of(explanation: Explanation) -> list[Statement]:
    """Return whether the change matters, what caused it, and what the fingerprints add."""
    behaviour, findings = explanation.behaviour, explanation.findings
    is_same = behaviour is not None and behaviour.pattern == "unchanged"
    answers = [f for f in findings if f.topic in ANSWERS]
    same = "No recorded factor changed, and every shared test got the same replies."
    said = [Statement(same)] if is_same and not (answers or explanation.changed) else []
    if not is_same and explanation.delta.total is not None:
        answers = [*(f for f in findings if f.topic == "ability"), *answers]
    answers += [
        finding
        for finding in findings
        if finding.topic == "fingerprint"
        if finding.verdict in ("found", "undecided") or finding.evidence.get("rounding")
    ]
    distinct = {finding.summary: finding for finding in answers}.values()
    return said + [Statement(f.summary, statement_of(f).tone) for f in distinct]


def evidence_blocks(
    explanation: Explanation, labels: Sequence[str], *, brief: bool
) -> Iterator[Block | None]:
    """Yield the evidence. `brief` cuts long values, and leaves out what is probably noise."""
    yield at_most_a_page([Statement(warning, "bad") for warning in explanation.warnings])
    yield _differences(explanation, labels, brief)
    if prompts := explanation.prompts:
        rows = [
            [
                f"In a sample {SAMPLES.get(each.sample, 'question')}:",
                *_quote_sides(each, "nothing here"),
            ]
            for each in prompts.passages
        ]
        yield from _with_excerpts(_prompts_text(prompts), "Where the prompts differ", rows)
    if (behaviour := explanation.behaviour) and (behaviour.pattern != "unchanged" or not brief):
        rows = [_divergence(each) for each in explanation.divergences[:MAX_DIVERGENCES]]
        yield from _with_excerpts(_pattern(behaviour), "Where the replies part", rows)
    yield at_most_a_page(list(_measures(explanation, brief)))


def next_steps(explanation: Explanation) -> list[Statement]:
    follow_up, experiment = explanation.follow_up, explanation.experiment
    steps = [Statement(f"The follow-up is the round {follow_up}.")] if follow_up else []
    asking = [f for f in explanation.findings if f.topic in ("cause", "ability") and f.next]
    commands = {finding.next: finding for finding in asking if finding.next}
    if experiment:
        aim = "settle it" if commands.pop(experiment.command, None) else "settle speed and memory"
        if any("assumed_same" in finding.evidence for finding in asking):
            aim = "confirm it"
        heading = f"To {aim} ({size_of(experiment)})"
        steps.append(Statement("", heading=heading, command=str(experiment.command)))
    for finding in commands.values():
        what = "the scoring" if finding.subject == "scorer" else "it"
        heading = f"To settle {what}, explain the round that this writes"
        steps.append(replace(statement_of(finding), text="", tone=None, heading=heading))
    return steps


def size_of(experiment: Experiment) -> str:
    size = count(experiment.trials, "trial"), likely_time(experiment.command).removeprefix("about ")
    return f"about {' and '.join(filter(None, size))}"


def _trace_to_tests(movers: Sequence[Mover]) -> str:
    names = [m.test + " (no score on the other side)" * m.left_out for m in movers]
    if len(movers) == 1:
        return f", all from one test: {names[0]}"
    traced = [f"{name} {m.points:+.1f}" for name, m in zip(names, movers, strict=True)]
    return f": {listed(traced, most=4)}" if movers else ""


def _differences(explanation: Explanation, labels: Sequence[str], brief: bool) -> Block | None:
    def row(name: str, a: str, b: str) -> list[str]:
        if not brief or max(len(a), len(b)) <= WIDEST_VALUE:
            return [name, a, b]
        start = max(0, shared_length(a, b) - WIDEST_VALUE // 2)
        return [name, excerpt(a, start, WIDEST_VALUE), excerpt(b, start, WIDEST_VALUE)]

    rows = []
    for change in explanation.changes:
        shown = change.consequences[: MAX_CONSEQUENCES if brief else None]
        rows.append(row(change.factor, change.a, change.b))
        rows += [row(f"  with it, {each.name}", each.a, each.b) for each in shown]
        if more := len(change.consequences) - len(shown):
            rows.append([f"  and {more} more, in --json", "", ""])
    note = f"Not recorded: {listed(explanation.unknown, most=8)}." if explanation.unknown else ""
    if rows:
        return Table("What differs", ["Factor", *labels], rows, note)
    return at_most_a_page([Statement(note)] if note else [])


def _with_excerpts(text: str, title: str, rows: list[list[str]]) -> Iterator[Block | None]:
    yield at_most_a_page([Statement(text)])
    yield Table(title, ["Where", "A", "B"], rows, stacked=True) if rows else None


def _prompts_text(change: PromptChange) -> str:
    text = f"Prompts differ in {change.tests:,} of {count(change.shared_tests, 'shared test')}."
    if change.tokens:
        old, new = change.tokens
        text += f" That of {change.example} has {count(old, 'token')} in A, and {new:,} in B."
    return text


def _pattern(behaviour: Behaviour) -> str:
    tests = count(behaviour.tests, "shared test")
    text = f"Replies differ in {behaviour.replies_changed:,} of {tests}"
    if behaviour.pattern not in PATTERNS:
        return f"{text}, and no test's score does."
    how = "exact" if behaviour.exact else f"95% interval {span_text(behaviour.interval, '+.1f')}"
    alike = span_text(behaviour.interval_for_like_tests, "+.1f")
    text += f". The change is {PATTERNS[behaviour.pattern]}"
    return f"{text} ({how}; on other such tests, {alike})."


def _divergence(divergence: Divergence) -> list[str]:
    where = f"after {count(divergence.at, 'character')}" if divergence.at else "at its start"
    heading = f"{divergence.test}: the {divergence.within} parts {where}"
    if divergence.before is None:  # the suite is private
        return [heading, "", ""]
    before = json.dumps(divergence.before, ensure_ascii=False)
    return [
        heading + f", at {before}" * bool(divergence.at),
        *_quote_sides(divergence, "ends there"),
    ]


def _quote_sides(sides: Divergence | Passage, if_empty: str) -> Iterator[str]:
    return (json.dumps(t, ensure_ascii=False) if t else if_empty for t in (sides.a, sides.b))


def _measures(explanation: Explanation, brief: bool) -> Iterator[Statement]:
    for measure in explanation.measures:
        if measure.causes or abs(measure.change) >= 0.1 or not brief:
            yield Statement(measure.summary)
    if brief and not any(finding.topic == "speed" for finding in explanation.findings):
        return
    host = [finding for finding in explanation.findings if finding.topic == "host"]
    yield from (statement_of(f) for f in host if f.verdict in ("implicated", "confounded"))
    for verdict in ("ruled-out", "undecided", "not-measured"):
        if topics := [topic_name(f) for f in host if f.verdict == verdict]:
            yield Statement(f"Of the host's state, {verdict.replace('-', ' ')}: {listed(topics)}.")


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
    against = ": ".join(filter(None, [against, _ability_text(found)])) + "."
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
        side.label, [knob.subject for knob in findings if knob.verdict == "ignored"]
    )


def _factors(found: Explanation) -> Iterator[Statement]:
    changed = f"{listed(found.changed)}." if found.changed else "no recorded factor."
    yield Statement(changed, heading="Changed")
    if found.unknown:
        yield Statement(f"{listed(found.unknown, most=8)}.", heading="Not recorded")


def _movers(found: Explanation) -> Plot | None:
    movers, more = found.movers[:MAX_MOVERS], len(found.movers) - MAX_MOVERS
    rows = [PlotRow(m.test, m.points, signed_text(m.points), span_text=m.part) for m in movers]
    note = "In points of the score." + (f" {more:,} more moved less." if more > 0 else "")
    header = ("Test", "Points", "Part")
    return Plot("The tests that moved it", rows, note, "bar", None, header) if rows else None
