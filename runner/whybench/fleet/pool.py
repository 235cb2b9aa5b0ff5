"""The workers that a coordinator can use, one for each host."""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from whybench.errors import WhybenchError
from whybench.fleet.messages import Capabilities, CapabilityQuery, Job, JobContext, JobKind
from whybench.fleet.reporting import Listener
from whybench.fleet.transport import Link, WorkerLost
from whybench.progress import Progress
from whybench.records.settings import Record
from whybench.version import __version__

WORKER_MODULE = "whybench.fleet.worker"  # is run on a worker for each job
MAX_HOSTS = 256  # at work at once
A = TypeVar("A", bound=Record)


@dataclass(frozen=True)
class PoolWorker:
    worker: str  # its address, which is never recorded
    offer: Capabilities

    @property
    def name(self) -> str:
        return str(self.offer.host.fleet_id)


class Pool:
    def __init__(self, link: Link, progress: Progress) -> None:
        self.members: dict[str, PoolWorker] = {}  # by name
        self._link = link
        self._progress = progress
        self._met: set[str] = set()
        self._spares: list[PoolWorker] = []
        self._stop = threading.Event()

    @property
    def offers(self) -> dict[str, Capabilities]:
        return {name: member.offer for name, member in self.members.items()}

    def recruit(self, context: JobContext) -> None:
        """Ask the workers that are new which of these arms they can run."""
        workers = self._link.workers()
        for member in [m for m in self.members.values() if m.worker not in workers]:
            self.dismiss(member.worker)
        for worker in [worker for worker in workers if worker not in self._met]:
            self._met.add(worker)
            if (version := workers[worker]) != __version__:
                has = f"has whybench {version}" if version else "was not started by whybench"
                self._progress.warn(
                    f"The worker at {worker} is not used: it {has}, and this is {__version__}."
                )
                continue
            listener = Listener(worker, self._progress)
            try:
                offer = self.ask(worker, context, CapabilityQuery(), Capabilities, listener)
                self._spares.append(PoolWorker(worker, offer))
            except WhybenchError as error:
                self._progress.warn(error.cause)
        for member in [spare for spare in self._spares if spare.worker in workers]:
            if self.members.setdefault(member.name, member) is member:
                self._spares.remove(member)
                host = member.offer.host
                hardware = ", ".join(dict.fromkeys([host.cpu, *host.gpus]))
                self._progress.note(f"{member.name} is the worker at {member.worker}: {hardware}.")

    def dismiss(self, worker: str) -> None:
        self.members = {name: m for name, m in self.members.items() if m.worker != worker}

    def ask(
        self, worker: str, context: JobContext, job: JobKind, answer: type[A], listener: Listener
    ) -> A:
        """Wait for the answer. Raise the worker's error, or WorkerLost."""
        order = Job(context=context, job=job).as_json()
        with closing(self._link.lines(worker, WORKER_MODULE, order, self._stop)) as lines:
            for line in lines:
                listener.hear(line)
        if listener.answer is None:
            raise WorkerLost(worker, "its runner ended without an answer")
        return answer.model_validate_json(listener.answer)

    def ask_each(
        self, contexts: Mapping[str, JobContext], job: JobKind, answer: type[A]
    ) -> dict[str, A]:
        """Ask all the hosts at once. The first failure stops the others."""
        asked = {}
        with self.threads() as threads:
            for name, context in contexts.items():
                worker, listener = self.members[name].worker, Listener(name, self._progress)
                asked[name] = threads.submit(self.ask, worker, context, job, answer, listener)
            for answered in as_completed(asked.values()):
                answered.result()
        return {name: answered.result() for name, answered in asked.items()}

    @contextmanager
    def threads(self) -> Iterator[ThreadPoolExecutor]:
        """Yield threads to ask from. When the block ends, jobs still under way are called off."""
        threads = ThreadPoolExecutor(MAX_HOSTS)
        try:
            yield threads
        finally:
            self._stop.set()
            threads.shutdown()
            self._stop.clear()
