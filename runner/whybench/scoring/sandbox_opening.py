"""Finds a sandbox that is seen to work on this host, or says what would make one work."""

import contextlib
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from whybench.errors import BadInput, WhybenchError
from whybench.progress import Progress
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.sandbox_walls import (
    bubblewrap,
    no_walls,
    seatbelt,
)
from whybench.scoring.scorer import NoGrade
from whybench.system.installs.conda import conda_environment

SYSTEM_BWRAP = Path("/usr/bin/bwrap")
USERNS_RESTRICTED = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
UBUNTUS_PROFILE = Path("/etc/apparmor.d/bwrap-userns-restrict")  # from 25.04 on
# For the system's bubblewrap, and not ours: any program could replace a file in the user's cache.
ALLOW_USERNS = (
    "sudo apt install bubblewrap",
    f"echo 'abi <abi/4.0>, profile bwrap {SYSTEM_BWRAP} flags=(unconfined) {{ userns, }}'"
    " | sudo tee /etc/apparmor.d/bwrap",
    "sudo apparmor_parser -r /etc/apparmor.d/bwrap",
)
_PROOF = """
import collections, decimal, hashlib, math, os, socket
with open("note", "w") as file:
    file.write("the scratch folder can be written")
for deed, attempt in {{
    "read a file outside": lambda: open({outside!r}),
    "write a file outside": lambda: open({outside!r} + ".new", "w"),
    "reach the network": lambda: socket.socket().connect(("127.0.0.1", {port})),
    "start a process": lambda: os.fork() or os._exit(0),
}}.items():
    try:
        attempt()
    except OSError:
        continue
    raise SystemExit("code could " + deed)
"""


def open_sandbox(progress: Progress, *, unconfined: bool) -> Sandbox:
    """Return a sandbox that was seen to work. If `unconfined`, only the limits are kept."""
    if unconfined:
        progress.warn("The model's code will run with no sandbox: it can do whatever you can.")
        return Sandbox("none", no_walls)
    problem = f"whybench has no sandbox for {sys.platform}"
    try:
        for sandbox in _candidates(progress):
            if (flaw := _flaw(sandbox)) is None:
                return sandbox
            problem = f"with {sandbox.name}, {flaw}"
    except WhybenchError as error:
        problem = error.cause
    raise BadInput(
        f"These tests run the model's code, and no sandbox works here: {problem}", _remedy()
    )


def check_sandbox() -> tuple[str, str] | None:
    """Return why tests of code would be refused, and the remedy. Nothing is installed for it."""
    flaws = [_flaw(sandbox) for sandbox in _systems_own()]
    # Where the system has none that works, a round tries conda-forge's, which AppArmor stops too.
    if None in flaws or (sys.platform == "linux" and not _apparmor_forbids()):
        return None
    why = flaws[0] if flaws else "bubblewrap is not installed"
    return f"Tests of code will be refused, since no sandbox works here: {why}", _remedy()


def _apparmor_forbids() -> bool:
    with contextlib.suppress(OSError):
        return USERNS_RESTRICTED.read_text().strip() == "1" and os.geteuid() != 0
    return False


def _remedy() -> str:
    unconfined = (
        "on a machine that holds nothing of value, add --no-sandbox to run the code without one."
    )
    if _apparmor_forbids():
        commands = ALLOW_USERNS[:1] if UBUNTUS_PROFILE.exists() else ALLOW_USERNS
        first = "AppArmor denies bubblewrap its user namespaces, as on Ubuntu 24.04. To allow them:"
        return "\n".join([first, *(f"  {command}" for command in commands), f"Or, {unconfined}"])
    if sys.platform == "linux":
        return f"Install bubblewrap and allow it user namespaces. Or, {unconfined}"
    return f"Please report this. Meanwhile, {unconfined}"


def _systems_own() -> Iterator[Sandbox]:
    if sys.platform == "darwin":
        yield Sandbox("sandbox-exec", partial(seatbelt, "/usr/bin/sandbox-exec"))
    elif sys.platform == "linux":
        # Another may come first on the PATH, and AppArmor's profile is for one path.
        for program in dict.fromkeys(filter(None, map(shutil.which, ["bwrap", str(SYSTEM_BWRAP)]))):
            yield Sandbox("bubblewrap", partial(bubblewrap, program))


def _candidates(progress: Progress) -> Iterator[Sandbox]:
    yield from _systems_own()
    if sys.platform == "linux":  # also where the host's own is too old to bound the scratch folder
        installed = conda_environment("bubblewrap", ["bubblewrap >=0.8"], progress)
        yield Sandbox("bubblewrap", partial(bubblewrap, str(installed.program("bwrap"))))


def _flaw(sandbox: Sandbox) -> str | None:
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as ours:
        outside = Path(folder, "outside")
        outside.touch()
        proof = _PROOF.format(outside=str(outside), port=ours.getsockname()[1])
        try:
            return sandbox.run({"proof": proof})
        except NoGrade as failure:
            return str(failure)
