"""What whybench is doing on this host: each job keeps a small file that says how far it is.

A job holds a lock on its file, which the kernel drops however the job ends. So a file without a
lock is that of a job that was killed.
"""

import fcntl
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from threading import Event, Thread

from pydantic import AwareDatetime, ValidationError

from whybench.progress import Progress, RoundProgress
from whybench.records.settings import Record
from whybench.store.host_lock import host_lock_path
from whybench.units import format_bytes, format_duration

WRITE_INTERVAL_S = 1
MAX_FILE_BYTES = 1 << 16
READ_TRIES = 3  # a read may meet a write


class RunningJob(Record):
    command: str
    name: str | None = None  # from --name
    results: str | None = None
    round: str | None = None  # its id, once the round has been saved
    pid: int
    started: AwareDatetime
    doing: str | None = None
    done: int | None = None  # trials; or while grading, replies
    planned: int | None = None
    seconds_left: float | None = None
    step_bytes: int | None = None  # these three are of a download, or another step with a size
    step_total_bytes: int | None = None
    step_seconds_left: float | None = None

    def describe_step(self) -> str | None:
        if not self.step_bytes:
            return self.doing
        text = f"{self.doing}: {format_bytes(self.step_bytes)}"
        if self.step_total_bytes and self.step_seconds_left is not None:
            left = format_duration(self.step_seconds_left)
            text += f" of {format_bytes(self.step_total_bytes)}, about {left} left"
        return text


@dataclass(eq=False)
class _JobStep:
    label: str
    total_bytes: int | None = None
    done_bytes: int = 0
    began: float = field(default_factory=time.monotonic)

    def seconds_left(self) -> float | None:
        if not (self.done_bytes and self.total_bytes):
            return None
        left_bytes = max(0, self.total_bytes - self.done_bytes)
        return (time.monotonic() - self.began) * left_bytes / self.done_bytes


class JobProgress(Progress):
    """Passes everything on, and remembers how far the job is. A trial waits for no write."""

    def __init__(self, inner: Progress, job: RunningJob) -> None:
        self.agrees = inner.agrees
        self._inner, self._job = inner, job
        self._steps: list[_JobStep] = []
        self._standing: RoundProgress | None = None

    def set_round(self, round_id: str) -> None:
        self._job = self._job.but(round=round_id)

    def note(self, message: str) -> None:
        self._inner.note(message)

    def warn(self, message: str) -> None:
        self._inner.warn(message)

    def stand(self, standing: RoundProgress | None) -> None:
        self._standing = standing
        self._inner.stand(standing)

    def confirm(self, question: str) -> bool:
        with self._in_step(_JobStep("Waiting for a yes or no in its terminal")):
            return self._inner.confirm(question)

    @contextmanager
    def step(self, label: str, total_bytes: int | None = None) -> Iterator[Callable[[int], None]]:
        step = _JobStep(label, total_bytes)
        with self._in_step(step), self._inner.step(label, total_bytes) as advance_inner:

            def advance(more: int) -> None:
                step.done_bytes += more
                advance_inner(more)

            yield advance

    @contextmanager
    def _in_step(self, step: _JobStep) -> Iterator[None]:
        self._steps.append(step)
        try:
            yield
        finally:
            self._steps.remove(step)

    def snapshot(self) -> RunningJob:
        job = self._job
        if now := self._standing:
            job = job.but(doing=f"{now.where}: {now.doing}", done=now.done, planned=now.planned)
            job = job.but(seconds_left=now.seconds_left)
        for step in self._steps[-1:]:
            job = job.but(doing=step.label, step_seconds_left=step.seconds_left())
            job = job.but(step_bytes=step.done_bytes or None, step_total_bytes=step.total_bytes)
        return job


@contextmanager
def shown_in_status(
    progress: Progress, command: str, results: Path | None = None, name: str | None = None
) -> Iterator[JobProgress]:
    """Make the block a job that `whybench status` shows, unless it is already part of one."""
    if isinstance(progress, JobProgress):
        yield progress
        return
    folder, started = results and str(results.resolve()), datetime.now().astimezone()
    job = RunningJob(command=command, name=name, results=folder, pid=os.getpid(), started=started)
    tracked = JobProgress(progress, job)
    with ExitStack() as stack:
        with suppress(OSError):  # a full /tmp must not cost the round
            stack.enter_context(_publishing(tracked.snapshot))
        yield tracked


@contextmanager
def _publishing(snapshot: Callable[[], RunningJob]) -> Iterator[None]:
    for path in _job_files():
        with suppress(OSError):
            if _read_if_locked(path) is None:
                path.unlink()
    draft = Path(f"{host_lock_path()}.{uuid.uuid4().hex}")
    path, is_over, written = Path(f"{draft}.job"), Event(), b""

    def write() -> None:
        nonlocal written
        # Padded and not truncated, so that one write replaces the whole text.
        with suppress(OSError, ValueError):  # a file's name may not be valid Unicode
            text = snapshot().model_dump_json().encode().ljust(len(written))
            if text != written:
                os.pwrite(file.fileno(), text, 0)
                written = text

    def keep_writing() -> None:
        while not is_over.wait(WRITE_INTERVAL_S):
            write()

    with draft.open("xb") as file, ExitStack() as stack:
        fcntl.flock(file, fcntl.LOCK_EX)
        write()
        stack.callback(draft.rename(path).unlink, missing_ok=True)
        (writer := Thread(target=keep_writing, daemon=True)).start()
        stack.callback(writer.join)
        stack.callback(is_over.set)
        yield


def running_jobs() -> list[RunningJob]:
    """Return the jobs on this host, oldest first."""
    jobs = []
    for path in _job_files():
        for _ in range(READ_TRIES):
            with suppress(OSError, ValidationError):
                if text := _read_if_locked(path):
                    jobs.append(RunningJob.model_validate_json(text))
                break
    return sorted(jobs, key=lambda job: job.started)


def _job_files() -> list[Path]:
    lock = Path(host_lock_path())
    return [path for path in lock.parent.glob("*.job") if path.name.startswith(f"{lock.name}.")]


def _read_if_locked(path: Path) -> bytes | None:
    # Anyone can make files in /tmp, so this follows no link and waits for no pipe.
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read(MAX_FILE_BYTES)
    return None
