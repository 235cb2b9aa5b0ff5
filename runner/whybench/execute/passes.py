"""Running a round's passes in their planned order, or what is left of them."""

import math
import operator
import time
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any

from whybench.errors import Untrusted, WhybenchError
from whybench.execute.engine_start import RunnableArm
from whybench.execute.idle_host import IdleThresholds, wait_until_idle
from whybench.execute.in_flight import may_share
from whybench.execute.pace import Pace
from whybench.execute.supervisor import OutOfTime, Supervisor, is_recoverable
from whybench.execute.trial import TrialSpec, withdraw_trial
from whybench.host import Monitor
from whybench.plan.schedule import sampler_seed
from whybench.progress import Progress, RoundProgress
from whybench.records.round import FLAG_MEANINGS, Pass, Round, Trial
from whybench.scoring.grader import needs_judge
from whybench.store.writing import RoundWriter
from whybench.units import format_duration

MAX_ABANDONED = 2  # passes of one arm in a row
TRIALS_TO_JUDGE_PACE = 3
GRADING_S = 0.5  # to run a reply's code


@dataclass(frozen=True)
class RunLimits:
    """One stretch of work on a round: its first, or a resumed one."""

    done: Mapping[int, Container[int]] = field(default_factory=dict)  # positions, by pass
    deadline: float | None = None  # by the clock
    calm: IdleThresholds = field(default_factory=IdleThresholds)
    clock: Callable[[], float] = time.time  # a deadline holds whether or not the host slept


@dataclass
class _Queue:
    planned: Pass
    positions: deque[int]


def run_passes(
    record: Round,
    runnables: Sequence[RunnableArm],
    writer: RoundWriter,
    monitor: Monitor,
    limits: RunLimits,
    progress: Progress,
) -> bool:
    """Run the passes of the arms that can run. Return False if time ran out."""
    loaded = {each.arm.name: each for each in runnables if not each.arm.failure}
    with closing(_Runner(record, loaded, writer, monitor, limits, progress)) as runner:
        try:
            blocks = groupby(record.passes, lambda planned: (planned.repeat, planned.order))
            return all(runner.run_block(list(passes)) for _, passes in blocks)
        except OutOfTime:
            return False


