"""How figures, intervals and arms are written, the same in every kind of report."""

from collections.abc import Sequence

from whybench.analysis.summary import ArmSummary
from whybench.records.finding import Command
from whybench.units import format_bytes, format_duration, listed

UNKNOWN = "–"
Span = tuple[float, float]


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


def is_only_measured(arm: ArmSummary) -> bool:
    """Say whether trials went well and yet there is no score, as no test counts towards one."""
    return arm.score is None and "scored" in arm.outcomes


def excerpt(text: str, start: int, length: int) -> str:
    end = start + length
    return "…" * bool(start) + text[start:end] + "…" * bool(text[end:])
