"""The coordinator's lock file, which pins for the platforms of all its workers."""

from pathlib import Path

from whybench.fleet.orders import PrepareResult
from whybench.progress import Progress
from whybench.records import Host, Weights
from whybench.store.lock import Lock, ModelPin, weights_variant
from whybench.userfiles import read_text


class SharedLock:
    def __init__(self, path: Path, host: Host, *, repin: bool) -> None:
        self.path = path
        self.own = Lock(path, host)
        self._repin = repin
        self._locks = {(host.platform, host.accelerator): self.own}
        self._taken: set[tuple[Lock, str]] = set()

    def text(self) -> str | None:
        return read_text(self.path) if self.path.exists() else None

    def take(self, answer: PrepareResult) -> None:
        """A worker's new pins. Refuses those that another host of its kind has made otherwise."""
        host = answer.arms[0].host
        assert host
        if (kind := (host.platform, host.accelerator)) not in self._locks:
            self._locks[kind] = Lock(self.path, host)
        lock = self._locks[kind]
        for name, build in answer.pins.engines.items():
            lock.hold_engine(name, build)
        used = [weights for arm in answer.arms for weights in (arm.weights, arm.draft) if weights]
        for name, pin in answer.pins.models.items():
            for weights in (w for w in used if _holds(pin, w)):
                if self._repin and (lock, name) not in self._taken:
                    self._taken.add((lock, name))
                    lock.models.pop(name, None)
                lock.hold_weights(name, weights)

    def save(self, progress: Progress) -> None:
        for lock in self._locks.values():
            lock.save(progress)


def _holds(pin: ModelPin, weights: Weights) -> bool:
    pinned = pin.weights.get(weights_variant(weights))
    return (pin.revision, pinned) == (weights.revision, weights.sha256)
