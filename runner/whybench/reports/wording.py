"""How figures, intervals and arms are written, the same in every kind of report."""

from collections.abc import Iterator, Sequence

from whybench.analysis.host.findings import topic_name
from whybench.analysis.summary import ArmSummary, RoundSummary
from whybench.records.finding import Command, Finding
from whybench.records.round import Outcome
from whybench.units import count, format_bytes, format_duration, listed

UNKNOWN = "–"
Span = tuple[float, float]
ALARMS = ("ignored", "found", "implicated")
ROUTINE_TOPICS = ("position", "carry-over", "volatile", "host")  # every round looks into these
ZEROS: dict[Outcome, str] = {
    "stalled": "hit the token limit before giving an answer",
    "unparsed": "gave no answer that could be read",
}


def shows_a_sign(finding: Finding) -> bool:
    """Say whether something was seen. A question can be open only because nothing tested it."""
    seen = finding.evidence.get("notable") or finding.evidence.get("differing")
    return finding.verdict in ALARMS or bool(seen or finding.next)


def unchecked(findings: Sequence[Finding]) -> list[str]:
    """Name what a round could not look into: parts of the host, or the order of its tests."""
    blind = [f for f in findings if (f.topic, f.verdict) == ("host", "not-measured")]
    on_replies = (f for f in findings if (f.topic, f.subject) == ("position", "reply"))
    never_compared = any(f.verdict != "ruled-out" and not shows_a_sign(f) for f in on_replies)
    return [*dict.fromkeys(map(topic_name, blind)), *["the effect of test order"] * never_compared]


def throughput_lines(arms: Sequence[ArmSummary]) -> Iterator[str]:
    """Give each arm's throughput, if any kept several requests in flight."""
    if not any(arm.shared_trials for arm in arms):
        return
    for arm in arms:
        if total := arm.throughput:
            whose = f" of {arm_label(arm)}" if arms[1:] else ""
            at_once = arm.settings.sent.get("concurrency", 1)
            tokens = f" and {total.tokens_per_s:,.1f} tokens/s" if total.tokens_per_s else ""
            replies = f"{60 * total.trials_per_s:,.1f} replies a minute"
            yield f"Throughput{whose}, {at_once} at a time: {replies}{tokens}."
    yield (
        "Replies that ran at the same time shared the engine: each was slower than it would be "
        "alone, and the memory is that of them all."
    )


def figure(value: float | None, form: str = ".1f") -> str:
    return UNKNOWN if value is None else format(value, form)


def signed_text(value: float) -> str:
    return f"{value:+.1f}" if round(value, 1) else "0.0"


def span_text(span: Span | None, form: str = ".1f") -> str:
    return f"{span[0]:{form}} to {span[1]:{form}}" if span else ""


def with_span(value: float | None, span: Span | None, form: str = ".1f") -> str:
    return figure(value, form) + (f" ({span_text(span, form)})" if span else "")


def bytes_text(size: int | None) -> str:
    return format_bytes(size) if size else UNKNOWN


def likely_time(command: Command | None) -> str:
    """Say how long a command is likely to take, if that is known: 'about 2 h'."""
    if command is None or (seconds := command.seconds) is None:
        return ""
    hours = seconds / 3600
    return f"about {hours:,.0f} h" if hours >= 1.5 else f"about {format_duration(max(1, seconds))}"


def tries_text(arm: ArmSummary) -> str | None:
    """Write pass@k and pass^k for the most tries, unless a greedy arm only repeated itself."""
    k = max(arm.pass_at_k, default=0)
    if not k or (
        arm.pass_at_k[k] == arm.pass_hat_k[k] and not arm.settings.sent.get("temperature")
    ):
        return None
    return (
        f"pass@1 {arm.pass_at_k[1]:.1f}, pass@{k} {arm.pass_at_k[k]:.1f} (any try is right), "
        f"pass^{k} {arm.pass_hat_k[k]:.1f} (all are)"
    )


def mark_ignored(name: str, ignored: Sequence[str]) -> str:
    """Add to a name the settings that had no effect, which must be seen wherever it is."""
    return f"{name} [{listed(ignored)} ignored]" if ignored else name


def arm_label(arm: ArmSummary) -> str:
    return mark_ignored(arm.label, arm.ignored)


def score_text(arm: ArmSummary) -> str:
    """Write a score for a list, with the number of tests that it rests on if some are left out."""
    if arm.score is None or not arm.tests_left_out:
        return figure(arm.score)
    tests = arm.tests_scored + arm.tests_left_out
    return f"{figure(arm.score)} ({arm.tests_scored:,} of {tests:,} tests)"


def outcomes_text(arm: ArmSummary) -> str:
    words = {"scored": "measured"} if is_only_measured(arm) else {}
    counts = (f"{number:,} {words.get(name, name)}" for name, number in arm.outcomes.items())
    return ", ".join(counts) or "no trials"


def zero_lines(arms: Sequence[ArmSummary]) -> Iterator[str]:
    """Tell of the replies that scored 0 without being wrong answers, and which arm has most."""
    replies = count(sum(sum(arm.outcomes.values()) for arm in arms), "reply")
    for outcome, what in ZEROS.items():
        numbers = [arm.outcomes.get(outcome, 0) for arm in arms]
        if most := max(numbers):
            worst = arm_label(arms[numbers.index(most)])
            part = "all" if most == sum(numbers) > 1 else f"{most:,}"
            share = f" ({part} from {worst})" if arms[1:] and numbers.count(most) == 1 else ""
            remedy = " A higher --set max_tokens=N may help." * (outcome == "stalled")
            yield f"{sum(numbers):,} of {replies} {what}, and scored 0{share}.{remedy}"


def with_short_commands(summary: RoundSummary) -> RoundSummary:
    """Return the summary with each arm's label, which picks it too, in the proposed commands."""
    short = {f"{summary.id}:{arm.name}": f"{summary.id}:{arm.label}" for arm in summary.arms}
    return summary.with_each(
        Command, lambda each: each.but(arguments=tuple(short.get(a, a) for a in each.arguments))
    )


def is_only_measured(arm: ArmSummary) -> bool:
    """Say whether trials went well and yet there is no score, as no test counts towards one."""
    return arm.score is None and "scored" in arm.outcomes


def excerpt(text: str, start: int, length: int) -> str:
    end = start + length
    return "…" * bool(start) + text[start:end] + "…" * bool(text[end:])
