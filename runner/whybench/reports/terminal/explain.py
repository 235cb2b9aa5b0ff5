"""What `explain` and `gate` print."""

from dataclasses import replace

from whybench.analysis.explain.results import (
    Explanation,
)
from whybench.records.finding import Command
from whybench.reports.blocks import Plot
from whybench.reports.sections.explain import (
    causes_of,
    evidence_blocks,
    next_steps,
    split_plot,
    with_ability,
)
from whybench.reports.shown import at_most_a_page
from whybench.reports.text import blocks_text
from whybench.reports.wording import (
    figure,
    likely_time,
)
from whybench.units import as_lines

RULE = "\n\n" + "─" * 40 + "\n\n"


def explain_text(explanation: Explanation) -> str:
    def explained(each: Explanation) -> str:
        evidence = evidence_blocks(each, ("A", "B"), brief=True)
        rest = blocks_text([_parts_that_moved(each), *evidence, at_most_a_page(next_steps(each))])
        return "\n\n".join(filter(None, [_answer_text(each), rest]))

    return RULE.join(map(explained, [explanation, *explanation.other_arms]))


def gate_text(explanation: Explanation) -> str:
    def gated(each: Explanation) -> str:
        gate = each.gate
        assert gate
        answer = [f"{gate.verdict.upper()}. {gate.summary}", ""]
        answer += [*_answer_text(each).split("\n"), *each.warnings]
        steps = at_most_a_page(next_steps(each)) if gate.verdict == "fail" else None
        heading = "To settle it, run both:" if gate.next[1:] else "To settle it:"
        commands = [heading, *(f"  {_with_time(c)}" for c in gate.next)] if gate.next else []
        parts = as_lines(answer), blocks_text([_parts_that_moved(each), steps]), as_lines(commands)
        return "\n\n".join(filter(None, parts))

    return RULE.join(map(gated, [explanation, *explanation.other_arms]))


def _with_time(command: Command) -> str:
    return f"{command}  # {likely_time(command)}" if command.seconds else str(command)


def _answer_text(explanation: Explanation) -> str:
    a, b, total = explanation.a, explanation.b, explanation.delta.total
    if total == 0:
        moved = f"Score stayed at {figure(b.score)}"
    else:
        moved = (
            f"Score {'rose' if total > 0 else 'fell'} {abs(total):.1f} points"
            if total
            else "No scores to compare"
        )
        moved += f" ({figure(a.score)} → {figure(b.score)})"
    answer = with_ability(moved, explanation, "B")
    sides = f"A is {a.label}, and B is {b.label}."
    return as_lines([answer, sides, *(cause.text for cause in causes_of(explanation))])


def _parts_that_moved(explanation: Explanation) -> Plot | None:
    split = split_plot(explanation)
    return split and replace(split, rows=[row for row in split.rows if row.detail], note="")
