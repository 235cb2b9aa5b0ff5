"""One lock file for all of a fleet's hosts, and the context that carries it to a worker."""

from functools import partial
from pathlib import Path

from whybench.files.text import read_text
from whybench.fleet.messages import (
    SHARED_SWITCHES,
    JobContext,
    PrepareResult,
)
from whybench.plan.config import Request
from whybench.progress import Progress
from whybench.records.round import Host, Weights
from whybench.store.lockfile import Lock, ModelPin, weights_variant


class SharedLock:
    def __init__(self, path: Path, host: Host, *, repin: bool) -> None:
        self.path = path
        self._open = partial(Lock, path, repin=repin)
        self.own = self._open(host)
        self._locks = {(host.platform, host.accelerator): self.own}

    def text(self) -> str | None:
        return read_text(self.path) if self.path.exists() else None

    def take(self, answer: PrepareResult) -> None:
        """Take a worker's new pins, and refuse those that a host of its kind has made otherwise."""
        host = answer.arms[0].host
        assert host
        if (kind := (host.platform, host.accelerator)) not in self._locks:
            self._locks[kind] = self._open(host)
        lock = self._locks[kind]
        for name, build in answer.pins.engines.items():
            lock.hold_engine(name, build)
        used = [weights for arm in answer.arms for weights in (arm.weights, arm.draft) if weights]
        for name, pin in answer.pins.models.items():
            for weights in (w for w in used if _holds(pin, w)):
                lock.hold_weights(name, weights)

    def save(self, progress: Progress) -> None:
        for lock in self._locks.values():
            lock.save(progress)


def _holds(pin: ModelPin, weights: Weights) -> bool:
    pinned = pin.weights.get(weights_variant(weights))
    return (pin.revision, pinned) == (weights.revision, weights.sha256)


def context_for(request: Request, lock: SharedLock) -> JobContext:
    options = request.config.options
    return JobContext(
        arms=request.config.arms,
        switches={name: getattr(options, name) for name in SHARED_SWITCHES},
        max_silence_s=options.max_silence,
        lock_path=lock.own.path.absolute(),
        lock_text=lock.text(),
        inherited=request.inherited and request.inherited.but(suites=()),
        named=request.named,
    )
