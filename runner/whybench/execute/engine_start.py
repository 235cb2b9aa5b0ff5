"""One start of an engine: checked against the arm's record, and warmed."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from whybench.engines import Attached, Engine, Load, Reply, Server
from whybench.engines.client.timeouts import Timeouts
from whybench.errors import Untrusted, WhybenchError
from whybench.execute.reply_checks import check_signature
from whybench.records.digest import digest
from whybench.records.round import Arm, Weights
from whybench.records.settings import Settings
from whybench.system.process_table import PSUTIL_ERRORS, family_of

WARM_UP = "Ready?"
WARM_UP_TOKENS = 2  # one for the prompt's kernels, one for decoding's
RELEASE_LIMIT_S = 120  # unwiring 200 GB takes a while
POLL_S = 0.02


@dataclass(frozen=True)
class RunnableArm:
    """An arm, and the means to run it."""

    arm: Arm
    engine: Engine
    load: Load
    max_silence_s: float | None = None

    def with_placebo(self, number: int) -> "RunnableArm":
        """Return the same arm, launched with this placebo. Number 0 is the arm as it is."""
        sent = self.engine.placebo(self.arm.sent, number) if number else None
        return replace(self, arm=self.arm.but(sent=sent)) if sent else self


@contextmanager
def start_engine(runnable: RunnableArm, log: Path) -> Iterator[Server]:
    """Start, warm and check an arm's engine. When the block ends, its memory is free."""
    arm = runnable.arm
    if isinstance(runnable.engine, Attached):
        runnable.engine.keep_api_of(arm.engine)
    with ExitStack() as released, runnable.engine.start(runnable.load, arm.sent, log) as server:
        if server.pid and not arm.requested.url:
            released.callback(_wait_until_gone, family_of(server.pid))
        server.spelling, server.reason_to_halt = arm.spelling, runnable.load.reason_to_halt
        server.parsers = arm.parsers
        server.timeouts = timeouts_for(
            arm.weights if arm.is_managed else None, runnable.max_silence_s
        )
        reply = require_answer(server.ask(_warm_up(server, arm.sent)))
        server.timeouts = server.timeouts.paced_by(reply)
        server.refresh(reply)
        check_signature(arm, reply)
        _ = server.markup  # learnt now, and not within the first trial's telemetry
        if not arm.failure:  # nothing was recorded of one that did not load at first
            _check_unchanged(runnable, server)
        if arm.requested.url:
            _wait_until_idle(server)
        yield server


@contextmanager
def scratch_log() -> Iterator[Path]:
    """Yield a log for the engines that are started before a round has a folder."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, "engine.log")


def is_serving(server: Server, arm: Arm) -> bool:
    """Say whether it answers a simple request. If not, a refusal was no fault of the test's."""
    return not server.ask(_warm_up(server, arm.sent)).failure


def _warm_up(server: Server, sent: Settings) -> dict[str, Any]:
    settings = with_token_limit(sent, WARM_UP_TOKENS)
    if sent.prompt_cache:
        # With another start than the tests', or the first of them would find that cached.
        apart = server.body(WARM_UP, settings.but(system_prompt=WARM_UP))
        if server.render(apart) is not None:
            return apart
    return server.body(WARM_UP, settings)


def timeouts_for(weights: Weights | None, max_silence_s: float | None) -> Timeouts:
    if max_silence_s:
        return Timeouts(gap_s=max_silence_s)
    return Timeouts.for_model(weights.size_bytes if weights else None)


def with_token_limit(settings: Settings, max_tokens: int) -> Settings:
    """Return the settings for a short request that is no trial."""
    return settings.but(max_tokens=max_tokens).with_defaults(sampler_seed=0)


def require_answer(reply: Reply) -> Reply:
    if reply.failure:
        raise WhybenchError(
            f"The engine cannot answer a simple request: {reply.failure.message}",
            "Check the model, its chat template and the settings.",
        )
    return reply


def template_hash(server: Server) -> str | None:
    return digest(server.template) if server.template else None


def _check_unchanged(runnable: RunnableArm, server: Server) -> None:
    arm = runnable.arm
    recorded = {**arm.effective, "chat template": arm.template_sha256}
    found = {**server.effective, "chat template": template_hash(server)}
    if not arm.is_managed:  # no pin vouches for these
        recorded |= {"model": arm.model, "build": arm.engine.label, **arm.engine.reported}
        build = runnable.engine.build
        found |= {"model": server.model, "build": build.label, **build.reported}
    for name, value in found.items():
        if recorded.get(name) != value:
            raise Untrusted(
                f"The engine started differently than it did at first: its {name} was "
                f"{recorded.get(name)}, and is now {value}.",
                "Stop whatever else uses or changes this host's engine and GPU.",
            )


def _wait_until_idle(server: Server) -> None:
    """Wait for a server that we cannot restart, which may still be at an abandoned request."""
    deadline = time.monotonic() + server.timeouts.gap_s
    while server.is_busy():
        if time.monotonic() > deadline or server.reason_to_halt():
            raise WhybenchError(
                "The server is still busy with another client's request, or with a cancelled one.",
                "Stop its other clients, or restart it.",
            )
        time.sleep(10 * POLL_S)


def _wait_until_gone(processes: list[psutil.Process]) -> None:
    def holds_memory(process: psutil.Process) -> bool:
        with suppress(*PSUTIL_ERRORS):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    deadline = time.monotonic() + RELEASE_LIMIT_S
    while any(map(holds_memory, processes)) and time.monotonic() < deadline:
        time.sleep(POLL_S)
