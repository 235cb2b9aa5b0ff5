"""An explanation as text: the answer first, then its evidence, then what to run next."""

import json
from collections.abc import Iterator, Sequence

from whybench.analysis.compare.divergence import shared_length
from whybench.analysis.compare.explanation import (
    Behaviour,
    Divergence,
    Experiment,
    Explanation,
    Mover,
    Part,
    PromptChange,
)
from whybench.reports.tables import figure, table
from whybench.units import count, format_duration, listed

MOST_DIVERGENCES = 3
MOST_CONSEQUENCES = 6
WIDEST_VALUE = 44
ANSWERS = ("cause", "volatile", "knob", "contamination")
SAMPLES = {"with tools": "question with a tool"}
RULE = "\n\n" + "─" * 40 + "\n\n"
PATTERNS = {
    "noise": "no larger than noise could make it",
    "unrepeated": "yet to be confirmed by a second pass",
    "volatile": "mostly one volatile test",
    "localised": "localised",
    "broad-drift": "a broad drift",
    "undecided": "more than noise, though too few runs to say in which tests",
}


def explain_text(explanation: Explanation) -> str:
    return RULE.join(map(_explained, [explanation, *explanation.other_arms]))


def gate_text(explanation: Explanation) -> str:
    return RULE.join(map(_gated, [explanation, *explanation.other_arms]))


def _explained(explanation: Explanation) -> str:
    sections = [
        [headline(explanation), *_parts(explanation), *_causes(explanation)],
        explanation.warnings,
        _changes(explanation),
        _prompts(explanation.prompts),
        _evidence(explanation),
        _measures(explanation),
        _next(explanation),
    ]
    return "\n\n".join("\n".join(section) for section in sections if section)


def _gated(explanation: Explanation) -> str:
    gate = explanation.gate
    assert gate
    lines = [f"{gate.verdict.upper()}. {gate.summary}"]
    if gate.next[1:]:
        lines += ["To settle it, run both:", *(f"  {command}" for command in gate.next)]
    elif gate.next:
        lines.append(f"To settle it:  {gate.next[0]}")
    lines += ["", headline(explanation), *_parts(explanation), *_causes(explanation)]
    lines += explanation.warnings
    return "\n".join([*lines, *(_next(explanation) if gate.verdict == "fail" else ())])


def headline(explanation: Explanation) -> str:
    a, b, total = explanation.a, explanation.b, explanation.delta.total
    between = f"between {a.label} and {b.label}"
    if total is None:
        return f"No scores to compare {between} ({figure(a.score)} → {figure(b.score)})."
    if not total:
        return f"Score stayed at {figure(b.score)} {between}."
    way = "rose" if total > 0 else "fell"
    return f"Score {way} {abs(total):.1f} points ({figure(a.score)} → {figure(b.score)}) {between}."


def _parts(explanation: Explanation) -> list[str]:
    if not explanation.movers:
        return []
    nouns: dict[Part, str] = {
        "added": "tests added",
        "removed": "tests removed",
        "scorer": "scoring",
        "behaviour": "behaviour",
    }
    lines = []
    for part, noun in nouns.items():
        points = getattr(explanation.delta, part)
        own = [mover for mover in explanation.movers if mover.part == part]
        if own and part != "behaviour":
            noun += " (the benchmark, not the model)"
        lines.append(f"  {figure(points, '+6.1f' if points else '6.1f')}  {noun}{_traced(own)}")
    return lines


def _traced(movers: Sequence[Mover]) -> str:
    names = [m.test + " (no score on the other side)" * m.left_out for m in movers]
    if len(movers) == 1:
        return f", all from one test: {names[0]}"
    traced = [f"{name} {m.points:+.1f}" for name, m in zip(names, movers, strict=True)]
    return f": {listed(traced, most=4)}" if movers else ""


def _causes(explanation: Explanation) -> list[str]:
    said = [f.summary for f in explanation.findings if f.topic in ANSWERS]
    behaviour = explanation.behaviour
    if explanation.delta.total is not None and not behaviour:
        said.append("No test has a score on both sides, so behaviour cannot be compared.")
    elif behaviour and not (said or explanation.changed):
        said.append("No recorded factor changed, and every shared test got the same replies.")
    return list(dict.fromkeys(said))


def _changes(explanation: Explanation) -> list[str]:
    rows = []
    for change in explanation.changes:
        rows.append([change.factor, *_narrow(change.a, change.b)])
        shown, rest = (
            change.consequences[:MOST_CONSEQUENCES],
            change.consequences[MOST_CONSEQUENCES:],
        )
        rows += [[f"  with it, {each.name}", *_narrow(each.a, each.b)] for each in shown]
        rows += [[f"  and {len(rest)} more, in --json", "", ""]] if rest else []
    lines = [table(["changed", explanation.a.label, explanation.b.label], rows)] if rows else []
    if explanation.unknown:
        lines.append(f"Not recorded: {listed(explanation.unknown, most=8)}.")
    return lines


