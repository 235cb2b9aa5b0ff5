"""The process that does one job on a fleet's worker, by the steps of a local round."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.execute.engine_start import RunnableArm, scratch_log
from whybench.execute.executor import LocalExecutor, check_same_runner
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.passes import RunLimits
from whybench.execute.preflight import run_preflight, with_long_prompts
from whybench.fleet.identity import describe_member
from whybench.fleet.messages import (
    CapabilityQuery,
    FillJob,
    FillResult,
    Job,
    PrepareJob,
    PrepareResult,
    RunJob,
    RunResult,
)
from whybench.fleet.provisioning import WorkerProvisioner, report_capabilities
from whybench.fleet.reporting import Reporter
from whybench.host import stay_awake
from whybench.progress import Progress
from whybench.records.round import Host
from whybench.records.settings import Record
from whybench.store.lockfile import Pins
from whybench.store.running import shown_in_status

STOP_LIMIT_S = 30


def carry_out(order: Job, scratch: Path, reporter: Reporter) -> Record:
    context, job, host, began = order.context, order.job, describe_member(), time.time()
    reporter.agrees = context.switches["yes"]
    if isinstance(job, CapabilityQuery):
        return report_capabilities(context, host, scratch)
    with ExitStack() as stack:
        progress = stack.enter_context(shown_in_status(reporter, "fleet worker"))
        executor = LocalExecutor(WorkerProvisioner(context, host, scratch, progress), progress)
        stack.enter_context(executor.open())
        stack.enter_context(stay_awake(progress))
        log = stack.enter_context(scratch_log())
        if isinstance(job, RunJob):
            check_same_runner(
                job.record.but(host=context.inherited and context.inherited.arms[0].host), host
            )
            executor.restore(job.record)
            deadline = None if job.seconds_left is None else began + job.seconds_left
            with reporter.writing(scratch) as writer:
                limits = RunLimits(job.done, deadline, job.calm)
                return RunResult(finished=executor.measure(job.record, writer, limits))
        subjects = executor.provision()
        if isinstance(job, FillJob):
            return FillResult(suites=with_long_prompts(subjects, job.suites, host, log, progress))
        arms = executor.verify(_run_preflight(job, subjects, host, log, progress), log)
    pins = Pins(engines=executor.lock.engines, models=executor.lock.models)
    return PrepareResult(arms=[arm.but(host=host) for arm in arms], pins=pins)


def _run_preflight(
    job: PrepareJob, subjects: Sequence[ProvisionedArm], host: Host, log: Path, progress: Progress
) -> list[RunnableArm]:
    try:
        return run_preflight(
            subjects, job.suites, host, log, progress, others_reason=job.reasoning_tokens > 0
        )
    except (BadInput, Untrusted):
        raise
    except WhybenchError as error:  # none loads here, and other hosts' arms may
        progress.warn(f"No arm loads here. {error}")
        return [
            RunnableArm(s.as_arm().but(failure=error.cause), s.engine, s.load) for s in subjects
        ]


def _stop_when_hung_up_on() -> None:
    os.read(sys.stdin.fileno(), 1)
    # The interruption lands anywhere, even before the job begins, and its traceback is no fault.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(STOP_LIMIT_S)
    os._exit(1)  # an engine's guardian needs no more than this


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    output = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    reporter = Reporter(output)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print is no report
    order = Job.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_when_hung_up_on, daemon=True).start()
    with (
        suppress(KeyboardInterrupt, BrokenPipeError),
        output,
        tempfile.TemporaryDirectory() as scratch,
    ):
        try:
            reporter.send("answer", carry_out(order, Path(scratch), reporter).model_dump_json())
        except WhybenchError as error:
            reporter.fail(error)
        except OSError as error:
            reporter.fail(WhybenchError(f"{error}.", "Check that host's disk."))


if __name__ == "__main__":
    main()
