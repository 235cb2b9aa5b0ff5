"""What a coordinator asks of a worker, and what the worker answers."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from whybench.execute.idle_host import IdleThresholds
from whybench.plan.config import Inherited
from whybench.records.round import Arm, ArmSpec, Host, Round
from whybench.records.settings import Record
from whybench.records.suite import Suite
from whybench.store.lockfile import Pins

# The options that bear on a worker. The others, such as where alerts go, stay at home.
SHARED_SWITCHES = ("yes", "no_verify", "repin", "requantize", "trust_remote_code")


class JobContext(Record):
    """A request, as far as a worker needs it."""

    arms: tuple[ArmSpec, ...]
    switches: dict[str, bool]
    max_silence_s: float | None
    lock_path: Path  # on the coordinator: models are pinned by paths relative to it
    lock_text: str | None
    inherited: Inherited | None
    named: frozenset[str]


class CapabilityQuery(Record):
    """Which of the arms can this host run? Nothing large is fetched."""

    kind: Literal["bid"] = "bid"


class Capabilities(Record):
    host: Host
    refusals: dict[str, str]  # why not, by arm
    emulated: frozenset[str] = frozenset()  # the arms whose engine is made for other hardware


class FillJob(Record):
    """Generate the long prompts."""

    kind: Literal["fill"] = "fill"
    suites: tuple[Suite, ...]


class FillResult(Record):
    suites: tuple[Suite, ...]


class PrepareJob(Record):
    """Fetch, start and verify the arms."""

    kind: Literal["prepare"] = "prepare"
    suites: tuple[Suite, ...]
    reasoning_tokens: int = 0  # at least


class PrepareResult(Record):
    arms: tuple[Arm, ...]
    pins: Pins


class RunJob(Record):
    kind: Literal["run"] = "run"
    record: Round  # with only the passes of this host's arms
    done: dict[int, frozenset[int]]
    seconds_left: float | None  # not a time of day, since hosts' clocks differ
    calm: IdleThresholds


class RunResult(Record):
    finished: bool  # else time ran out


JobKind = CapabilityQuery | FillJob | PrepareJob | RunJob


class Job(Record):
    context: JobContext
    job: Annotated[JobKind, Field(discriminator="kind")]

    def as_json(self) -> str:
        """Write only what was set, since a default that the user named is held to more."""
        content = self.model_dump(mode="json", exclude_unset=True)
        content["job"]["kind"] = self.job.kind
        return json.dumps(content)
