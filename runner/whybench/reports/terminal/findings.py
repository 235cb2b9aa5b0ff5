"""Findings as sentences: what was seen, then in a line each what was not, then what to run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from whybench.analysis.host.findings import topic_name
from whybench.records.finding import Command, Finding
from whybench.reports.wording import ALARMS, ROUTINE_TOPICS, likely_time, shows_a_sign
from whybench.units import format_bytes, listed

HEADINGS = {
    "ruled-out": "Ruled out",
    "undecided": "No sign seen, but too little data to rule out",
    "not-measured": "Not measured",
}
MEASURES = {"reply": "replies", "score": "score", "speed": "speed", "memory": "memory"}
MAX_TESTS = 3  # of one topic that get a sentence each


def findings_lines(findings: Sequence[Finding]) -> list[str]:
    """Put all of one arm's findings into lines."""
    told = list(filter(_is_told, sorted(findings, key=urgency)))
    sentences = dict.fromkeys(finding.summary for finding in told)
    # What was ruled out for one test is implied by the sentence on what was found for it.
    folded = [f for f in findings if f.summary not in sentences and not _is_about_a_test(f)]
    return [
        *sentences,
        *(
            f"{heading}: {'; '.join(_phrases(alike))}."
            for verdict, heading in HEADINGS.items()
            if (alike := [finding for finding in folded if _shown_verdict(finding) == verdict])
        ),
        *_commands([*told, *folded]),
    ]


def brief_lines(findings: Iterable[Finding]) -> list[str]:
    """Put findings into lines, with a sentence each for only the first few tests."""
    told, untold = _at_most_a_few_tests(sorted(findings, key=urgency))
    return [
        *dict.fromkeys(finding.summary for finding in told),
        *(f"More tests {what}: {listed([*dict.fromkeys(own)])}." for what, own in untold.items()),
    ]


def needs_attention(finding: Finding) -> bool:
    """Say whether a finding is a problem or a sign of one, or a setting that was not proved."""
    return shows_a_sign(finding) or finding.verdict == "unverified"


def was_asked_for(finding: Finding) -> bool:
    """Say whether a finding is the result of a check that the user chose to run."""
    return "answer" in finding.evidence or finding.topic == "contamination"


def urgency(finding: Finding) -> tuple[bool, bool]:
    """Rank a finding. The answer that a suspect's study was run for comes first."""
    return "answer" not in finding.evidence, finding.verdict not in ALARMS


def _is_told(finding: Finding) -> bool:
    """Say whether a finding gets its own sentence. It does not if nothing was seen."""
    if finding.topic not in ROUTINE_TOPICS or shows_a_sign(finding):
        return True
    is_open_test = _is_about_a_test(finding) and finding.verdict != "ruled-out"
    return is_open_test or (finding.topic, finding.subject) == ("position", "reply")


def _shown_verdict(finding: Finding) -> str:
    if not finding.evidence.get("measured", True):
        return "not-measured"
    return "undecided" if finding.verdict == "confounded" else finding.verdict


def _is_about_a_test(finding: Finding) -> bool:
    return finding.topic in ROUTINE_TOPICS and "test" in finding.evidence


def _at_most_a_few_tests(findings: Iterable[Finding]) -> tuple[list[Finding], dict[str, list[str]]]:
    told: list[Finding] = []
    shown: defaultdict[str, set[str]] = defaultdict(set)
    untold: defaultdict[str, list[str]] = defaultdict(list)
    for finding in findings:
        is_volatile = finding.topic == "volatile"
        what = "whose score varies from run to run" if is_volatile else "that the order may affect"
        if _is_about_a_test(finding):
            if len(shown[what] | {finding.subject}) > MAX_TESTS:
                untold[what].append(finding.subject)
                continue
            shown[what].add(finding.subject)
        told.append(finding)
    return told, untold


def _phrases(findings: Sequence[Finding]) -> Iterator[str]:
    subjects: defaultdict[str, list[str]] = defaultdict(list)
    for finding in findings:
        subjects[finding.topic].append(_noun(finding) + _margin(finding))
    position, carry_over = subjects["position"], subjects["carry-over"]
    either = [noun for noun in position if noun in carry_over]
    effects = {
        "order": either,
        "a test's position": [noun for noun in position if noun not in either],
        "the test before": [noun for noun in carry_over if noun not in either],
    }
    yield from (f"an effect of {what} on {listed(on)}" for what, on in effects.items() if on)
    if subjects["host"]:
        yield listed(subjects["host"])


def _noun(finding: Finding) -> str:
    if finding.topic == "host":
        return topic_name(finding)
    return MEASURES.get(finding.subject, finding.subject)


def _margin(finding: Finding) -> str:
    """Say how small an effect may still be there. Exact evidence has no margin."""
    if (margin := finding.evidence.get("margin")) is None or finding.verdict != "ruled-out":
        return ""
    if finding.subject == "score":
        return f" (beyond {margin:.0f} points)"
    if finding.subject == "thermal":  # its name ends in brackets already
        return f" beyond {margin:.0%}"
    is_bytes = finding.subject == "memory" and finding.topic != "host"
    return f" (beyond {format_bytes(margin) if is_bytes else format(margin, '.0%')})"


def purpose(finding: Finding) -> str:
    """Name what a finding's command looks into."""
    if _is_about_a_test(finding):
        return f"test {finding.subject}"
    if finding.topic in ("position", "carry-over"):
        return f"the effect of order on {_noun(finding)}"
    return _noun(finding)


def _commands(findings: Sequence[Finding]) -> Iterator[str]:
    purposes: defaultdict[Command, dict[str, None]] = defaultdict(dict)
    for finding in findings:
        if finding.next:
            purposes[finding.next][purpose(finding)] = None
    for command, nouns in purposes.items():
        takes = f" ({time})" if (time := likely_time(command)) else ""
        yield f"To check {listed(list(nouns))}{takes}:  {command}"
