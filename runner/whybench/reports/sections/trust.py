"""Whether a score can be trusted, as a short list of checks. What was not checked is not passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from whybench.analysis.agreement import SELF_JUDGED
from whybench.analysis.host import topic_name
from whybench.analysis.summary import RoundSummary
from whybench.records.finding import Finding
from whybench.records.round import FLAG_MEANINGS, Outcome
from whybench.reports.blocks import Statement, Tone
from whybench.reports.shown import GRAVEST_FIRST, ShownArm, ShownRound
from whybench.reports.wording import span_text
from whybench.units import count, listed

UNSETTLED: Sequence[Outcome] = ("error", "ungraded")
OPEN = ("confounded", "undecided")
UNEXAMINED = Statement("Not examined on this page.", "open", "Order, noise and host")
ZEROS: dict[Outcome, str] = {"stalled": "ran out of tokens", "unparsed": "could not be read"}


@dataclass(frozen=True)
class Trust:
    tone: Tone
    answer: str
    checks: Sequence[Statement]


def trust_of(rounds: Sequence[ShownRound]) -> Trust:
    arms = [arm for shown in rounds for arm in shown.arms]
    checks = [
        *_of_records(rounds),
        *_of_settings(arms),
        *_of_engines(arms),
        *_of_answers(arms),
        *_of_order(arms),
        *_of_tests(arms),
        *_of_host(arms),
        *([] if any(shown.summary.findings for shown in rounds) else [UNEXAMINED]),
    ]
    checks.sort(key=lambda check: GRAVEST_FIRST.index(check.tone))
    tones = [check.tone for check in checks]
    if "bad" in tones:
        return Trust("bad", "No", checks)
    if "warn" in tones:
        return Trust("warn", f"With {count(tones.count('warn'), 'caveat')}", checks)
    if "open" in tones:
        return Trust("open", "As far as was checked", checks)
    return Trust("good", "Yes", checks)


def _of_records(rounds: Sequence[ShownRound]) -> Iterator[Statement]:
    said: dict[Statement, list[str]] = {}
    for shown in rounds:
        for check in _of_record(shown.summary):
            said.setdefault(check, []).append(shown.name)
    for check, names in said.items():
        yield check if len(names) == len(rounds) else replace(check, arms=names)


def _of_record(summary: RoundSummary) -> Iterator[Statement]:
    done = f"{summary.trials:,} of {count(summary.planned_trials, 'trial')}"
    if summary.altered:
        yield Statement(f"Altered after it was sealed: {listed(summary.altered)}.", "bad", "Record")
    if summary.status != "complete":
        tone: Tone = "warn" if summary.status == "stopped" else "bad"
        failed = sum(arm.outcomes.get(each, 0) for arm in summary.arms for each in UNSETTLED)
        left = f", and {failed:,} failed or are ungraded" if failed else ""
        yield Statement(f"The round is {summary.status}: {done} were run{left}.", tone, "Record")
    elif not summary.sealed:
        yield Statement("Complete, but not sealed, so an edit would not show.", "warn", "Record")
    elif not summary.altered:
        yield Statement(f"Complete and sealed: {done}.", "good", "Record")
    if any(arm.engine.origin == "imported" for arm in summary.arms):
        text = "Imported from another tool. What its log did not record is unknown."
        yield Statement(text, "warn", "Origin")


def _of_settings(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    def knobs(verdict: str) -> list[str]:
        verdicts = (item for arm in arms for item in arm.figures.settings.verified.items())
        return list(dict.fromkeys(name for name, found in verdicts if found == verdict))

    ignored, unverified, applied = map(knobs, ("ignored", "unverified", "applied"))
    defaults = (knob for arm in arms for knob in arm.arm.knobs if knob.is_of_a_default)
    hidden = [knob for knob in defaults if knob.verdict == "ignored"]
    for summary in dict.fromkeys(knob.summary for knob in hidden):
        yield Statement(summary, "bad", "Hidden sampler")
    if asked_for := [name for name in ignored if name not in {knob.subject for knob in hidden}]:
        yield Statement(f"Asked for, but ignored: {listed(asked_for)}.", "bad", "Settings")
    if unverified:
        yield Statement(f"Not proved to take effect: {listed(unverified)}.", "warn", "Settings")
    if applied and not (ignored or unverified):
        yield Statement(f"Proved to take effect: {listed(applied)}.", "good", "Settings")


def _of_engines(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    if failed := [arm.label for arm in arms if arm.arm.failure]:
        yield Statement(f"Would not load: {listed(failed)}.", "bad", "Engine")
    for finding in _findings(arms, "fingerprint"):
        yield Statement(finding.summary, "bad", "Engine")
    if served := [arm.arm for arm in arms if arm.arm.engine.origin == "server"]:
        unknown = "build is" if all(arm.weights for arm in served) else "build and weights are"
        yield Statement(f"Unpinned: the server's {unknown} not known by content.", "warn", "Engine")
    elif all(arm.arm.engine.pinned for arm in arms):
        yield Statement("Build and weights are known by their hashes.", "good", "Engine")


def _of_answers(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    figures = [arm.figures for arm in arms]
    if short := [arm for arm in arms if arm.figures.tests_left_out and arm.trials]:
        worst = max(short, key=lambda arm: arm.figures.tests_left_out)
        text = (
            f"{count(worst.figures.tests_left_out, 'test')} left out. With them, the score lies "
            f"from {span_text(worst.figures.score_bounds)}."
        )
        yield Statement(text, "warn", "Tests", [worst.label] if arms[1:] else [])
    zeros = [
        f"{number:,} {what}"
        for outcome, what in ZEROS.items()
        if (number := sum(each.outcomes.get(outcome, 0) for each in figures))
    ]
    if zeros:
        trials = count(sum(len(arm.counted) for arm in arms), "reply")
        yield Statement(f"Of {trials}, {listed(zeros)}. Each counts as 0.", "warn", "Answers")
    if own := [arm.label for arm in arms if arm.figures.judged_itself]:
        yield Statement(SELF_JUDGED, "warn", "Judge", own if arms[1:] else [])
    if cut := sum(each.flags.get("truncated", 0) for each in figures):
        yield Statement(f"In {count(cut, 'trial')}, {FLAG_MEANINGS['truncated']}.", "warn", "Tests")


def _of_order(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    if not (findings := _findings(arms, "position", "carry-over")):
        return
    replies = [f.verdict for f in findings if (f.topic, f.subject) == ("position", "reply")]
    if moved := _subjects(findings, "found"):
        yield Statement(f"It had an effect on: {listed(moved)}.", "warn", "Order")
    elif set(replies) == {"ruled-out"}:
        text = "Replies were the same, word for word, in every order."
        if seen := _subjects([f for f in findings if f.evidence.get("notable")], *OPEN):
            text += f" An effect on {listed(seen)} is not ruled out."
        yield Statement(text, "open" if seen else "good", "Order")
    else:
        yield Statement("An effect on the replies was not ruled out.", "open", "Order")


def _of_tests(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    if volatile := _subjects(_findings(arms, "volatile"), "found"):
        yield Statement(f"Varying from run to run: {listed(volatile)}.", "warn", "Noise")
    if _subjects(_findings(arms, "contamination"), "found"):
        yield Statement("There are signs that the model has seen these tests.", "warn", "Leaks")


def _of_host(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    findings, parts, said = _findings(arms, "host"), [], set[str]()
    for heading, *verdicts in (
        ("Implicated", "found", "implicated"),
        ("Undecided", *OPEN),
        ("Not measured", "not-measured"),
        ("Ruled out", "ruled-out"),
    ):
        if subjects := [each for each in _subjects(findings, *verdicts) if each not in said]:
            alike = [f for f in findings if f.subject in subjects and f.verdict in verdicts]
            parts.append(f"{heading}: {listed(list(dict.fromkeys(map(topic_name, alike))))}.")
            said.update(subjects)
    if _subjects(findings, "found", "implicated"):
        yield Statement(" ".join(parts), "warn", "Host")
    elif findings:
        is_clear = all(finding.verdict == "ruled-out" for finding in findings)
        yield Statement(" ".join(parts), "good" if is_clear else "open", "Host")


def _findings(arms: Sequence[ShownArm], *topics: str) -> list[Finding]:
    return [finding for arm in arms for finding in arm.findings if finding.topic in topics]


def _subjects(findings: Sequence[Finding], *verdicts: str) -> list[str]:
    return list(dict.fromkeys(f.subject for f in findings if f.verdict in verdicts))
