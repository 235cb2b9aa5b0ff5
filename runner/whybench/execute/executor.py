"""What runs a round's arms, and how this host does it. A fleet is the other executor."""

import typing
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from whybench.errors import TimeUp, Untrusted
from whybench.execute.deadline import cut_off_at
from whybench.execute.engine_start import RunnableArm, scratch_log
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.passes import RunLimits, run_passes
from whybench.execute.preflight import run_preflight, with_long_prompts
from whybench.execute.provision import Provisioner
from whybench.execute.reply_checks import with_model_check
from whybench.execute.verify.arms import verify_arms
from whybench.execute.verify.findings import refuse_ignored
from whybench.execute.verify.fingerprints import retake_fingerprints
from whybench.host import Monitor, check_gpu, check_host, missing_readings
from whybench.progress import Progress
from whybench.records.round import Arm, Host, Round
from whybench.records.suite import Suite
from whybench.store.host_lock import alone_on_host
from whybench.store.lockfile import Lock
from whybench.store.rounds import SavedRound
from whybench.store.writing import RoundWriter
from whybench.system.installs.cache import cache_folder
from whybench.version import __version__


class Executor(typing.Protocol):
    """Making one checks what it can, and fetches nothing large."""

    lock: Lock

    def open(self) -> AbstractContextManager[object]:
        """Claim the hosts. The other methods are called within this block."""

    def prepare(self, suites: Sequence[Suite]) -> tuple[Sequence[Suite], Sequence[Arm]]:
        """Fetch, start and verify each arm. Return the suites, with long prompts, and the arms."""

    def save_pins(self) -> None: ...

    def restore(self, record: Round) -> None:
        """Get ready to go on with a saved round, in place of `prepare`."""

    def run(self, saved: SavedRound, writer: RoundWriter, limits: RunLimits) -> bool:
        """Run the passes. Return False if time ran out."""


class LocalExecutor:
    def __init__(self, provisioner: Provisioner, progress: Progress) -> None:
        self.lock = provisioner.pins.lock
        self._provisioner = provisioner
        self._options = provisioner.options
        self._progress = progress
        self._runnables: Sequence[RunnableArm] = ()
        self._has_measured = False

    def open(self) -> AbstractContextManager[object]:
        return alone_on_host(self._progress)

    def prepare(self, suites: Sequence[Suite]) -> tuple[Sequence[Suite], Sequence[Arm]]:
        subjects, host = self.provision(), self._provisioner.host
        with scratch_log() as log:
            suites = with_long_prompts(subjects, suites, host, log, self._progress)
            return suites, self.verify(
                run_preflight(subjects, suites, host, log, self._progress), log
            )

    def save_pins(self) -> None:
        self.lock.save(self._progress)

    def restore(self, record: Round) -> None:
        # The pins refuse another build or other weights, and each start any other change.
        arms = {arm.name: arm for arm in record.arms}
        self._runnables = [
            RunnableArm(arms[s.spec.name], s.engine, s.load, s.max_silence_s)
            for s in self.provision()
        ]

    def run(self, saved: SavedRound, writer: RoundWriter, limits: RunLimits) -> bool:
        return self.measure(saved.record, writer, limits)

    def provision(self) -> list[ProvisionedArm]:
        """Fetch each arm's engine and weights, and warn about host problems."""
        for concern in check_gpu(self._provisioner.host):
            self._progress.warn(f"{concern.what} {concern.remedy}")
        silence = self._options.max_silence
        subjects = [replace(s, max_silence_s=silence) for s in self._provisioner.subjects()]
        largest = max(subject.load.size_bytes or 0 for subject in subjects)
        attached = any(subject.spec.url for subject in subjects)
        folders = [self._options.results, cache_folder("models")]
        for concern in check_host(model_bytes=largest or None, folders=folders):
            if not (attached and concern.kind == "engine"):  # it is the one to be measured
                self._progress.warn(f"{concern.what} {concern.remedy}")
        return subjects

    def verify(self, runnables: Sequence[RunnableArm], log: Path) -> list[Arm]:
        """Prove the settings of the arms that loaded, and keep all the arms for `run`."""
        loaded = [runnable for runnable in runnables if not runnable.arm.failure]
        probe, host = not self._options.no_verify, self._provisioner.host
        probed = verify_arms(loaded, log, self._progress, probe=probe, fingerprint_on=host)
        arms = {runnable.arm.name: with_model_check(runnable.arm) for runnable in probed}
        if not self._options.allow_ignored:
            refuse_ignored(arms.values())
        self._runnables = [
            replace(runnable, arm=arms.get(runnable.arm.name, runnable.arm))
            for runnable in runnables
        ]
        return [runnable.arm for runnable in self._runnables]

    def measure(self, record: Round, writer: RoundWriter, limits: RunLimits) -> bool:
        """Run the passes with this host's telemetry."""
        with Monitor(writer.sample) as monitor:
            lack = missing_readings(monitor.coverage(), has_gpu=bool(self._provisioner.host.gpus))
            if lack and not self._has_measured:  # a round in batches comes here for each
                self._progress.warn(lack)
            self._has_measured = True
            finished = run_passes(record, self._runnables, writer, monitor, limits, self._progress)
            writer.event("not-measured", readings=dict(monitor.coverage().unavailable))
        # Past the deadline there is no time to load a model again.
        at_hand = [each for each in self._runnables if finished or each.arm.requested.url]
        try:
            with cut_off_at(limits.deadline):
                retake_fingerprints(at_hand, writer, self._progress)
        except TimeUp:
            self._progress.warn("No time was left to check that the server is still the same.")
        return finished


def check_same_runner(record: Round, host: Host) -> None:
    assert record.host, "only an imported round has none"
    # The memory that a kernel reports moves a little from boot to boot.
    then = {"whybench": record.whybench, **record.host.model_dump(exclude={"memory_bytes"})}
    now = {"whybench": __version__, **host.model_dump(exclude={"memory_bytes"})}
    if changes := [
        f"{key} was {then[key]}, and is {now[key]}" for key in now if now[key] != then[key]
    ]:
        raise Untrusted(
            "The round cannot be resumed, because something has changed since it began: "
            f"{'; '.join(changes)}.",
            f"Undo the change, or start a new round: whybench round --from {record.id}",
        )
