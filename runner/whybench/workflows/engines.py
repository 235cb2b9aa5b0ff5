"""`whybench engine list` and `whybench engine install`."""

from pathlib import Path

from whybench.engines import MANAGED, split_engine
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.round import Build, Host
from whybench.reports.terminal.engines import EngineStock
from whybench.store.lockfile import Lock
from whybench.system.installs.environments import installed_builds


def list_engines(lock_path: Path) -> list[EngineStock]:
    host = describe_host()
    pins = sorted(Lock(lock_path, host, read_only=True).engines.items())
    return [
        EngineStock(
            name=name,
            default=MANAGED[name].default_build(host),
            installed=installed_builds(name),
            pins={text: build for text, build in pins if build.engine == name},
        )
        for name in MANAGED
    ]


def install_engine(engine: str, lock_path: Path, progress: Progress) -> tuple[Build, Build]:
    """Return the build, and the one that the bare name stands for. No pin moves."""
    name, _ = split_engine(engine)
    host = describe_host()
    lock = Lock(lock_path, host)
    lock.hold_engine(engine, find_build(engine, host, lock.engines.get(engine), progress))
    build = lock.engines[engine]
    bare_pin = lock.engines.setdefault(name, build)
    lock.save(progress)
    return build, bare_pin


def find_build(engine: str, host: Host, pinned: Build | None, progress: Progress) -> Build:
    """Describe a build as its files now are, and install it first if need be."""
    name, wanted = split_engine(engine)
    return MANAGED[name].install(wanted, host, pinned, progress).build
