"""The commands that confine a program: bubblewrap on Linux, and sandbox-exec on a Mac."""

import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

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


def no_walls(folder: Path) -> list[str]:
    return []


def bubblewrap(program: str, folder: Path) -> list[str]:
    """Confine by bubblewrap: an empty root but for libraries, and a scratch folder in memory."""
    system = map(
        Path, ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store")
    )
    readable = dict.fromkeys(map(str, [*system, *_python_files(), *numpy_files(), folder]))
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
        for index, path in enumerate([*python, *numpy_files(), folder])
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
def numpy_files() -> list[Path]:
    """List NumPy and its libraries. HumanEval+ compares with it. No other package is seen."""
    origin = (spec := find_spec("numpy")) and spec.origin
    package = Path(origin).resolve().parent if origin else None
    return list(filter(Path.is_dir, [package, package.with_name("numpy.libs")])) if package else []


def _is_framework() -> bool:
    """Say whether Python is a framework, whose executable hands over to another in the prefix."""
    return "Python.framework" in sys.base_prefix or "Python3.framework" in sys.base_prefix
