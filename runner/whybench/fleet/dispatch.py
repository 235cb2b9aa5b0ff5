"""Keeping a fleet's hosts at work on a saved round, and moving the arms of those that are lost."""

import threading
import time
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

from whybench.errors import Untrusted, WhybenchError
from whybench.execute.approval import remember
from whybench.execute.passes import RunLimits
from whybench.execute.verify import refuse_ignored
from whybench.fleet.messages import JobContext, PrepareJob, PrepareResult, RunJob, RunResult
from whybench.fleet.placement import place
from whybench.fleet.pool import Pool, PoolWorker
from whybench.fleet.reporting import Listener
from whybench.fleet.shared_lock import SharedLock, context_for
from whybench.fleet.transport import WorkerLost
from whybench.plan.config import Inherited, Request
from whybench.progress import Progress, RoundProgress
from whybench.records.round import Arm, Host, Pass, Trial
from whybench.store.rounds import SavedRound
from whybench.store.writing import RoundWriter, move_arms
from whybench.units import count, listed

TICK_S = 1


class Dispatcher:
    """Each busy host has a thread here. An arm belongs to at most one of them at a time."""

    def __init__(
        self,
        saved: SavedRound,
        request: Request,
        pool: Pool,
        lock: SharedLock,
        limits: RunLimits,
        progress: Progress,
    ) -> None:
        self._saved = saved
        self._request = request
        self._pool = pool
        self._lock = lock
        self._limits = limits
        self._progress = progress
        self._moving = threading.Lock()
        self._planned: Counter[str] = Counter()
        self._done: Counter[str] = Counter()
        for planned in saved.record.passes:
            self._planned[planned.arm] += len(planned.tests)
            self._done[planned.arm] += len(_positions(planned, limits.done))
        self._asked = {spec.name for spec in request.config.arms}
        self._waiting = {arm.name for arm in self._arms(self._asked) if not arm.failure}
        self._begun: set[str] = set()  # since this start, so that `limits.done` is out of date
        self._refusals: dict[str, dict[str, str]] = {}  # by host and arm, found on trying
        self._listeners: dict[str, Listener] = {}
        self._in_time = True

    def run(self, writer: RoundWriter) -> bool:
        """Run until no host has work. Return False if time ran out."""
        try:
            self._keep_busy(writer)
        finally:
            self._progress.stand(None)
        if self._waiting and self._in_time:
            fleet = self._request.config.options.fleet
            self._progress.warn(
                f"No host is left that can run {listed(sorted(self._waiting))}. Start a "
                f"worker, and: whybench resume {self._saved.quoted_folder} --fleet {fleet}"
            )
        return self._in_time

    def _keep_busy(self, writer: RoundWriter) -> None:
        busy: dict[Future[None], tuple[PoolWorker, list[Arm]]] = {}
        with self._pool.threads() as threads:
            while True:
                for member, arms in self._next({member.name for member, _ in busy.values()}):
                    self._waiting -= {arm.name for arm in arms}
                    busy[threads.submit(self._attempt, member, arms, writer)] = member, arms
                if not busy:
                    return
                self._stand(len(busy))
                for ended in wait(busy, TICK_S, FIRST_COMPLETED).done:
                    self._settle(ended, *busy.pop(ended), writer)

    def _next(self, busy: set[str]) -> list[tuple[PoolWorker, list[Arm]]]:
        """Give each idle host its own arms, else its share of those that have lost theirs."""
        if not self._waiting:
            return []
        if self._limits.deadline and time.time() >= self._limits.deadline:
            self._in_time = False
            return []
        self._pool.recruit(self._context(self._arms(self._asked)))
        members, waiting = self._pool.members, self._arms(self._waiting)
        own = {
            name: [arm for arm in waiting if _is_same_machine(arm.host, member.offer.host)]
            for name, member in members.items()
        }
        homed = {arm.name for arms in own.values() for arm in arms}
        offers = {
            name: offer.but(refusals=offer.refusals | self._refusals.get(name, {}))
            for name, offer in self._pool.offers.items()
        }
        homeless = [arm.requested for arm in waiting if arm.name not in homed]
        taken = busy | {name for name, arms in own.items() if arms}
        for name, specs in place(homeless, offers, taken).items():
            own[name] = self._arms(spec.name for spec in specs)
        return [(members[name], arms) for name, arms in own.items() if arms and name not in busy]

    def _attempt(self, member: PoolWorker, arms: list[Arm], writer: RoundWriter) -> None:
        if not _is_same_machine(arms[0].host, member.offer.host):
            self._move(member, arms, writer)
            return  # they wait again, now with this host as their own
        record, names = self._saved.record, {arm.name for arm in arms}
        passes = tuple(planned for planned in record.passes if planned.arm in names)
        done = self._saved.finished_positions() if names & self._begun else self._limits.done
        self._begun |= names
        for name in names:
            self._done[name] = sum(len(_positions(p, done)) for p in passes if p.arm == name)
        job = RunJob(
            record=record.but(passes=passes),
            done={planned.number: _positions(planned, done) for planned in passes},
            seconds_left=self._limits.deadline and self._limits.deadline - time.time(),
            calm=self._limits.calm,
        )
        context = self._context(arms)
        listener = Listener(member.name, self._progress, writer, self._count)
        self._listeners[member.name] = listener
        if not self._pool.ask(member.worker, context, job, RunResult, listener).finished:
            self._in_time = False

    def _move(self, member: PoolWorker, arms: Sequence[Arm], writer: RoundWriter) -> None:
        """Move arms to a new host, which has to meet the same weights and pass the same probes."""
        allowance = max(arm.reasoning_tokens for arm in arms)
        job = PrepareJob(suites=self._saved.record.suites, reasoning_tokens=allowance)
        refusals = self._refusals.setdefault(member.name, {})
        context, listener = self._context(arms), Listener(member.name, self._progress)
        try:
            answer = self._pool.ask(member.worker, context, job, PrepareResult, listener)
            if not self._request.config.options.allow_ignored:
                allowed = {(arm.name, setting) for arm in arms for setting in arm.ignored}
                refuse_ignored(a for a in answer.arms if {(a.name, s) for s in a.ignored} - allowed)
            with self._moving:
                self._lock.take(answer)
                self._lock.save(self._progress)
        except WorkerLost:
            raise
        except WhybenchError as error:
            self._progress.warn(f"{member.name} cannot take over. {error.cause}")
            refusals |= {arm.name: error.cause for arm in arms}
            return
        refusals |= {arm.name: arm.failure for arm in answer.arms if arm.failure}
        moved = [arm.but(reasoning_tokens=allowance) for arm in answer.arms if not arm.failure]
        with self._moving:
            self._saved = move_arms(self._saved, moved)
        remember(self._saved.record)
        for arm in moved:
            self._begun.add(arm.name)
            aside, self._done[arm.name] = self._done[arm.name], 0
            writer.event("arm-moved", arm=arm.name, host=member.name, trials_set_aside=aside)
            self._progress.warn(
                f"The arm {self._saved.record.label_of(arm.name)} starts again on {member.name}. "
                f"The score leaves out its {count(aside, 'earlier trial')}."
            )

    def _settle(
        self, ended: Future[None], member: PoolWorker, arms: list[Arm], writer: RoundWriter
    ) -> None:
        goes_on = not _is_same_machine(arms[0].host, member.offer.host)
        self._listeners.pop(member.name, None)
        try:
            ended.result()
        except Untrusted:
            raise
        except WhybenchError as error:
            writer.event("host-lost", host=member.name)
            self._progress.warn(f"The round goes on without {member.name}. {error.cause}")
            self._pool.dismiss(member.worker)
            goes_on = True
        if goes_on:
            self._waiting |= {a.name for a in arms if self._done[a.name] < self._planned[a.name]}

    def _arms(self, names: Iterable[str]) -> list[Arm]:
        wanted = set(names)
        return [arm for arm in self._saved.record.arms if arm.name in wanted]

    def _context(self, arms: Sequence[Arm]) -> JobContext:
        """Make a job's context in which the record's builds and weights hold, as for `resume`."""
        inherited = Inherited(
            rounds=[self._saved.record.id], arms=map(self._saved.record.with_host, arms)
        )
        context = context_for(self._request, self._lock)
        return context.but(
            arms=tuple(arm.requested for arm in arms),
            switches=context.switches | {"repin": False},
            inherited=inherited,
            named=frozenset(),
        )

    def _count(self, trial: Trial) -> None:
        self._done[trial.arm] += 1

    def _stand(self, hosts: int) -> None:
        heard = {name: each.standing for name, each in self._listeners.copy().items()}
        doing = "; ".join(f"{name} at {own.doing}" for name, own in heard.items() if own)
        left = [own.seconds_left for own in heard.values() if own and own.seconds_left is not None]
        self._progress.stand(
            RoundProgress(
                done=self._done.total(),
                planned=self._planned.total(),
                where=count(hosts, "host"),
                doing=doing or "starting",
                seconds_left=max(left, default=None),
            )
        )


def _positions(planned: Pass, done: Mapping[int, Container[int]]) -> list[int]:
    own = done.get(planned.number, ())
    return [position for position in range(1, len(planned.tests) + 1) if position in own]


def _is_same_machine(then: Host | None, now: Host) -> bool:
    """Compare hosts but for memory, which a kernel reports differently from boot to boot."""
    return then is not None and then.but(memory_bytes=now.memory_bytes) == now
