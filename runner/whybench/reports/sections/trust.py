"""Whether a score can be trusted, as a short list of checks. What was not checked is not passed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from whybench.analysis.agreement import SELF_JUDGED
from whybench.analysis.host.findings import topic_name
from whybench.analysis.summary import RoundSummary
from whybench.records.finding import Finding
from whybench.records.round import FLAG_MEANINGS, Outcome
from whybench.reports.blocks import Statement, Tone
from whybench.reports.shown import GRAVEST_FIRST, ShownArm, ShownRound
from whybench.reports.wording import shows_a_sign, span_text, unchecked, zero_lines
from whybench.units import count, listed

UNSETTLED: Sequence[Outcome] = ("error", "ungraded")
OPEN = ("confounded", "undecided")
UNEXAMINED = Statement("test order, run-to-run noise and the host.", "open", "Not measured")
NOUNS = {"reply": "the replies", "score": "the score", "speed": "the speed", "memory": "memory use"}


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
        return Trust("open", "Yes, as far as was checked", checks)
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
        yield Statement(
            f"Its files were changed after it ended: {listed(summary.altered)}.", "bad", "Record"
        )
    if summary.status != "complete":
        tone: Tone = "warn" if summary.status == "stopped" else "bad"
        failed = sum(arm.outcomes.get(each, 0) for arm in summary.arms for each in UNSETTLED)
        left = f", and {failed:,} failed or are ungraded" if failed else ""
        yield Statement(f"The round is {summary.status}: {done} were run{left}.", tone, "Record")
    elif not summary.sealed:
        yield Statement("Complete, but it has no checksums to show later edits.", "warn", "Record")
    elif not summary.altered:
        yield Statement(f"Complete ({done}), and unchanged since.", "good", "Record")
    if summary.graded_by_person:
        graded = f"{summary.graded_by_person:,} of {count(summary.trials, 'trial')}"
        yield Statement(f"A person graded {graded}.", None, "Grades")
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
        yield Statement(summary, "bad", "Sampling")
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
        yield Statement(f"The server's exact {unknown} unknown, and may change.", "warn", "Engine")
    elif all(arm.arm.engine.pinned for arm in arms):
        yield Statement("The exact build and weights are recorded.", "good", "Engine")


def _of_answers(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    figures = [arm.figures for arm in arms]
    if short := [arm for arm in arms if arm.figures.tests_left_out and arm.trials]:
        worst = max(short, key=lambda arm: arm.figures.tests_left_out)
        text = (
            f"The score leaves out {count(worst.figures.tests_left_out, 'test')} with no result. "
            f"Over all tests, it would be from {span_text(worst.figures.score_bounds)}."
        )
        yield Statement(text, "warn", "Tests", [worst.label] if arms[1:] else [])
    yield from (Statement(line, "warn", "Answers") for line in zero_lines(figures))
    if own := [arm.label for arm in arms if arm.figures.judged_itself]:
        yield Statement(SELF_JUDGED, "warn", "Judge", own if arms[1:] else [])
    if cut := sum(each.flags.get("truncated", 0) for each in figures):
        yield Statement(f"In {count(cut, 'trial')}, {FLAG_MEANINGS['truncated']}.", "warn", "Tests")


def _of_order(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    findings = _findings(arms, "position", "carry-over")
    replies = [f.verdict for f in findings if (f.topic, f.subject) == ("position", "reply")]
    if moved := _affected([f for f in findings if f.verdict == "found"]):
        yield Statement(f"The order of the tests changed {moved}.", "warn", "Order")
    elif seen := _affected([f for f in findings if f.verdict in OPEN and shows_a_sign(f)]):
        text = f"The order of the tests may have changed {seen}."
        yield Statement(text, "warn", "Order")
    elif set(replies) == {"ruled-out"}:
        yield Statement("Replies were the same, word for word, in every order.", "good", "Order")


def _affected(findings: Sequence[Finding]) -> str:
    nouns = [
        f"test {f.subject}" if "test" in f.evidence else NOUNS.get(f.subject, f.subject)
        for f in findings
    ]
    return listed(list(dict.fromkeys(nouns))) if nouns else ""


def _of_tests(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    if volatile := _subjects(_findings(arms, "volatile"), "found"):
        yield Statement(
            f"These tests' scores vary from run to run: {listed(volatile)}.", "warn", "Noise"
        )
    if _subjects(_findings(arms, "contamination"), "found"):
        yield Statement(
            "There are signs that the model has seen these tests.", "warn", "Training data"
        )


def _of_host(arms: Sequence[ShownArm]) -> Iterator[Statement]:
    findings = _findings(arms, "host")
    if seen := [*dict.fromkeys(topic_name(f) for f in findings if shows_a_sign(f))]:
        text = f"Speeds may have been affected by {listed(seen)}."
        yield Statement(text, "warn", "Host")
    elif read := [f for f in findings if f.verdict != "not-measured"]:
        is_clear = all(finding.verdict == "ruled-out" for finding in read)
        names = listed([*dict.fromkeys(map(topic_name, read))])
        yield Statement(f"No sign of trouble from {names}.", "good" if is_clear else "open", "Host")
    if blind := unchecked([finding for arm in arms for finding in arm.findings]):
        yield Statement(f"{listed(blind)}.", "open", "Not measured")


def _findings(arms: Sequence[ShownArm], *topics: str) -> list[Finding]:
    return [finding for arm in arms for finding in arm.findings if finding.topic in topics]


def _subjects(findings: Sequence[Finding], *verdicts: str) -> list[str]:
    return list(dict.fromkeys(f.subject for f in findings if f.verdict in verdicts))
