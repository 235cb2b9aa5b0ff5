"""Alerts through Apprise. Their URLs hold secrets, and are never stored or printed.

Apprise runs in a child process, which can be cut off and leaves nothing in the runner's memory.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from whybench.children.calls import ChildFailed, call_in_child
from whybench.errors import BadInput, require
from whybench.progress import Progress

VARIABLE = "WHYBENCH_NOTIFY"
TIME_LIMIT_S = 30.0


def check_urls(urls: Sequence[str]) -> None:
    """That Apprise can read these and the environment's. Nothing is sent."""
    if not (urls := _with_environment(urls)):
        return
    require("apprise", "notify", "An alert")
    if unread := _failing(urls, None):
        raise BadInput(
            f"Apprise cannot use {unread[0]}.",
            f"Mend it in --notify or {VARIABLE}. Its form is that of ntfy://TOPIC or "
            "json://HOST/PATH; Apprise's manual has each service's.",
        )


def notify(urls: Sequence[str], title: str, body: str, progress: Progress) -> None:
    """Tells these and the environment's URLs. A failure is only a warning."""
    if not (urls := _with_environment(urls)):
        return
    try:
        require("apprise", "notify", "An alert")
        for name in _failing(urls, {"title": title, "body": body or title}):
            progress.warn(f"The alert did not reach {name}.")
    except (BadInput, OSError) as error:
        progress.warn(f"No alert was sent. {error}")


def _with_environment(urls: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*urls, *os.environ.get(VARIABLE, "").split()]))


def _failing(urls: Sequence[str], message: dict[str, str] | None) -> list[str]:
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