@dataclass
class _Runner:
    record: Round
    runnables: Mapping[str, RunnableArm]  # by name, and only those that load
    writer: RoundWriter
    monitor: Monitor
    limits: RunLimits
    progress: Progress

    def __post_init__(self) -> None:
        record = self.record
        self._tests = record.tests()
        self._compares_quants = len({arm.weights.quant for arm in record.arms if arm.weights}) > 1
        self._pace = Pace(self.limits.deadline, self.limits.clock)
        self._supervisor = Supervisor(self.writer, self.monitor, self._pace.is_late, self.progress)
        self._abandoned = dict.fromkeys(self.runnables, 0)
        self._trials_run = 0
        self._fits = True
        left = sum(len(self._queue(planned).positions) for planned in record.passes)
        total = record.planned_trials
        self._standing = RoundProgress(done=total - left, planned=total, where="", doing="")

    def close(self) -> None:
        self._supervisor.stop()
        self.progress.stand(None)

    def run_block(self, passes: Sequence[Pass]) -> bool:
        """Run one order for all arms. Near the deadline, the first goes only as far as all can."""
        queues = [self._queue(planned) for planned in passes]
        while queues := [queue for queue in queues if queue.positions]:
            leader, *followers = sorted(queues, key=lambda queue: queue.positions[0])
            began_at = leader.positions[0]
            self._pace.catching_up = False
            self._run(leader, partial(self._all_can_reach, queues))
            frontier = leader.positions[0] if leader.positions else math.inf
            if frontier == began_at:
                return False
            self._pace.catching_up = True
            for follower in followers:
                self._run(follower, partial(operator.gt, frontier))
        return True

    def _all_can_reach(self, queues: Sequence[_Queue], position: int) -> bool:
        if self._pace.deadline is None:
            return True
        behind = {
            queue.planned.arm: min(len(queue.positions), max(0, position - queue.positions[0] + 1))
            for queue in queues
            if queue.positions
        }
        return self._pace.has_time_for(behind)

    def _run(self, queue: _Queue, may_run: Callable[[int], bool]) -> None:
        planned, positions = queue.planned, queue.positions
        if not may_run(positions[0]):
            return
        runnable = self.runnables[planned.arm].with_placebo(planned.placebo)
        arm = f", {self.record.label_of(planned.arm)}" if self.record.arms[1:] else ""
        where = f"pass {planned.number}/{len(self.record.passes)} ({planned.order}{arm})"
        self._stand(where=where, doing="starting the engine")
        if not self._supervisor.hand_over(runnable, planned):
            limit_s = self._pace.seconds_to_deadline() - self._pace.seconds_for(len(positions))
            wait_until_idle(self.limits.calm, limit_s, self.monitor, self.writer, self.progress)
        self.writer.event("pass-started", number=planned.number, position=positions[0])
        done_after = self._standing.done + len(positions)
        try:
            self._run_positions(queue, runnable, may_run)
            self._abandoned[planned.arm] = 0
        except WhybenchError as error:
            if not is_recoverable(error):
                raise
            # A server at a URL has been waited for already.
            self._abandoned[planned.arm] += MAX_ABANDONED if runnable.arm.requested.url else 1
            self.writer.event("pass-abandoned", number=planned.number, cause=error.cause)
            self.progress.warn(f"Gave up {where}. {error.cause}")
            self._stand(done=done_after)
            positions.clear()

    def _run_positions(
        self, queue: _Queue, runnable: RunnableArm, may_run: Callable[[int], bool]
    ) -> None:
        planned, positions, ran = queue.planned, queue.positions, []
        last: Trial | None = None

        def next_spec(shared: bool) -> TrialSpec | None:
            if not (positions and may_run(positions[0])):
                return None
            spec = self._trial_spec(planned, positions[0])
            if shared:
                if not may_share(spec, runnable.arm):
                    return None
                positions.popleft()
                self._stand(doing=f"{spec.test.id}, {runnable.arm.concurrency} at a time")
            return spec

        def keep(spec: TrialSpec, trial: Trial) -> None:
            nonlocal last
            last = trial
            ran.append(spec.position)
            self._keep(spec, trial, runnable)

        while spec := next_spec(shared=False):
            if may_share(spec, runnable.arm):
                alone = self._supervisor.run_together(
                    planned, runnable, partial(next_spec, shared=True), keep
                )
            else:
                alone = [spec]
                positions.popleft()
            for each in alone:
                keep(each, self._run_alone(each, runnable))
        if last:
            self._vouch_for(planned, ran, last)

    def _vouch_for(self, planned: Pass, positions: Sequence[int], last: Trial) -> None:
        """Withdraw these trials if another model is serving by now, as they may be its work."""
        try:
            self._supervisor.confirm_identity()
        except Untrusted as error:
            for position in positions:
                spec = self._trial_spec(planned, position)
                self.writer.trial(withdraw_trial(spec, last, error.cause))
            raise

    def _run_alone(self, spec: TrialSpec, runnable: RunnableArm) -> Trial:
        self._stand(doing=spec.test.id)
        on_tokens = partial(self._count_tokens, time.monotonic(), runnable.arm.budget(spec.test))
        return self._supervisor.run(spec, runnable, on_tokens)

    def _keep(self, spec: TrialSpec, trial: Trial, runnable: RunnableArm) -> None:
        self.writer.trial(trial)
        for flag in trial.flags:
            self.progress.warn(f"{FLAG_MEANINGS[flag].capitalize()}.")
        self._pace.note_trial(trial.arm)
        if trial.outcome == "ungraded":
            # A judge grades one reply at a time.
            judging_s = self._pace.seconds_for(runnable.arm.concurrency)
            self._pace.reserve(judging_s if needs_judge(spec.test) else GRADING_S)
        self._trials_run += 1
        done = self._standing.done + 1
        needed_s = self._pace.seconds_for(self._standing.planned - done)
        left_s = self._pace.seconds_to_deadline()
        self._stand(done=done, seconds_left=max(0, min(needed_s, left_s)))
        is_pace_known = self._trials_run >= TRIALS_TO_JUDGE_PACE * runnable.arm.concurrency
        if self._fits and needed_s > left_s and is_pace_known:
            self._fits = False
            self.progress.warn(
                "The round will not finish by --until: it needs about "
                f"{format_duration(needed_s)} more, and "
                f"{format_duration(max(0, left_s))} are left. All arms will cover the same tests."
            )

    def _queue(self, planned: Pass) -> _Queue:
        done = self.limits.done.get(planned.number, ())
        usable = self._abandoned.get(planned.arm, MAX_ABANDONED) < MAX_ABANDONED
        positions = range(1, len(planned.tests) + 1) if usable else ()
        return _Queue(planned, deque(at for at in positions if at not in done))

    def _trial_spec(self, planned: Pass, position: int) -> TrialSpec:
        suite, test = self._tests[planned.tests[position - 1]]
        seed = sampler_seed(self.record.design.seed, suite.name, test.id, planned.repeat)
        return TrialSpec(planned, position, suite, test, seed, keeps_tokens=self._compares_quants)

    def _count_tokens(self, began: float, budget: int, tokens: int) -> None:
        if tokens:
            left_s = (time.monotonic() - began) / tokens * max(0, budget - tokens)
            self.progress.stand(replace(self._standing, tokens=tokens, reply_seconds_left=left_s))

    def _stand(self, **changes: Any) -> None:
        self._standing = replace(self._standing, **changes)
        self.progress.stand(self._standing)
