"""What a round's reader should act on, and the one command to run next."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from more_itertools import map_reduce

from whybench.analysis.agreement import SELF_JUDGED
from whybench.analysis.summary import BREACHED_SETTING, ArmSummary, RoundSummary
from whybench.records.finding import Command, Finding
from whybench.records.round import FLAG_MEANINGS
from whybench.reports.terminal.findings import (
    brief_lines,
    needs_attention,
    purpose,
    urgency,
    was_asked_for,
)
from whybench.reports.wording import arm_label, figure, likely_time, unchecked, zero_lines
from whybench.units import count, listed

MAX_LINES = 12
COSTS = ("speed", "memory")
OPEN = ("confounded", "undecided", "ruled-out")  # the last, of a host that was busy throughout


def attention_lines(
    summary: RoundSummary, findings: Sequence[Finding], of_studies: Sequence[Finding]
) -> Iterator[str]:
    """List the problems, or say that there are none. Then name what could not be checked."""
    asked = [finding for finding in findings if was_asked_for(finding)]
    yield from _by_arm(summary, [(f.arm, f.summary) for f in sorted(asked, key=urgency)])
    seen = [f for f in findings if needs_attention(f) and not was_asked_for(f)]
    unproved = [f for f in seen if f.verdict == "unverified" and f.topic == "knob"]
    others = _once_for_all_arms([f for f in seen if f not in unproved])
    by_arm = map_reduce(others, lambda finding: finding.arm)
    said: list[tuple[str | None, str]] = [
        *((f.arm, f.summary) for f in seen if f.verdict == "ignored"),
        *((arm.name, line) for arm in summary.arms for line in caveats(arm)),
        *((None, line) for line in zero_lines(summary.arms)),
        *((arm, line) for arm, own in by_arm.items() for line in brief_lines(own)),
    ]
    problems = _by_arm(summary, said)
    if problems[MAX_LINES:]:
        problems[MAX_LINES:] = [f"And {len(problems) - MAX_LINES:,} more."]
    if names := list(dict.fromkeys(finding.subject for finding in unproved)):
        problems.append(f"These settings were not proved to take effect: {listed(names)}.")
    if problems := [*(line for arm in summary.arms for line in failure_lines(arm)), *problems]:
        yield "Needs attention:"
        yield from (f"  {line}" for line in problems)
    elif any(arm.engine.origin == "imported" for arm in summary.arms):
        yield "Another tool ran this round, so its settings and its machine were not checked."
    elif summary.status == "complete" and not summary.altered:
        alarming = any(f.verdict == "confounded" for f in of_studies) or any(
            map(needs_attention, asked)
        )
        yield from ["The round is clean: no problem was found."] * (not alarming)
    blind = f"Not measured: {listed(names)}. " if (names := unchecked(findings)) else ""
    yield f"{blind}For every check and figure, use show --all."


def _once_for_all_arms(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Tell an open doubt about speed or memory for one arm, and count the others that have it."""
    by_doubt = map_reduce(findings, _doubt)
    yield from by_doubt.pop(None, [])
    for first, *alike in by_doubt.values():
        if all(other.summary == first.summary for other in alike):
            yield from (first, *alike)
        else:
            also = f"{count(len(alike), 'more arm')} had a similar problem."
            yield first.but(summary=f"{first.summary} {also}")


def _doubt(finding: Finding) -> tuple[str, str] | None:
    is_on_costs = finding.topic == "host" or finding.subject in COSTS
    return (finding.topic, finding.subject) if is_on_costs and finding.verdict in OPEN else None


def _by_arm(summary: RoundSummary, said: Sequence[tuple[str | None, str]]) -> list[str]:
    """Give each line once, after the arms that it holds for, unless that is all of them."""
    labels = {arm.name: arm_label(arm) for arm in summary.arms}
    lines = []
    for line, arms in map_reduce(said, lambda each: each[1], lambda each: each[0]).items():
        named = [label for name, label in labels.items() if name in arms]
        lines.append(f"{listed(named, most=3)}: {line}" if 0 < len(named) < len(labels) else line)
    return lines


def failure_lines(arm: ArmSummary) -> list[str]:
    """Say why an arm would not load, with the end of its engine's log."""
    return f"{arm_label(arm)} would not load. {arm.failure}".split("\n") if arm.failure else []


def caveats(arm: ArmSummary) -> Iterator[str]:
    if arm.score_bounds and arm.score is not None:
        low, high = arm.score_bounds
        yield (
            f"The score leaves out {count(arm.tests_left_out, 'test')} with no result. "
            f"Over all tests, it would be between {low:.1f} and {high:.1f}."
        )
    if arm.first_failure:
        yield f"The first test with no result was {arm.first_failure}"
    if arm.retried:
        retried = count(arm.retried, "unreadable answer")
        yield f"Without second tries at {retried}, the score is {figure(arm.first_attempt_score)}."
    if arm.context_reached:
        yield (
            f"A reply filled the context at {arm.context_reached:,} tokens, before its own token "
            "limit. Raise it with --set context=N."
        )
    yield from [SELF_JUDGED] * arm.judged_itself
    if arm.looped:
        yield f"{count(arm.looped, 'reply')} got stuck repeating the same text."
    for flag, number in arm.flags.items():
        if flag not in BREACHED_SETTING:
            yield f"{FLAG_MEANINGS[flag].capitalize()} ({count(number, 'trial')})."
    if caveat := arm.engine.reported.get("speeds"):
        yield f"Its speeds were measured {caveat}."


def resume_line(summary: RoundSummary) -> str | None:
    ungraded = any("ungraded" in arm.outcomes for arm in summary.arms)
    runs = summary.kind in ("run", "follow-up") and not any(arm.failure for arm in summary.arms)
    was_interrupted = summary.kind == "rescored" and not summary.sealed
    if summary.status in ("complete", "running") or not (runs or ungraded or was_interrupted):
        return None
    return f"To finish it:  whybench resume {shlex.quote(summary.round)}"


def next_line(summary: RoundSummary, findings: Sequence[Finding]) -> str | None:
    """Propose one command: to finish the round, to look into a problem, or to read the replies."""
    if summary.status == "running":
        return None
    if resume := resume_line(summary):
        return resume
    # Zeros that are no wrong answers matter more than a doubt about speed or memory.
    if any(zero_lines(summary.arms)):
        findings = [f for f in findings if f.topic != "host" and f.subject not in COSTS]
    if first := min((each for each in findings if each.next), key=urgency, default=None):
        takes = f" ({time})" if (time := likely_time(first.next)) else ""
        return f"To check {purpose(first)}{takes}:  {first.next}"
    ours = (arm for arm in summary.arms if arm.engine.origin != "imported")  # may lack replies
    if any(arm.score is not None and arm.score < 100 for arm in ours):
        command = Command.of("show", summary.id, "--failed").in_folder(Path(summary.round).parent)
        return f"To read the replies that lost points:  {command}"
    return None
