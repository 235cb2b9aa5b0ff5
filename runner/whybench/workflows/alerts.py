"""Telling someone who is not at the terminal how a round ended."""

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from whybench.errors import Interrupted, WhybenchError
from whybench.exchange.alerts import check_urls, notify
from whybench.progress import Progress
from whybench.store.redact import scrub
from whybench.units import count

if TYPE_CHECKING:
    from whybench.analysis.summary import ArmSummary, RoundSummary

MAX_ARMS = 12
LONGEST_CAUSE = 300
QUOTED = re.compile(r"""(?<!\w)['"].*['"](?!\w)""")


def with_alerts(
    urls: Sequence[str], progress: Progress, work: Callable[[], "RoundSummary"]
) -> "RoundSummary":
    """Does the work, and tells of its end whichever way that comes."""
    check_urls(urls)
    try:
        summary = work()
    except Exception as error:
        ending = "was interrupted" if isinstance(error, Interrupted) else "failed"
        notify(urls, f"whybench: a round {ending}", _cause(error), progress)
        raise
    title = f"whybench: {summary.name or summary.id} is {summary.status}"
    notify(urls, scrub(title), scrub(_scores(summary)), progress)
    return summary


def _cause(error: Exception) -> str:
    """Without what it quotes, which may be a test, a reply or an engine's log."""
    if isinstance(error, WhybenchError):
        cause = QUOTED.sub("'…'", scrub(error.cause.partition("\n")[0]))
    else:
        cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    return f"{cause[:LONGEST_CAUSE]}\nThe job's own output has the rest."


def _scores(summary: "RoundSummary") -> str:
    lines = [_score(arm) for arm in summary.arms[:MAX_ARMS]]
    if rest := summary.arms[MAX_ARMS:]:
        lines.append(f"And {count(len(rest), 'more arm')}.")
    if topics := sorted({f.topic for f in summary.findings if f.verdict == "found"}):
        lines.append(f"Findings on: {', '.join(topics)}.")
    return "\n".join([*lines, f"whybench show {summary.id}"])


def _score(arm: "ArmSummary") -> str:
    from whybench.reports.wording import figure, mark_ignored, outcomes_text

    name = mark_ignored(f"{arm.model} ({arm.name})", arm.ignored)
    if arm.failure:
        return f"{name} did not load."
    return (
        f"{name}: {'no score' if arm.score is None else figure(arm.score)}; {outcomes_text(arm)}."
    )
