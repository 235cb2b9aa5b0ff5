"""A reading is a number, or the reason that there is none. A source gives a few of them."""

import queue
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Generic, NamedTuple, Self, TypeVar

from whybench.records.telemetry import COUNTERS

Pids = Collection[int]
Answer = TypeVar("Answer")


class Missing(NamedTuple):
    reason: str
    lasting: bool = False  # the host does not have it at all


class Unavailable(Exception):
    """Raised by a probe that has nothing to give. Its message is the reason."""


Reading = float | Missing
Readings = dict[str, Reading]  # by name; one GPU's own are under "name@UUID"


class Source(NamedTuple):
    name: str
    gives: tuple[str, ...]
    probe: Callable[[Pids], Readings]  # given the engine's processes, for the few that need them
    may_hang: bool = False  # then it is read on a thread of its own
    every_s: float | None = None  # too slow for each trial: the sampler reads it this often
    resolution_s: float = 0.2  # the shortest time over which its energy means anything

    def read(self, pids: Pids = ()) -> Readings:
        try:
            return self.probe(pids)
        except Exception as error:  # whatever goes wrong, it costs these readings and not the round
            return dict.fromkeys(self.gives, explain(error))


def explain(error: Exception) -> Missing:
    if isinstance(error, Unavailable):
        return Missing(str(error))
    return Missing(f"the probe failed ({type(error).__name__}: {error})")


def number(readings: Readings, name: str) -> float | None:
    reading = readings.get(name)
    return None if isinstance(reading, Missing) else reading


def is_counter(name: str) -> bool:
    return name.partition("@")[0] in COUNTERS


def split(readings: Readings) -> tuple[Readings, Readings]:
    """Return the levels, and the counters."""
    levels: Readings = {}
    counters: Readings = {}
    for name, reading in readings.items():
        (counters if is_counter(name) else levels)[name] = reading
    return levels, counters


def keep_highest(peaks: Readings, levels: Readings) -> None:
    """Fold levels into their peaks. A peak stays missing only if every reading of it was."""
    for name, new in levels.items():
        old = peaks.get(name)
        if old is None or isinstance(old, Missing) or (not isinstance(new, Missing) and new > old):
            peaks[name] = new


def differences(start: Readings, end: Readings) -> Readings:
    """Return by how much each counter grew."""
    grown: Readings = {}
    for name, after in end.items():
        before = start.get(name)
        if isinstance(after, Missing):
            grown[name] = after
        elif before is None or isinstance(before, Missing):
            grown[name] = before or Missing("it was not read at the start")
        elif after < before:
            grown[name] = Missing("its counter went back")
        else:
            grown[name] = round(after - before, 6) if after > before else 0
    return grown


class DeviceRequest(NamedTuple, Generic[Answer]):
    pids: Pids
    asked_at: float
    answer: Future[Answer]


class Device(Generic[Answer]):
    """A probe on a thread of its own, where a hang costs only its answers. It must not raise."""

    def __init__(self, name: str, probe: Callable[[Pids], Answer], late: Answer) -> None:
        self._name = name
        self._probe = probe
        self._late = late
        self._requests: queue.SimpleQueue[DeviceRequest[Answer] | None] = queue.SimpleQueue()
        self._latest: DeviceRequest[Answer] | None = None
        self._last_took_s = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        # Not an executor: Python joins those at exit, hung or not.
        threading.Thread(target=self._serve, name=f"probe {self._name}", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._requests.put(None)

    def ask(self, pids: Pids, patience_s: float, reuse_s: float = 0) -> Callable[[], Answer]:
        """Start a reading, or join one that is under way or under `reuse_s` old.

        Call the result to collect it. Patience runs from the start of that reading, so a hang is
        waited for only once, and a device that was too slow last time is not waited for at all.
        """
        with self._lock:
            now, request = time.monotonic(), self._latest
            if request is None or (request.answer.done() and now - request.asked_at >= reuse_s):
                request = self._latest = DeviceRequest(pids, now, Future())
                self._requests.put(request)
        deadline = request.asked_at + (patience_s if self._last_took_s <= patience_s else 0)

        def collect() -> Answer:
            try:
                return request.answer.result(max(0, deadline - time.monotonic()))
            except TimeoutError:
                return self._late

        return collect

    def _serve(self) -> None:
        while request := self._requests.get():
            started = time.monotonic()
            answer = self._probe(request.pids)
            self._last_took_s = time.monotonic() - started
            request.answer.set_result(answer)


# The readings behind each rate. A host that has any of them has the rate.
BEHIND = {
    "background_cpu_cores": ("cpu_busy_s",),
    "memory_stall_share": ("memory_stall_s",),
    "swap_bytes_per_s": ("swap_in_bytes", "swap_out_bytes"),
    "throttled": (
        "thermal_pressure",
        "gpu_thermal_throttle",
        "gpu_thermal_throttle_s",
        "cpu_throttle_events",
    ),
}


class Meter:
    """A reading of power is a mean over the moments before it, and stands for the whole gap."""

    def __init__(self) -> None:
        self._joules = 0.0
        self._read_at: float | None = None

    def add(self, watts: Reading) -> Reading:
        if isinstance(watts, Missing):
            return watts
        now = time.monotonic()
        if self._read_at is not None:
            self._joules += watts * (now - self._read_at)
        self._read_at = now
        return self._joules
