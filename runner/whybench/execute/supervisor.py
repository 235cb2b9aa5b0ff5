"""Keeping an engine up through a round: starting it, and starting it again when it fails."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from whybench.engines import Reply, Server
from whybench.errors import Untrusted, WhybenchError
from whybench.execute.engine_start import RunnableArm, is_serving, start_engine
from whybench.execute.in_flight import InFlight, Keep, NextSpec
from whybench.execute.trial import TrialSpec, run_trial
from whybench.host import Monitor
from whybench.progress import Progress
from whybench.records.round import Pass, Trial
from whybench.store.writing import RoundWriter
from whybench.units import format_duration

START_TRIES = 3
TRIAL_TRIES = {"error": 3, "timeout": 2}  # a hang is slow to find
MAX_DANGERS = 2  # in one arm
OUTAGE_S = 60  # for someone else's server to come back
PAUSES_S = (0.25, 0.5, 1, 2, 4)  # before each further try; the last one repeats


class OutOfTime(Exception):
    """The trial was cut off at the deadline, and counts as not run."""


@dataclass
class _Running:
    runnable: RunnableArm
    server: Server
    planned: Pass
    last_position: int = 0  # of the pass, as far as it has run here without a break


class Supervisor:
    """Holds at most one engine at a time."""

    def __init__(
        self, writer: RoundWriter, monitor: Monitor, is_late: Callable[[], bool], progress: Progress
    ) -> None:
        self._progress = progress
        self._writer = writer
        self._monitor = monitor
        self._is_late = is_late
        self._stack = ExitStack()
        self._running: _Running | None = None
        self._danger: str | None = None
        self._is_final = False  # whether the last failure is one that no retry would mend
        self._dangers: Counter[str] = Counter()
        self._called_off = Event()

    def hand_over(self, runnable: RunnableArm, planned: Pass) -> bool:
        """Give the running engine to the next pass, if that needs no fresh one. Else stop it."""
        if (
            (now := self._running)
            and now.runnable.arm.requested.for_engine == runnable.arm.requested.for_engine
            and now.planned.placebo == planned.placebo
            and (not planned.restarts or _differ_in_protocol_alone(now.planned, planned))
            and not runnable.arm.sent.prompt_cache
        ):
            self._running = _Running(runnable, now.server, planned)
            return True
        self.stop()
        return False

    def run(
        self, spec: TrialSpec, runnable: RunnableArm, on_tokens: Callable[[int], None]
    ) -> Trial:
        """Run one trial. Raise WhybenchError if the arm cannot be run any more."""
        self._refuse_if_dangerous(runnable)
        trial, tries = self._try(spec, runnable, on_tokens), 1
        while tries < TRIAL_TRIES.get(trial.outcome, 1) and not self._is_final:
            self._event("trial-retried", spec.planned, test=spec.test.id, cause=trial.why)
            _back_off(tries)
            trial, tries = self._try(spec, runnable, on_tokens), tries + 1
        return trial

    def run_together(
        self, planned: Pass, runnable: RunnableArm, next_spec: NextSpec, keep: Keep
    ) -> list[TrialSpec]:
        """Run trials side by side. Return those that failed, which are to be tried again alone."""
        self._refuse_if_dangerous(runnable)
        self._danger = None
        running = self._running or self._start(runnable, planned)
        running.last_position = -1
        flight = InFlight(runnable.arm, running.server, self._monitor, self._called_off)
        flight.run(next_spec, keep)
        if flight.failed and self._is_late():
            raise OutOfTime
        lost = flight.wedged_by
        if self._danger:
            self._stop_for_danger(runnable, planned)
        elif flight.failed and not (lost or is_serving(running.server, runnable.arm)):
            lost = flight.failed[0][1]
        if lost and self._running:
            self._event("engine-lost", planned, pid=running.server.pid, cause=lost.why)
            self.stop()
        for spec, trial in flight.failed:
            self._event("trial-retried", planned, test=spec.test.id, cause=trial.why)
        return [spec for spec, _ in flight.failed]

    def confirm_identity(self) -> None:
        """Check the server's model again. One that echoes the name can change it between starts."""
        if (now := self._running) and not now.runnable.arm.engine.pinned and now.server.is_alive():
            now.server.refresh(Reply())

    def stop(self) -> None:
        if self._running:
            self._running = None
            self._monitor.watch(None)
        self._stack.close()

    def _try(
        self, spec: TrialSpec, runnable: RunnableArm, on_tokens: Callable[[int], None]
    ) -> Trial:
        self._danger = None
        running = self._running or self._start(runnable, spec.planned)
        trial = run_trial(spec, runnable.arm, running.server, self._monitor, on_tokens)
        if trial.outcome == "error" and self._is_late():
            raise OutOfTime
        alone = spec.planned.order == "standalone"
        unbroken = alone or running.last_position == spec.position - 1
        running.last_position = spec.position if unbroken else -1
        failure = running.server.last_failure
        refused = trial.outcome == "error" and bool(failure and failure.is_refusal)
        if refused and not runnable.arm.engine.pinned:  # it may refuse all while it reloads
            refused, running.last_position = is_serving(running.server, runnable.arm), -1
        self._is_final = refused or bool(self._danger)
        if self._danger:
            self._stop_for_danger(runnable, spec.planned)
        elif trial.stop_reason in ("error", "timeout", "runaway") and not refused:
            # Only a new start shows that it is neither wedged nor still at that request.
            self._event("engine-lost", spec.planned, pid=running.server.pid, cause=trial.why)
            self.stop()
        elif alone:
            self.confirm_identity()
            self.stop()
        return trial if unbroken else trial.but(unbroken=False)

    def _refuse_if_dangerous(self, runnable: RunnableArm) -> None:
        if self._dangers[runnable.arm.name] >= MAX_DANGERS:
            raise WhybenchError("It keeps running the host out of memory.", "Use a smaller quant.")

    def _stop_for_danger(self, runnable: RunnableArm, planned: Pass) -> None:
        self._dangers[runnable.arm.name] += 1
        self._event("engine-stopped", planned, cause=self._danger)
        self.stop()

    def _start(self, runnable: RunnableArm, planned: Pass) -> _Running:
        def goes_on(error: WhybenchError) -> bool:
            self._event("start-failed", planned, cause=error.cause)
            return not (self._danger or self._is_late())

        load = replace(
            runnable.load, on_process=self._monitor.watch, reason_to_halt=self._reason_to_halt
        )
        log = self._writer.logs / f"pass-{planned.number}.log"
        try:
            watched = replace(runnable, load=load)
            server = start_patiently(watched, log, self._stack, self._progress, goes_on)
        except WhybenchError as error:
            self._monitor.watch(None)
            if is_recoverable(error) and self._is_late():
                raise OutOfTime from None
            raise
        self._running = _Running(runnable, server, planned)
        self._event("engine-ready", planned, pid=server.pid)
        return self._running

    def _reason_to_halt(self) -> str | None:
        if self._called_off.is_set():
            return "the round was called off"
        if danger := self._monitor.danger():
            self._danger = f"the engine was stopped before the host ran out of memory: {danger}"
        return self._danger or ("time is up" if self._is_late() else None)

    def _event(self, event: str, planned: Pass, **details: str | int | None) -> None:
        self._writer.event(event, number=planned.number, **details)


