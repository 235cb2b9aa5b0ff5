"""Runs several trials at once on one engine, for the setting `concurrency`."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from threading import Event

from whybench.chat.prompts import by_likelihood
from whybench.engines import Server
from whybench.execute.trial import TrialSpec, run_trial
from whybench.host import Monitor
from whybench.records.round import Arm, Trial

ENERGY = ("energy_j", "joules_per_token")  # which would be counted once for each trial in flight
NextSpec = Callable[[], TrialSpec | None]
Keep = Callable[[TrialSpec, Trial], None]


def may_share(spec: TrialSpec, arm: Arm) -> bool:
    """Say whether a trial may run beside others. A likelihood is read from one slot's cache."""
    needs_engine = spec.test.measure == "speed" or by_likelihood(spec.test, arm.requested.protocol)
    return arm.concurrency > 1 and spec.planned.order != "standalone" and not needs_engine


@dataclass
class InFlight:
    arm: Arm
    server: Server
    monitor: Monitor
    called_off: Event  # which makes the requests under way hang up
    failed: list[tuple[TrialSpec, Trial]] = field(default_factory=list)
    wedged_by: Trial | None = None  # one that the engine may still be working on

    def run(self, next_spec: NextSpec, keep: Keep) -> None:
        """Run trials until there is no next one, or one goes wrong. Then let the rest finish.

        Both functions are called on this thread alone.
        """
        running: dict[Future[Trial], TrialSpec] = {}
        pool = ThreadPoolExecutor(self.arm.concurrency, "trial")
        try:
            while True:
                if self._has_room(len(running)) and (spec := next_spec()):
                    running[pool.submit(self._run_one, spec)] = spec
                elif not running:
                    return
                else:
                    for future in wait(running, return_when=FIRST_COMPLETED).done:
                        self._take(running.pop(future), future.result(), keep)
        finally:
            self.called_off.set()
            pool.shutdown()
            self.called_off.clear()

    def _has_room(self, running: int) -> bool:
        return running < self.arm.concurrency and not (self.failed or self.wedged_by)

    def _run_one(self, spec: TrialSpec) -> Trial:
        trial = run_trial(spec, self.arm, self.server, self.monitor, lambda _: None)
        telemetry = trial.telemetry
        if unknown := [name for name in ENERGY if getattr(telemetry, name) is not None]:
            missing = telemetry.missing | dict.fromkeys(unknown, "other trials ran beside it")
            telemetry = telemetry.but(**dict.fromkeys(unknown), energy_source=None, missing=missing)
        return trial.but(shared=True, unbroken=False, telemetry=telemetry)

    def _take(self, spec: TrialSpec, trial: Trial, keep: Keep) -> None:
        if trial.stop_reason in ("timeout", "runaway"):
            self.wedged_by = trial
        # Someone else's server may pool its context, so that the others took this one's room.
        crowded = trial.stop_reason == "context" and not self.arm.is_managed
        if trial.outcome in ("error", "timeout") or crowded:
            self.failed.append((spec, trial))
        else:
            keep(spec, trial)
