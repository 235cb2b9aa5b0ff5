"""Findings as sentences: what was seen, then in a line each what was not, then what to run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from whybench.analysis.host import topic_name
from whybench.records.finding import Command, Finding
from whybench.reports.wording import likely_time
from whybench.units import format_bytes, listed

FOLDED_TOPICS = ("position", "carry-over", "volatile", "host")
# An open question about which nothing was seen is left to --json and the report.
HEADINGS = {"ruled-out": "Ruled out", "not-measured": "Not measured"}
ALARMS = ("ignored", "found", "implicated")
MEASURES = {"reply": "replies", "score": "score", "speed": "speed", "memory": "memory"}
MAX_TESTS = 3  # of one topic that get a sentence each


def findings_lines(findings: Sequence[Finding]) -> list[str]:
    """Put one arm's findings into lines."""
    ranked = sorted(findings, key=_rank)
    told, untold = _at_most_a_few_tests(filter(_is_told, ranked))
    sentences = dict.fromkeys(finding.summary for finding in told)
    # What was ruled out for one test is implied by the sentence on what was found for it.
    folded = [f for f in findings if f.summary not in sentences and not _is_about_a_test(f)]
    return [
        *sentences,
        *(
            f"More tests {what}: {listed(list(dict.fromkeys(tests)))}. --json has them all."
            for what, tests in untold.items()
        ),
        *(
            f"{heading}: {'; '.join(_phrases(alike))}."
            for verdict, heading in HEADINGS.items()
            if (alike := [finding for finding in folded if _shown_verdict(finding) == verdict])
        ),
        *_commands([*told, *folded]),
    ]


def _rank(finding: Finding) -> tuple[bool, bool]:
    """Rank a finding. The answer that a suspect's study was run for comes first."""
    return "answer" not in finding.evidence, finding.verdict not in ALARMS


def _is_told(finding: Finding) -> bool:
    """Say whether a finding gets its own sentence. It does not if nothing was seen."""
    if finding.topic not in FOLDED_TOPICS or finding.verdict in ALARMS:
        return True
    is_headline = (finding.topic, finding.subject) == ("position", "reply")
    return is_headline or bool(finding.evidence.get("notable"))


def _shown_verdict(finding: Finding) -> str:
    return finding.verdict if finding.evidence.get("measured", True) else "not-measured"


def _is_about_a_test(finding: Finding) -> bool:
    return finding.topic in FOLDED_TOPICS and "test" in finding.evidence


def _at_most_a_few_tests(findings: Iterable[Finding]) -> tuple[list[Finding], dict[str, list[str]]]:
    told: list[Finding] = []
    shown: defaultdict[str, set[str]] = defaultdict(set)
    untold: defaultdict[str, list[str]] = defaultdict(list)
    for finding in findings:
        is_volatile = finding.topic == "volatile"
        what = "that vary from run to run" if is_volatile else "that the order may affect"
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
        "position": [noun for noun in position if noun not in either],
        "carry-over": [noun for noun in carry_over if noun not in either],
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
    if (margin := finding.evidence.get("margin")) is None:
        return ""
    if finding.subject == "score":
        return f" (beyond {margin:.0f} points)"
    if finding.subject == "thermal":  # its name ends in brackets already
        return f" beyond {margin:.0%}"
    is_bytes = finding.subject == "memory" and finding.topic != "host"
    return f" (beyond {format_bytes(margin) if is_bytes else format(margin, '.0%')})"


def _commands(findings: Sequence[Finding]) -> Iterator[str]:
    purposes: defaultdict[Command, dict[str, None]] = defaultdict(dict)
    for finding in findings:
        if finding.next:
            noun = f"test {finding.subject}" if _is_about_a_test(finding) else _noun(finding)
            purposes[finding.next][noun] = None
    is_clear = len(purposes) == 1 and all(_is_told(f) for f in findings if f.next)
    for command, nouns in purposes.items():
        takes = f" ({time})" if (time := likely_time(command)) else ""
        yield f"To settle {'it' if is_clear else listed(list(nouns))}{takes}:  {command}"
