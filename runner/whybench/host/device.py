"""Probes that go through a driver or another program, and so may hang."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, Self, TypeVar

from whybench.host.readings import Pids

Answer = TypeVar("Answer")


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
