"""Keeping the host awake, and noticing if it slept all the same."""

import platform
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from whybench.host.readings import Source, Unavailable
from whybench.progress import Progress

SYSTEMD_RUNS = Path("/run/systemd/system")
ANSWER_LIMIT_S = 2


def is_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def sleep_clock() -> Source:
    if is_wsl():
        raise Unavailable("Windows pauses WSL as it sleeps, which Linux's clocks may not show")
    return Source("the clocks", ("slept_s",), lambda _: {"slept_s": max(0, asleep_s())})


def asleep_s() -> float:
    """Return the time asleep since boot: a clock that runs through sleep, less one that stops."""
    if sys.platform == "darwin":
        clocks = time.CLOCK_MONOTONIC_RAW, time.CLOCK_UPTIME_RAW
    else:
        clocks = time.CLOCK_BOOTTIME, time.CLOCK_MONOTONIC
    return time.clock_gettime(clocks[0]) - time.clock_gettime(clocks[1])


def inhibitors() -> list[list[str]]:
    """Return commands that keep this host awake while they run another, the best first."""
    if shutil.which("caffeinate"):
        return [["caffeinate", "-i", "-m", "-s"]]
    if is_wsl() or not (shutil.which("systemd-inhibit") and SYSTEMD_RUNS.is_dir()):
        return []
    # Over SSH, only an administrator may block `sleep`.
    return [
        ["systemd-inhibit", f"--what={what}", "--who=whybench", "--why=A round is running"]
        for what in ("sleep:idle", "idle")
    ]


@contextmanager
def stay_awake(progress: Progress) -> Iterator[None]:
    """Keep the host awake. The inhibitor runs `cat` on our pipe, so it ends whenever we do."""
    commands = inhibitors()
    with ExitStack() as stack:
        if commands and not any(_hold(command, stack) for command in commands):
            progress.warn(
                f"{commands[0][0]} could not keep this host awake. Turn sleep off for the night: "
                "a trial has no timing if the host sleeps during it."
            )
        yield


def _hold(command: list[str], stack: ExitStack) -> bool:
    with suppress(OSError):
        inhibitor = subprocess.Popen(
            [*command, "cat"],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # it must outlast a closed terminal, and not ask for a password
        )
        stack.callback(_release, inhibitor)
        assert inhibitor.stdin
        assert inhibitor.stdout
        inhibitor.stdin.write(b"\n")  # `cat` runs, and so echoes, only once the host is held
        if select.select([inhibitor.stdout], [], [], ANSWER_LIMIT_S)[0]:
            return bool(inhibitor.stdout.read(1))
        inhibitor.kill()
    return False


def _release(inhibitor: subprocess.Popen[bytes]) -> None:
    with inhibitor:
        try:
            inhibitor.communicate(timeout=ANSWER_LIMIT_S)
        except subprocess.TimeoutExpired:
            inhibitor.kill()