def start_patiently(
    runnable: RunnableArm,
    log: Path,
    stack: ExitStack,
    progress: Progress,
    goes_on: Callable[[WhybenchError], bool],
) -> Server:
    """Start an engine in a few tries, or wait for someone else's server to come back."""
    url, outage_s = runnable.arm.requested.url, runnable.max_silence_s or OUTAGE_S
    began, tries = time.monotonic(), 0
    while True:
        try:
            return stack.enter_context(start_engine(runnable, log))
        except WhybenchError as error:
            tries += 1
            is_last = time.monotonic() - began >= outage_s if url else tries >= START_TRIES
            if not (is_recoverable(error) and goes_on(error)) or is_last:
                raise
        if url:
            progress.warn(f"The server is down. Waiting {format_duration(outage_s)}.")
        _back_off(tries)


def _back_off(tries: int) -> None:
    time.sleep(PAUSES_S[min(tries, len(PAUSES_S)) - 1])


def _differ_in_protocol_alone(one: Pass, other: Pass) -> bool:
    return one.arm != other.arm and (one.order, one.repeat) == (other.order, other.repeat)


def is_recoverable(error: BaseException) -> bool:
    """Say whether it is the kind of failure that costs one arm, and not the trust in all."""
    return isinstance(error, WhybenchError) and not isinstance(error, Untrusted)