def _narrow(*values: str) -> list[str]:
    """Long values are cut to the place where they differ."""
    a, b = values
    if max(map(len, values)) <= WIDEST_VALUE:
        return [a, b]
    start = max(0, shared_length(a, b) - WIDEST_VALUE // 2)
    end = start + WIDEST_VALUE
    return ["…" * bool(start) + value[start:end] + "…" * bool(value[end:]) for value in values]


def prompts_text(change: PromptChange) -> str:
    text = f"Prompts differ in {change.tests:,} of {count(change.shared_tests, 'shared test')}."
    if change.tokens:
        old, new = change.tokens
        text += f" That of {change.example} has {count(old, 'token')} in A, and {new:,} in B."
    return text


def _prompts(change: PromptChange | None) -> list[str]:
    if change is None:
        return []
    lines = [prompts_text(change)]
    for passage in change.passages:
        lines.append(f"  In a sample {SAMPLES.get(passage.sample, 'question')}:")
        for name, text in (("A", passage.a), ("B", passage.b)):
            lines.append(f"    {name}: {_quoted(text) if text else 'nothing here'}")
    return lines


def _evidence(explanation: Explanation) -> list[str]:
    behaviour = explanation.behaviour
    if not behaviour or behaviour.pattern == "unchanged":
        return []
    shown = explanation.divergences[:MOST_DIVERGENCES]
    return [_pattern(behaviour), *(line for each in shown for line in _divergence(each))]


def _pattern(behaviour: Behaviour) -> str:
    tests = count(behaviour.tests, "shared test")
    text = f"Replies differ in {behaviour.replies_changed:,} of {tests}"
    if behaviour.pattern == "wording":
        return f"{text}, and no test's score does."
    how = "exact" if behaviour.exact else f"95% interval {_between(behaviour.interval)}"
    alike = _between(behaviour.interval_for_like_tests)
    text += f". The change is {PATTERNS[behaviour.pattern]}"
    return f"{text} ({how}; on other such tests, {alike})."


def _between(interval: tuple[float, float]) -> str:
    return " to ".join(f"{end:+.1f}" for end in interval)


def _divergence(divergence: Divergence) -> Iterator[str]:
    where = f"after {count(divergence.at, 'character')}" if divergence.at else "at its start"
    heading = f"  {divergence.test}: the {divergence.within} parts {where}"
    if divergence.before is None:
        yield heading
        return
    yield heading + (f", at {_quoted(divergence.before)}" if divergence.at else "")
    for name, text in (("A", divergence.a), ("B", divergence.b)):
        yield f"    {name}: {_quoted(text) if text else 'ends there'}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _measures(explanation: Explanation) -> list[str]:
    """One that may be noise is worth a line only if it is large."""
    measures = [m for m in explanation.measures if m.causes or abs(m.change) >= 0.1]
    lines = [measure.summary for measure in measures]
    if any(finding.topic == "speed" for finding in explanation.findings):
        host = [finding for finding in explanation.findings if finding.topic == "host"]
        lines += [f.summary for f in host if f.verdict in ("implicated", "confounded")]
        for verdict in ("ruled-out", "undecided", "not-measured"):
            if topics := [finding.subject for finding in host if finding.verdict == verdict]:
                lines.append(f"Of the host's state, {verdict.replace('-', ' ')}: {listed(topics)}.")
    return lines


def _next(explanation: Explanation) -> list[str]:
    experiment = explanation.experiment
    lines = (
        [f"The follow-up is the round {explanation.follow_up}."] if explanation.follow_up else []
    )
    commands = dict.fromkeys(f.next for f in explanation.findings if f.topic == "cause" and f.next)
    if experiment:
        commands.pop(experiment.command, None)
        is_named = any("assumed_same" in finding.evidence for finding in explanation.findings)
        verb = "confirm" if is_named else "settle"
        lines.append(f"To {verb} it ({size_of(experiment)}):  {experiment.command}")
    return lines + [
        f"To settle the scoring, explain the round that this writes:  {c}" for c in commands
    ]


def size_of(experiment: Experiment) -> str:
    size = f"{count(len(experiment.arms), 'arm')} on {count(experiment.tests, 'test')}"
    if experiment.seconds is None:
        return f"{size}, {count(experiment.trials, 'trial')}"
    return f"{size}, about {format_duration(max(experiment.seconds, 1))}"
