"""Saves work between probes: what was proved already, and the one engine that is loaded."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar, cast

from whybench.execute.engine_start import RunnableArm, start_engine
from whybench.execute.verify.probe_client import ProbeClient
from whybench.execute.verify.proof import Proof
from whybench.files.saving import write_whole
from whybench.records.digest import digest
from whybench.records.round import Arm
from whybench.records.settings import LAUNCH_SETTINGS, Record
from whybench.system.installs.cache import cache_folder
from whybench.version import __version__

R = TypeVar("R", bound=Record)
# These can change what any other setting does.
SURROUNDINGS = ("extra_body", "engine_args", "speculative")


def engine_identity(arm: Arm) -> str:
    """Hash the engine, the weights and the template."""
    if not (arm.weights and arm.is_managed):
        return digest([arm.requested.url, arm.requested.launch, arm.model, arm.template_sha256])
    build = arm.engine.model_dump(mode="json", exclude={"path"})
    return digest([build, arm.weights.sha256, arm.template_sha256])


class ProofCache:
    def __init__(self) -> None:
        self._known: dict[str, Record] = {}

    def recall(self, kind: type[R], arm: Arm, question: object, find_out: Callable[[], R]) -> R:
        around = arm.sent.model_dump(mode="json", include=set(SURROUNDINGS))
        draft = arm.draft and arm.draft.sha256
        asking = [arm.spelling, arm.parsers]
        key = digest([__version__, engine_identity(arm), draft, asking, around, question])
        if key not in self._known:
            is_kept = arm.engine.pinned  # someone else's server may change at any time
            self._known[key] = _read_or_prove(kind, key, find_out) if is_kept else find_out()
        return cast(R, self._known[key])


def _read_or_prove(kind: type[R], key: str, find_out: Callable[[], R]) -> R:
    path = cache_folder("knobs") / f"{key}.json"
    with suppress(OSError, ValueError):
        return kind.model_validate_json(path.read_bytes())
    found = find_out()
    # A quieter hour may settle what this one could not.
    if not (isinstance(found, Proof) and found.verdict == "unverified"):
        write_whole(path, found.model_dump_json())
    return found


class Resident(ExitStack):
    def __init__(self, log: Path) -> None:
        super().__init__()
        self._log = log
        self._running: tuple[object, ProbeClient] | None = None

    def client(self, runnable: RunnableArm) -> ProbeClient:
        """Start the arm's engine, unless the one that is running was started alike."""
        arm = runnable.arm
        fixed = arm.sent.model_dump(include={*LAUNCH_SETTINGS, "prompt_cache"})
        launch = engine_identity(arm), runnable.load, fixed
        if self._running is None or self._running[0] != launch:
            self.close()
            # A level that the template rejects is for its probe to explain, not the warm-up.
            levelless = replace(runnable, arm=arm.but(sent=arm.sent.but(reasoning_effort=None)))
            server = self.enter_context(start_engine(levelless, self._log))
            self._running = launch, ProbeClient(server, arm)
        _, first = self._running
        return ProbeClient(replace(first.server, spelling=arm.spelling), arm, first.settled)

    def close_if_dead(self) -> None:
        """Have the next probe start the engine again, if the last one brought it down."""
        if self._running and not self._running[1].server.is_alive():
            self.close()

    def close(self) -> None:
        self._running = None
        super().close()
