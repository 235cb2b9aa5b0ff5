"""Works on a saved round until it is finished, stopped or interrupted."""

import errno
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from whybench.errors import Interrupted, WhybenchError, require
from whybench.execute.executor import Executor, LocalExecutor
from whybench.execute.graders import Graders, grade_what_is_left
from whybench.execute.passes import RunLimits
from whybench.execute.provision import Provisioner
from whybench.execute.waiting import IdleThresholds
from whybench.host import stay_awake
from whybench.plan.layers import Options
from whybench.plan.request import Request
from whybench.plan.times import read_deadline
from whybench.progress import Progress
from whybench.records import Host
from whybench.store.rounds import RoundWriter, SavedRound, writing

if TYPE_CHECKING:
    from whybench.analysis.summary import RoundSummary


def executor_for(request: Request, host: Host, progress: Progress) -> Executor:
    if not request.config.options.fleet:
        return LocalExecutor(Provisioner(request, host, progress), progress)
    require("distributed", "fleet", "A fleet")
    from whybench.fleet.coordinator import FleetExecutor

    return FleetExecutor(request, host, progress)


def limits_of(options: Options) -> RunLimits:
    deadline = options.until and read_deadline(options.until, datetime.now().astimezone())
    calm = IdleThresholds(options.max_temperature, options.max_load, options.max_wait)
    return RunLimits(deadline=deadline.timestamp() if deadline else None, calm=calm)


def work_on(
    saved: SavedRound,
    executor: Executor | None,
    graders: Graders,
    limits: RunLimits,
    options: Options,
    progress: Progress,
) -> SavedRound:
    """Run the trials, if there is an executor, and grade them. Return the round as it then is."""
    with resumable(saved, options.fleet) as writer, stay_awake(progress):
        writer.event("round-resumed" if saved.events() else "round-started")
        finished = executor is None or executor.run(saved, writer, limits)
        saved = saved.with_moves()
        grade_what_is_left(saved, graders, writer, progress)
        writer.event("round-ended" if finished else "round-stopped")
    return saved


def conclude(saved: SavedRound, options: Options, progress: Progress) -> "RoundSummary":
    """Analyse a round that has ended, and write its report."""
    # These load heavy libraries, which must not take memory from the model while it runs.
    from whybench.workflows.saved import others_than, summarise_among

    loaded, others = saved.load(), others_than(saved, options.results)
    summary = summarise_among(loaded, None, others)
    if not options.no_report:
        from whybench.workflows.report import write_morning_report

        write_morning_report(saved, loaded, summary, others, progress)
    return summary


@contextmanager
def resumable(saved: SavedRound, fleet: str | None = None) -> Iterator[RoundWriter]:
    """Whatever ends the block early says how to go on."""
    flag = f" --fleet {shlex.quote(fleet)}" if fleet else ""
    kept = f"The trials so far are kept. To go on: whybench resume {saved.quoted_folder}{flag}"
    try:
        with writing(saved) as writer:
            try:
                yield writer
            except (KeyboardInterrupt, WhybenchError, OSError) as cause:
                with suppress(OSError):
                    writer.event("round-interrupted", cause=str(cause) or None)
                raise
    except KeyboardInterrupt:
        raise Interrupted("Interrupted.", kept) from None
    except WhybenchError as error:
        error.remedy += f" {kept}"
        raise
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space." if is_full else "Check the disk."
        raise WhybenchError(f"The round cannot go on: {error}.", f"{remedy} {kept}") from error
