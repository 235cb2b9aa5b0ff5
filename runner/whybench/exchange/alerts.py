"""Sends alerts through Apprise. Their URLs hold secrets, and are never stored or printed.

Apprise runs in a child process, which can be cut off and leaves nothing in the runner's memory.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from whybench.errors import BadInput, Interrupted, WhybenchError, require
from whybench.progress import Progress
from whybench.store.redact import scrub
from whybench.system.process import ChildFailed, call_in_child
from whybench.units import count

if TYPE_CHECKING:
    from whybench.analysis.summary import ArmSummary, RoundSummary
MAX_ARMS = 12
LONGEST_CAUSE = 300
QUOTED = re.compile(r"""(?<!\w)['"].*['"](?!\w)""")
VARIABLE = "WHYBENCH_NOTIFY"
TIME_LIMIT_S = 30.0


def with_alerts(
    urls: Sequence[str], progress: Progress, work: Callable[[], "RoundSummary"]
) -> "RoundSummary":
    """Do the work, and tell of its end whichever way that comes."""
    check_urls(urls)
    with alerting_of_failure("a round", urls, progress):
        summary = work()
    title = f"whybench: {summary.name or summary.id} is {summary.status}"
    notify(urls, scrub(title), scrub(_scores(summary)), progress)
    return summary


@contextmanager
def alerting_of_failure(what: str, urls: Sequence[str], progress: Progress) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        ending = "was interrupted" if isinstance(error, Interrupted) else "failed"
        notify(urls, f"whybench: {what} {ending}", _cause(error), progress)
        raise


def _cause(error: Exception) -> str:
    """Return an error's cause without what it quotes, which may be a test, a reply or a log."""
    if isinstance(error, WhybenchError):
        cause = QUOTED.sub("'…'", scrub(error.cause.partition("\n")[0]))
    else:
        cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
    return f"{cause[:LONGEST_CAUSE]}\nThe job's own output has the rest."


def _scores(summary: "RoundSummary") -> str:
    from whybench.reports.sections.answer import answer_sentences

    lines = [*answer_sentences(summary), *map(_score, summary.arms[:MAX_ARMS])]
    if rest := summary.arms[MAX_ARMS:]:
        lines.append(f"And {count(len(rest), 'more arm')}.")
    if topics := sorted({f.topic for f in summary.findings if f.verdict == "found"}):
        lines.append(f"Findings on: {', '.join(topics)}.")
    return "\n".join([*lines, f"whybench show {summary.id}"])


def _score(arm: "ArmSummary") -> str:
    from whybench.reports.wording import figure, mark_ignored, outcomes_text

    name = arm.model if arm.name == "default" else arm.label
    if arm.model.rpartition("/")[2].removesuffix(".gguf") not in name:
        name = f"{arm.model} ({name})"
    name = mark_ignored(name, arm.ignored)
    if arm.failure:
        return f"{name} did not load."
    score = "no score" if arm.score is None else figure(arm.score)
    return f"{name}: {score}; {outcomes_text(arm)}."


def check_urls(urls: Sequence[str]) -> None:
    """Check that Apprise can read these URLs and the environment's. Nothing is sent."""
    if unread := _failing(urls, None):
        raise BadInput(
            f"Apprise cannot use {unread[0]}.",
            f"Correct it in --notify or {VARIABLE}. It should look like ntfy://TOPIC or "
            "json://HOST/PATH; Apprise's manual has each service's.",
        )


def notify(urls: Sequence[str], title: str, body: str, progress: Progress) -> None:
    """Tell these and the environment's URLs. A failure is only a warning."""
    try:
        for name in _failing(urls, {"title": title, "body": body or title}):
            progress.warn(f"The alert did not reach {name}.")
    except (BadInput, OSError) as error:
        progress.warn(f"No alert was sent. {error}")


def _failing(urls: Sequence[str], message: dict[str, str] | None) -> list[str]:
    """Name those that do not work, of these URLs and the environment's."""
    if not (urls := list(dict.fromkeys([*urls, *os.environ.get(VARIABLE, "").split()]))):
        return []
    require("apprise", "notify", "An alert")
    worked: list[int] = []
    with suppress(TimeoutError, ChildFailed):
        call_in_child(_run_apprise, urls, message, listen=worked.append, timeout_s=TIME_LIMIT_S)
    return [_name(index, url) for index, url in enumerate(urls) if index not in worked]


def _run_apprise(
    urls: Sequence[str], message: dict[str, Any] | None, report: Callable[[int], None]
) -> None:
    """Send the message, or with none only read the URLs. Report the index of each that works."""
    from concurrent.futures import ThreadPoolExecutor

    from apprise import Apprise, NotifyFormat

    def deliver(index: int, url: str) -> None:
        service = Apprise()
        if service.add(url) and (
            message is None or service.notify(**message, body_format=NotifyFormat.TEXT)
        ):
            report(index)

    Apprise.instantiate("json://localhost")  # loads the plugins, before threads race to do so
    with ThreadPoolExecutor(len(urls)) as pool:  # a service that hangs holds up no other
        pool.map(deliver, range(len(urls)), urls)


def _name(index: int, url: str) -> str:
    scheme = re.match(r"[A-Za-z0-9]{1,16}://", url)
    return f"notify URL {index + 1}" + (f" ({scheme[0]}…)" if scheme else "")
