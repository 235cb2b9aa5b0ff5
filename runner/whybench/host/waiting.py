"""Calls that may never return. Each runs on another thread, where a hang costs only its answer."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, NamedTuple, Self, TypeVar

from whybench.host.readings import Unavailable

Question = TypeVar("Question")
Answer = TypeVar("Answer")
# For what is asked once. Without persistence mode, NVIDIA's driver takes seconds to wake each GPU.
LIMIT_S = 60.0


def ask_once(probe: Callable[[], Answer]) -> Answer:
    """Return the probe's answer or raise its error. Raise Unavailable if it hangs."""
    answer: Future[Answer] = Future()

    def run() -> None:
        try:
            answer.set_result(probe())
        except BaseException as error:
            answer.set_exception(error)

    # Not an executor: Python joins those at exit, hung or not.
    threading.Thread(target=run, name="probe", daemon=True).start()
    try:
        answer.exception(LIMIT_S)
    except TimeoutError:
        raise Unavailable(f"no answer came within {LIMIT_S:g} s") from None
    return answer.result()


def ask_or(fallback: Answer, probe: Callable[[], Answer]) -> Answer:
    """Return the probe's answer, or the fallback if it fails or hangs."""
    try:
        return ask_once(probe)
    except Exception:
        return fallback


class _PendingCall(NamedTuple, Generic[Question, Answer]):
    question: Question
    asked_at: float
    answer: Future[Answer]


class Device(Generic[Question, Answer]):
    """A probe that is asked again and again, on a thread of its own. It must not raise."""

    def __init__(self, name: str, probe: Callable[[Question], Answer], late: Answer) -> None:
        self._name = name
        self._probe = probe
        self._late = late
        self._requests: queue.SimpleQueue[_PendingCall[Question, Answer] | None] = (
            queue.SimpleQueue()
        )
        self._latest: _PendingCall[Question, Answer] | None = None
        self._last_took_s = 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, name=f"probe {self._name}", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._requests.put(None)

    def ask(
        self, question: Question, patience_s: float, reuse_s: float = 0
    ) -> Callable[[], Answer]:
        """Start a reading, or join one that is under way or under `reuse_s` old.

        Call the result to collect it. Patience runs from the start of that reading, so a hang is
        waited for only once, and a device that was too slow last time is not waited for at all.
        """
        with self._lock:
            now, request = time.monotonic(), self._latest
            if request is None or (request.answer.done() and now - request.asked_at >= reuse_s):
                request = self._latest = _PendingCall(question, now, Future())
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
            answer = self._probe(request.question)
            self._last_took_s = time.monotonic() - started
            request.answer.set_result(answer)
