"""Runs a model's code where it can do no harm."""

import contextlib
import json
import os
import re
import secrets
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import psutil

from whybench.errors import BadInput, WhybenchError
from whybench.progress import Progress
from whybench.scoring.scorer import NoGrade
from whybench.system.installs.conda import conda_environment
from whybench.system.process import Child, log_tail
from whybench.system.process_table import PSUTIL_ERRORS

PYTHON = Path(sys.executable).resolve()
SCRATCH_BYTES = 64 << 20
# From a folder that holds the job, to be read, and `scratch`, to be written.
Walls = Callable[[Path], list[str]]
# What is not allowed is denied: the network, new processes, signals to others, system services.
_PROFILE = """\
(version 1)
(deny default)
(allow process-exec {readable})
(allow file-read* file-map-executable {readable}
  (subpath "/usr/lib") (subpath "/System/Library") (subpath "/private/var/db/dyld")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/System/Cryptexes")
  (subpath "/opt/homebrew/Cellar") (subpath "/usr/local/Cellar"))
(allow file-read* (literal "/") (literal "/dev/urandom") (literal "/dev/random"))
(allow file-read-metadata)
(allow file-read* file-write* (subpath (param "SCRATCH")) (literal "/dev/null"))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.usrstack64" "kern.maxfilesperproc"))
(allow signal (target self))
"""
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
HARNESS = Path(__file__).with_name("sandbox_harness.py")
POLL_S = 0.01
# CPU time is what counts, so that a busy host changes no grade. The clock is for code that waits.
CLOCK_S_PER_CPU_S = 6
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


def no_walls(folder: Path) -> list[str]:
    return []


def bubblewrap(program: str, folder: Path) -> list[str]:
    """Confine by bubblewrap: an empty root but for libraries, and a scratch folder in memory."""
    system = map(
        Path, ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
    )
    readable = dict.fromkeys(map(str, [*system, *_python_files(), *_numpy_files(), folder]))
    return [
        *(program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"),
        *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev", "--remount-ro", "/dev"),
        *(word for path in readable for word in ("--ro-bind-try", path, path)),
        *("--size", str(SCRATCH_BYTES), "--tmpfs", str(folder / "scratch")),
        *("--remount-ro", "/", "--chdir", "/", "--"),
    ]


def seatbelt(program: str, folder: Path) -> list[str]:
    """Confine on macOS. Paths go in as parameters, so that none can change the profile."""
    python = [Path(sys.base_prefix).resolve()] if _is_framework() else _python_files()
    readable = {
        f"READ{index}": path.resolve()
        for index, path in enumerate([*python, *_numpy_files(), folder])
    }
    paths = " ".join(f'(subpath (param "{name}"))' for name in readable)
    parameters = readable | {"SCRATCH": folder.resolve() / "scratch"}
    return [
        program,
        *(word for name, path in parameters.items() for word in ("-D", f"{name}={path}")),
        *("-p", _PROFILE.format(readable=paths)),
    ]


def _python_files() -> list[Path]:
    """List Python's own files, and not its whole prefix, which may be as broad as ~/.local."""
    prefixes = dict.fromkeys([Path(sys.base_prefix), Path(sys.base_prefix).resolve()])
    folders = dict.fromkeys(["lib", sys.platlibdir])
    return [PYTHON, *(prefix / folder for prefix in prefixes for folder in folders)]


@cache
def _numpy_files() -> list[Path]:
    """List NumPy and its libraries. HumanEval+ compares with it. No other package is seen."""
    origin = (spec := find_spec("numpy")) and spec.origin
    package = Path(origin).resolve().parent if origin else None
    return list(filter(Path.is_dir, [package, package.with_name("numpy.libs")])) if package else []


def _is_framework() -> bool:
    """Say whether Python is a framework, whose executable hands over to another in the prefix."""
    return "Python.framework" in sys.base_prefix or "Python3.framework" in sys.base_prefix


@dataclass(frozen=True)
class Limits:
    cpu_s: int = 10
    memory_bytes: int = 1 << 30
    file_bytes: int = 8 << 20  # for each file, and for the output


@dataclass(frozen=True)
class Sandbox:
    name: str  # bubblewrap, sandbox-exec or none
    walls: Walls
    limits: Limits = Limits()

    def run(self, parts: Mapping[str, str]) -> str | None:
        """Run named pieces of Python in turn, in one module. Returns why they failed, if they did.

        Raises NoGrade if they could not be started.
        """
        token = secrets.token_hex(16)
        with tempfile.TemporaryDirectory(prefix="whybench-", ignore_cleanup_errors=True) as name:
            log, folder = Path(name, "log"), Path(name, "job").resolve()
            command = self._prepared(folder, parts)
            environment = _environment(folder / "scratch") | {"TOKEN": token}
            with Child(command, log, environment) as child:
                excess = self._watch(child)
            reports = re.findall(f"^{token} (.*)", log.read_text(errors="replace"), re.MULTILINE)
            match reports:
                case []:
                    said = (
                        " ".join(log_tail(log, lines=2).split())
                        or excess
                        or "it gave no error message"
                    )
                    raise NoGrade(f"the sandbox did not start: {said}")
                case ["started", "passed"]:
                    return None
                case ["started", failure]:
                    return str(failure).removeprefix("failed ")
        return excess or self._ending(child.wait())

    def _prepared(self, folder: Path, parts: Mapping[str, str]) -> list[str | Path]:
        (folder / "scratch").mkdir(parents=True)
        (folder / "packages").mkdir()
        for path in _numpy_files():
            (folder / "packages" / path.name).symlink_to(path)
        job = {
            "parts": parts,
            "limits": asdict(self.limits),
            "confined": self.walls is not no_walls,
        }
        (folder / "job.json").write_text(json.dumps(job))
        harness = shutil.copy(HARNESS, folder)
        return [*self.walls(folder), PYTHON, "-P", "-S", "-B", harness, folder / "job.json"]

    def _watch(self, child: Child) -> str | None:
        """Wait until the program ends, or breaks a limit that the kernel does not keep."""
        clock_s = self.limits.cpu_s * CLOCK_S_PER_CPU_S
        deadline = time.monotonic() + clock_s
        while child.exit_status() is None:
            if time.monotonic() > deadline:
                return f"was still waiting after {clock_s} s"
            if sys.platform != "linux" and _resident_bytes(child) > self.limits.memory_bytes:
                return f"used over {self.limits.memory_bytes >> 20} MiB of memory"
            time.sleep(POLL_S)
        return None

    def _ending(self, status: int) -> str:
        if status == 128 + signal.SIGXCPU:
            return f"ran for over {self.limits.cpu_s} s of CPU time"
        return f"ended with status {status} before its tests had finished"


def _environment(scratch: Path) -> dict[str, str]:
    loader = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    return loader | {
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONPATH": str(scratch.with_name("packages")),
        "OPENBLAS_NUM_THREADS": "1",  # each reserves memory too
        "PYTHONHASHSEED": "0",
        "PYTHONUTF8": "1",
        "MALLOC_ARENA_MAX": "1",  # or each thread would reserve 64 MiB of the memory limit
    }


def _resident_bytes(child: Child) -> int:
    with contextlib.suppress(*PSUTIL_ERRORS):
        return psutil.Process(child.pid).memory_info().rss if child.pid else 0
    return 0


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
