"""An explanation as blocks, which the terminal and the report share."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from whybench.analysis.core.replies import shared_length
from whybench.analysis.explain.ability import SAME_REPLIES
from whybench.analysis.explain.causes import NOTHING_CHANGED
from whybench.analysis.explain.results import (
    Behaviour,
    ChangePart,
    Divergence,
    Experiment,
    Explanation,
    Mover,
    Passage,
    PromptChange,
)
from whybench.analysis.host.findings import topic_name
from whybench.records.finding import Finding
from whybench.reports.blocks import Block, Plot, PlotRow, Statement, Table
from whybench.reports.shown import at_most_a_page, statement_of
from whybench.reports.wording import (
    excerpt,
    likely_time,
    signed_text,
    span_text,
)
from whybench.units import count, listed

MAX_DIVERGENCES = 3
MAX_CONSEQUENCES = 6
WIDEST_VALUE = 44
ANSWERS = ("cause", "volatile", "knob", "contamination")
SAMPLES = {"with tools": "question with a tool"}
PARTS: dict[ChangePart, str] = {
    "added": "tests added",
    "removed": "tests removed",
    "scorer": "scoring",
    "behaviour": "different replies",
}
PATTERNS = {
    "wording": "No test's score changed.",
    "broad-drift": "The change in score is spread over many tests.",
    "undecided": "There are too few runs to say which tests really changed.",
}
HOST_VERDICTS = {
    "ruled-out": "Not a cause of the change in speed",
    "undecided": "Too few runs to judge the effect on speed of",
    "not-measured": "Not measured on the host",
}


def with_ability(opening: str, explanation: Explanation, b_name: str) -> str:
    """End a sentence on the score with what that says of the model."""
    if not (ability := _ability_text(explanation, b_name)):
        return f"{opening}."
    if explanation.behaviour and "suite" in explanation.changed:
        shared = count(explanation.behaviour.tests, "shared test")
        return f"{opening}. Going by the {shared}, {ability}."
    return f"{opening}: {ability}."


def _ability_text(explanation: Explanation, b_name: str) -> str:
    """Say in a clause whether the model got better or worse."""
    [ability] = (finding for finding in explanation.findings if finding.topic == "ability")
    if (points := ability.evidence.get("points")) is None:
        return ""
    way = "better" if points > 0 else "worse"
    # Two arms of a round, or two models, are no before and after.
    are_rivals = explanation.a.round == explanation.b.round or "model" in explanation.changed
    model_is = f"{b_name} is" if are_rivals else "the model got"
    if ability.verdict == "ruled-out":
        return f"{b_name if are_rivals else 'the model'} is no better and no worse"
    if points and _was_tested_differently(explanation):
        return f"the two were tested in different ways, so that does not show that {model_is} {way}"
    if ability.verdict == "found":
        return f"{model_is} {way}"
    low, high = ability.evidence["interval"]
    if ability.evidence["basis"] == "follow-up":
        if low * high > 0:
            return f"it is likely, but not certain, that {model_is} {way}"
    elif abs(points) > ability.evidence["margin"]:
        return f"that does not show that {model_is} {way}"
    return f"there is no sign that {model_is} better or worse"


def _was_tested_differently(explanation: Explanation) -> bool:
    """Say whether the tool, the protocol or the scoring may be all that moved the score."""
    methods = {
        change.factor
        for change in explanation.changes
        if change.bears_on == "behaviour" and change.factor.startswith(("protocol.", "runner"))
    }
    cleared = {
        f.subject for f in explanation.findings if (f.topic, f.verdict) == ("cause", "ruled-out")
    }
    moved = {mover.test for mover in explanation.movers if mover.part == "behaviour"}
    rescored = explanation.behaviour.inseparable if explanation.behaviour else ()
    return bool(methods - cleared or moved.intersection(rescored))


def split_plot(explanation: Explanation) -> Plot | None:
    """Return the change in its four parts, each traced to its tests."""
    rows = []
    for part, noun in PARTS.items():
        points = getattr(explanation.delta, part) or 0
        own = [mover for mover in explanation.movers if mover.part == part]
        whose = " (the benchmark, not the model)" * bool(own and part != "behaviour")
        rows.append(PlotRow(noun, points, signed_text(points), detail=whose + _trace_to_tests(own)))
    note = "The parts add up to the whole change."
    return (
        Plot("Where the change comes from, in points", rows, note, "bar", None)
        if explanation.movers
        else None
    )


def causes_of(explanation: Explanation) -> list[Statement]:
    """Return whether the change matters, what caused it, and what the fingerprints add."""
    behaviour, findings = explanation.behaviour, explanation.findings
    is_same = behaviour is not None and behaviour.pattern == "unchanged"
    answers = [f for f in findings if f.topic in ANSWERS]
    if any(change.bears_on == "behaviour" for change in explanation.changes):
        answers = [f for f in answers if not _only_rules_out_noise(f)]
    same = f"{NOTHING_CHANGED}. {SAME_REPLIES}"
    said = [Statement(same)] if is_same and not (answers or explanation.changed) else []
    if not is_same and explanation.delta.total is not None:
        answers = [*(f for f in findings if f.topic == "ability"), *answers]
    has_other_weights = {"model", "quant"}.intersection(explanation.changed)  # so they must differ
    answers += [
        finding
        for finding in findings
        if finding.topic == "fingerprint"
        if finding.verdict in ("found", "undecided") or finding.evidence.get("rounding")
        if finding.subject != "probabilities" or not has_other_weights
    ]
    distinct = {finding.summary: finding for finding in answers}.values()
    return said + [Statement(f.summary, statement_of(f).tone) for f in distinct]


def _only_rules_out_noise(finding: Finding) -> bool:
    """Say whether a finding adds nothing to a sentence that names the cause, or its candidates."""
    is_cleared = (finding.subject, finding.verdict) == ("noise", "ruled-out")
    return is_cleared and "judge_noise" not in finding.evidence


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
        yield from _with_excerpts(
            _replies_text(behaviour, brief), "Where the replies first differ", rows
        )
    yield at_most_a_page(list(_measures(explanation, brief)))


def next_steps(explanation: Explanation) -> list[Statement]:
    """Name any follow-up round, and give the one command that is most worth running."""
    follow_up = explanation.follow_up
    steps = [Statement(f"This uses the follow-up round {follow_up}.")] if follow_up else []
    return [*steps, *islice(_commands(explanation), 1)]


def _commands(explanation: Explanation) -> Iterator[Statement]:
    """Yield what could be run, best first. Until both are scored alike, no rerun can help."""
    experiment = explanation.experiment
    asking = [f for f in explanation.findings if f.topic in ("cause", "ability") and f.next]
    for finding in sorted(asking, key=lambda finding: finding.subject != "scorer"):
        if experiment and finding.next == experiment.command:
            aim = "confirm it" if "assumed_same" in finding.evidence else "settle it"
            yield _follow_up_step(aim, experiment)
        else:
            aim = "score both in the same way" if finding.subject == "scorer" else "settle it"
            heading = f"To {aim}, run this and then compare with the new round"
            yield replace(statement_of(finding), text="", tone=None, heading=heading)
    if experiment:
        yield _follow_up_step("find what changed speed, reply length or memory", experiment)


def _follow_up_step(aim: str, experiment: Experiment) -> Statement:
    return Statement(
        "", heading=f"To {aim} ({size_of(experiment)})", command=str(experiment.command)
    )


def size_of(experiment: Experiment) -> str:
    size = count(experiment.trials, "trial"), likely_time(experiment.command).removeprefix("about ")
    return f"about {' and '.join(filter(None, size))}"


def _trace_to_tests(movers: Sequence[Mover]) -> str:
    names = [m.test + " (scored in only one of the two)" * m.left_out for m in movers]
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
        rows += [row(f"  as a result, {each.name}", each.a, each.b) for each in shown]
        if more := len(change.consequences) - len(shown):
            rows.append([f"  and {more} more, in --json", "", ""])
    unknown = explanation.unknown
    note = f"Not recorded, and may differ: {listed(unknown, most=8)}." if unknown else ""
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
        text += f" The prompt of {change.example} is {count(old, 'token')} in A and {new:,} in B."
    return text


def _replies_text(behaviour: Behaviour, brief: bool) -> str:
    tests = count(behaviour.tests, "shared test")
    said = [
        f"Replies differ in {behaviour.replies_changed:,} of {tests}.",
        PATTERNS.get(behaviour.pattern),
    ]
    if behaviour.pattern not in ("unchanged", "wording"):
        own, alike = (
            span_text(s, "+.1f") for s in (behaviour.interval, behaviour.interval_for_like_tests)
        )
        if not (brief or behaviour.exact):
            said.append(
                f"Allowing for run-to-run noise, the change is {own} points (95% interval)."
            )
        said.append(f"On similar tests, the change could be {alike} points (95% interval).")
    return " ".join(filter(None, said))


def _divergence(divergence: Divergence) -> list[str]:
    where = f"after {count(divergence.at, 'character')}" if divergence.at else "from the start"
    heading = f"{divergence.test}: the {divergence.within} differs {where}"
    if divergence.before is None:  # the suite is private
        return [heading, "", ""]
    before = json.dumps(divergence.before, ensure_ascii=False)
    return [
        heading + f", following {before}" * bool(divergence.at),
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
    for verdict, heading in HOST_VERDICTS.items():
        if topics := [topic_name(f) for f in host if f.verdict == verdict]:
            yield Statement(f"{heading}: {listed(topics)}.")
