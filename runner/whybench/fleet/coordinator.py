"""Runs a round on a fleet: finds the workers, and has them prepare their arms."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.execute.passes import RunLimits
from whybench.execute.verify import refuse_ignored
from whybench.fleet.address import read_endpoint, read_tls
from whybench.fleet.dispatch import Dispatcher
from whybench.fleet.messages import FillJob, FillResult, JobContext, PrepareJob, PrepareResult
from whybench.fleet.placement import place
from whybench.fleet.pool import Pool
from whybench.fleet.shared_lock import SharedLock, context_for
from whybench.fleet.transport import WorkerLost, connect_to_fleet
from whybench.plan.config import Request
from whybench.progress import Progress
from whybench.records.round import Arm, Host, Round
from whybench.records.suite import Suite
from whybench.store.rounds import SavedRound
from whybench.store.writing import RoundWriter
from whybench.units import count, listed

WORKERS_LIMIT_S = 10  # for those that were started along with the round
POLL_S = 0.5


class FleetExecutor:
    """An `Executor` that gives each arm to a worker."""

    def __init__(self, request: Request, host: Host, progress: Progress) -> None:
        options = request.config.options
        self._request = request
        self._progress = progress
        self._pins = SharedLock(options.lock, host, repin=options.repin)
        self.lock = self._pins.own

    @contextmanager
    def open(self) -> Iterator[None]:
        scheduler = read_endpoint(str(self._request.config.options.fleet), read_tls())
        with connect_to_fleet(scheduler) as link:
            self._pool = Pool(link, self._progress)
            with self._progress.step("Asking the workers what they can run"):
                deadline = time.monotonic() + WORKERS_LIMIT_S
                while not link.workers() and time.monotonic() < deadline:
                    time.sleep(POLL_S)
                self._pool.recruit(context_for(self._request, self._pins))
            if not self._pool.members:
                raise BadInput(
                    f"The fleet at {scheduler} has no worker that can be used.",
                    f"On each host, install this version of whybench, and run: "
                    f"whybench fleet worker {scheduler}",
                )
            yield

    def prepare(self, suites: Sequence[Suite]) -> tuple[Sequence[Suite], Sequence[Arm]]:
        context = context_for(self._request, self._pins)
        filled, answers = _prepare_arms(self._pool, context, tuple(suites), self._progress)
        by_name = {arm.name: arm for answer in answers for arm in answer.arms}
        arms = [by_name[spec.name] for spec in context.arms]
        _check(arms, self._request.config.options.allow_ignored)
        for answer in answers:
            self._pins.take(answer)
        return filled, arms

    def save_pins(self) -> None:
        self._pins.save(self._progress)

    def restore(self, record: Round) -> None:
        """Do nothing, since each worker restores its arms when it is told to run them."""

    def run(self, saved: SavedRound, writer: RoundWriter, limits: RunLimits) -> bool:
        dispatcher = Dispatcher(
            saved, self._request, self._pool, self._pins, limits, self._progress
        )
        return dispatcher.run(writer)


def _prepare_arms(
    pool: Pool, context: JobContext, suites: tuple[Suite, ...], progress: Progress
) -> tuple[tuple[Suite, ...], list[PrepareResult]]:
    """Place and prepare the arms. Nothing is recorded yet, so after a loss all start again."""
    while True:
        contexts = _place_arms(context, pool)
        for name, own in contexts.items():
            progress.note(f"{name} gets {listed([arm.name for arm in own.arms])}.")
        try:
            filled = _with_long_prompts(pool, contexts, suites)
            return filled, _with_one_allowance(pool, contexts, filled)
        except WorkerLost as lost:
            progress.warn(lost.cause)
            pool.dismiss(lost.worker)
            pool.recruit(context)
            if not pool.members:
                raise


def _place_arms(context: JobContext, pool: Pool) -> dict[str, JobContext]:
    arms, offers = context.arms, pool.offers
    if unfit := [a.name for a in arms if all(a.name in o.refusals for o in offers.values())]:
        reasons = "".join(f"\n  {name}: {o.refusals[unfit[0]]}" for name, o in offers.items())
        more = f", nor {count(len(unfit) - 1, 'other')}" if unfit[1:] else ""
        raise BadInput(
            f"No host of the fleet can run the arm {unfit[0]}{more}:{reasons}",
            "Add a host that can, or leave it out. A local file must be at the same path there.",
        )
    return {name: context.but(arms=tuple(own)) for name, own in place(arms, offers).items()}


def _with_long_prompts(
    pool: Pool, contexts: Mapping[str, JobContext], suites: tuple[Suite, ...]
) -> tuple[Suite, ...]:
    """Have each host size the long prompts, and keep the shortest, which fit all."""
    if not any(test.haystack and not test.input for suite in suites for test in suite.tests):
        return suites
    answers = pool.ask_each(contexts, FillJob(suites=suites), FillResult).values()
    return min(
        (answer.suites for answer in answers),
        key=lambda filled: sum(len(test.input) for suite in filled for test in suite.tests),
    )


def _with_one_allowance(
    pool: Pool, contexts: Mapping[str, JobContext], suites: tuple[Suite, ...]
) -> list[PrepareResult]:
    """Prepare the arms with one reasoning budget, or that would be a second difference."""
    answers = pool.ask_each(contexts, PrepareJob(suites=suites), PrepareResult)
    allowed = {name: max(a.reasoning_tokens for a in own.arms) for name, own in answers.items()}
    most = max(allowed.values())
    behind = {name: context for name, context in contexts.items() if allowed[name] < most}
    again = PrepareJob(suites=suites, reasoning_tokens=most)
    return list((answers | pool.ask_each(behind, again, PrepareResult)).values())


def _check(arms: Sequence[Arm], allow_ignored: bool) -> None:
    if all(arm.failure for arm in arms):
        raise WhybenchError(str(arms[0].failure), "Check the model and the engine on the workers.")
    if not allow_ignored:
        refuse_ignored(arms)
    origins: dict[tuple[str | None, str | None, str], str] = {}
    for arm in arms:
        if weights := arm.weights:
            origin = weights.revision or weights.source_sha256 or weights.sha256
            name = (arm.requested.model, arm.requested.quant, weights.format)
            if origins.setdefault(name, origin) != origin:
                raise Untrusted(
                    f"{arm.model} is not the same on all hosts.",
                    "Give each the same files. For a model on the hub, run with --repin.",
                )
