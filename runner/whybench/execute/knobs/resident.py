"""The one engine that is loaded for probing. Loading can take minutes, so arms share it."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from whybench.execute.knobs.bench import ProbeClient
from whybench.execute.knobs.memory import engine_identity
from whybench.execute.session import RunnableArm, start_engine
from whybench.settings import LAUNCH_SETTINGS


class Resident(ExitStack):
    def __init__(self, log: Path) -> None:
        super().__init__()
        self._log = log
        self._running: tuple[object, ProbeClient] | None = None

    def bench(self, rig: RunnableArm) -> ProbeClient:
        """Starts the arm's engine, unless the one that is running was started alike."""
        arm = rig.arm
        fixed = arm.sent.model_dump(include={*LAUNCH_SETTINGS, "prompt_cache"})
        launch = engine_identity(arm), rig.load, fixed
        if self._running is None or self._running[0] != launch:
            self.close()
            # A level that the template rejects is for its probe to explain, not the warm-up.
            levelless = replace(rig, arm=arm.but(sent=arm.sent.but(reasoning_effort=None)))
            self._running = (
                launch,
                ProbeClient(self.enter_context(start_engine(levelless, self._log)), arm),
            )
        _, first = self._running
        return ProbeClient(replace(first.server, spelling=arm.spelling), arm, first.settled)
