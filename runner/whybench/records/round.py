"""What a round is made of, as immutable values: its arms, passes and trials.

None always means unknown or unset. It never stands for zero.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import not_
from typing import Annotated, Literal

from pydantic import AfterValidator, ConfigDict, Field, JsonValue

from whybench.records.arm_labels import arm_labels
from whybench.records.finding import Command, Finding
from whybench.records.fingerprint import Fingerprint
from whybench.records.settings import BulkRecord, Protocol, Settings
from whybench.records.settings import Record as Record
from whybench.records.suite import Message, Suite, Test, TestKey, ToolCall
from whybench.records.telemetry import Telemetry

FORMAT_VERSION = 2  # which added an arm's `sample_prompts` and `parsers`
OLLAMA = "Ollama"  # the name of that engine in a build

WeightsFormat = Literal["gguf", "mlx"]
Accelerator = Literal["metal", "cuda", "cpu"]
Outcome = Literal["scored", "unparsed", "stalled", "timeout", "overflow", "error", "ungraded"]
Order = Literal["fixed", "reversed", "random", "standalone", "balanced"]
# What comes before a suspect test in a study of it, tests that a search picked, and the order of
# trials from another tool.
PassOrder = Literal[Order, "after-prefix", "after-predecessor", "after-other", "picked", "unknown"]
Question = Literal["cause", "gate", "suspect", "bisect"]
Stage = Literal["exact", "search", "table", "speed"]
MeasureName = Literal["replies", "score", "speed", "memory"]
StopReason = Literal["stop", "length", "context", "runaway", "unparsed", "timeout", "error"]
Flag = Literal["reasoned", "over-cap", "truncated", "slept"]
Parsers = dict[Literal["reasoning", "calls"], Literal["engine", "whybench"]]
Kind = Literal["run", "follow-up", "rescored", "imported"]
Status = Literal["running", "complete", "stopped", "partial"]

RUN_AGAIN: tuple[Outcome, ...] = ("error", "timeout")  # by `resume`

FLAG_MEANINGS: dict[Flag, str] = {
    "reasoned": "the model reasoned although thinking was off",
    "over-cap": "a reply was longer than max_tokens allows",
    "truncated": "a prompt was cut to fit the context",
    "slept": "the host slept through a trial, which keeps its answer and loses its timing",
}


def _with_zone(moment: datetime) -> datetime:
    """Take a time without a zone as UTC, so that any two can be compared."""
    if not datetime.min.year < moment.year < datetime.max.year:
        raise ValueError("the year is out of range")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


ZonedTime = Annotated[datetime, AfterValidator(_with_zone)]


class Grade(Record):
    outcome: Outcome
    score: float | None  # 0 to 1; None where the trial is left out of the score
    answer: str | None  # what the scorer read out of the reply
    why: str
    checks: tuple["Grade", ...] = ()  # one for each of its turns, checks, criteria or constraints


class Weights(Record):
    """A model's files, identified by content."""

    name: str  # owner/name on the hub, else the file's or folder's name
    format: WeightsFormat
    sha256: str
    revision: str | None  # the hub's commit
    source_sha256: str | None  # of the weights that these were built from, if whybench built them
    quant: str
    quant_note: str | None = None  # where the name, the header and the tensors disagree
    bits_per_weight: float
    parameters: int
    size_bytes: int
    architecture: str | None
    trained_context: int | None
    published_sampling: dict[str, float] = {}  # the makers' values, under our setting names
    generation_config_sha256: str | None = None


class Package(Record):
    name: str
    version: str
    build: str | None = None
    sha256: str | None = None


class Build(Record):
    """An engine, identified by content: the build number that a binary prints can be false."""

    engine: str
    origin: Literal["conda-forge", "release", "source", "pypi", "own", "server", "imported"]
    version: str | None = None
    variant: Accelerator | None = None
    commit: str | None = None
    reported: dict[str, JsonValue] = {}  # what someone else's server says of itself and its model
    path: str | None = None  # of the user's own binary
    files: dict[str, str] = {}  # SHA-256 of the executable, its libraries and its archives
    packages: tuple[Package, ...] = ()

    @property
    def pinned(self) -> bool:
        return self.origin not in ("server", "imported")

    @property
    def is_ollama_through_v1(self) -> bool:
        """Say whether it was reached through the OpenAI route, which drops settings."""
        return (self.engine, self.origin) == (OLLAMA, "server") and "api" not in self.reported

    @property
    def label(self) -> str:
        commit = self.commit and f"({self.commit})"
        return " ".join(filter(None, [self.engine, self.version, self.variant, commit]))


class Host(Record):
    platform: str  # as conda names it: linux-64, osx-arm64
    accelerator: Accelerator
    os: str
    cpu: str
    cores: int  # those worth a thread each: physical, performance, and ours to use
    cpu_features: tuple[str, ...] = ()
    memory_bytes: int
    gpus: tuple[str, ...] = ()
    gpu_driver: str | None = None
    gpu_fault: str | None = None  # why a GPU that the host has cannot be used
    fleet_id: str | None = None  # tells a fleet's hosts apart, and says nothing about them


class ArmSpec(Record):
    """One arm as the user asked for it."""

    name: str
    model: str | None = None
    quant: str | None = None
    engine: str | None = None
    url: str | None = None
    launch: str | None = None
    settings: Settings = Settings()
    protocol: Protocol = Protocol()

    @property
    def for_engine(self) -> "ArmSpec":
        """Return what the engine gets to know. Arms that agree in it can share one."""
        return self.but(name="", protocol=Protocol())


class Arm(Record):
    """One value for every factor but the order."""

    requested: ArmSpec
    model: str  # its name on the hub, on disk or on the server
    weights: Weights | None  # of someone else's server, known only on Ollama
    draft: Weights | None = None
    engine: Build
    template_sha256: str | None
    # A fixed `question`, and the same `with tools`, as rendered. They hold no suite's text.
    sample_prompts: dict[str, str] = {}
    sent: Settings  # the requested settings, with our defaults filled in
    spelling: dict[str, tuple[str, ...]]  # the request fields that carry each setting
    effective: dict[str, JsonValue]  # what the engine reports, its own defaults included
    reasoning_tokens: int  # allowed on top of each test's answer budget
    starts_in_reasoning: bool = False  # though the prompt that opens it cannot be seen
    parsers: Parsers = {}  # who reads each part of a reply, where the markup was checked
    knobs: tuple[Finding, ...] = ()  # what probes proved of the settings and the template
    fingerprint: Fingerprint | None = None
    signature: dict[str, str] = {}  # the model and the build that a server's replies name
    failure: str | None = None  # why it would not load
    host: Host | None = None  # if not the round's

    @property
    def name(self) -> str:
        return self.requested.name

    @property
    def is_managed(self) -> bool:
        """Say whether whybench itself loaded its weights, on an engine that it pinned."""
        return self.weights is not None and self.engine.pinned

    @property
    def quant(self) -> str | None:
        """Return the quant of its weights, or else what a server or another tool called it."""
        told = self.engine.reported.get("quant")
        return self.weights.quant if self.weights else str(told) if told else None

    @property
    def concurrency(self) -> int:
        return self.sent.concurrency or 1

    @property
    def has_placebo(self) -> bool:
        """Say whether its engine can be launched in ways that lose nothing and round otherwise."""
        return self.is_managed

    @property
    def is_imported(self) -> bool:
        return self.engine.origin == "imported"

    @property
    def ignored(self) -> tuple[str, ...]:
        """Return the settings that were proved to have no effect."""
        return tuple(knob.subject for knob in self.knobs if knob.verdict == "ignored")

    def budget(self, test: Test) -> int:
        if test.measure == "speed":
            return test.max_tokens
        return self.sent.max_tokens or test.max_tokens + self.reasoning_tokens


class Pass(Record):
    """A sequence of tests on a freshly started, warmed engine."""

    number: int  # from 1, in the order run, over all arms
    arm: str
    order: PassOrder
    repeat: int
    tests: tuple[int, ...]  # indexes into Round.tests()
    stage: Stage | None = None  # of a follow-up
    placebo: int = 0  # the number of a lossless change of the launch, which re-rolls greedy replies
    restarts: bool = True  # else it may go on with the engine of its arm's last pass


class Design(Record):
    """What the passes were planned from."""

    orders: tuple[Order, ...]
    repeats: int
    seed: int
    suspect: str | None = None  # the test that the passes study
    question: Question | None = None  # passes are added in batches until this is settled
    compares: tuple[str, ...] = ()  # the two arms that it follows up, as ROUND:ARM
    threshold: float | None = None  # of a gate, in points
    measure: MeasureName | None = None  # of a bisection
    strict: bool = False  # the gate fails on any exact fall, churn or not


class Round(Record):
    format: int = FORMAT_VERSION
    id: str
    name: str | None
    kind: Kind = "run"
    parents: tuple[str, ...] = ()
    created: ZonedTime
    whybench: str
    rules_sha256: str | None = None  # of the scorers' code; None in format 1 and in an import
    host: Host | None
    design: Design
    arms: tuple[Arm, ...]
    suites: tuple[Suite, ...]
    passes: tuple[Pass, ...]
    judge: Arm | None = None
    # The number of trials that a person graded. A 0 is not saved, as earlier versions refuse it.
    graded_by_person: int = Field(default=0, exclude_if=not_)

    def tests(self) -> list[tuple[Suite, Test]]:
        return [(suite, test) for suite in self.suites for test in suite.tests]

    def label_of(self, arm: str) -> str:
        """Return the short label under which people see the arm of this name."""
        return arm_labels(tuple(each.name for each in self.arms)).get(arm, arm)

    def host_of(self, arm: Arm) -> Host | None:
        return arm.host or self.host

    def with_host(self, arm: Arm) -> Arm:
        """Return the arm with its host filled in, so that it can be compared with any other."""
        return arm.but(host=self.host_of(arm))

    def tests_by_key(self) -> dict[TestKey, Test]:
        return {(suite.name, test.id): test for suite in self.suites for test in suite.tests}

    def test_name(self, key: TestKey) -> str:
        """Return a test's id, with its suite's name if the round has several suites."""
        return "/".join(key) if self.suites[1:] else key[1]

    def reason_to_show(self, trial: "Trial") -> str:
        """Return a trial's reason, unless a server or a scorer may quote private text in it."""
        is_private = any(suite.private for suite in self.suites if suite.name == trial.suite)
        if is_private and trial.outcome != "timeout":
            return f"{trial.outcome} (the suite is private, so the reason is only in trials.jsonl)"
        return trial.why

    def repeat_command(self, arm: Arm | None, *flags: object) -> Command | None:
        """Return the command that runs one arm or all again. An imported round has none."""
        source = f"{self.id}:{arm.name}" if arm and self.arms[1:] else self.id
        return None if self.is_imported else Command.of("round", "--from", source, *flags)

    @property
    def is_imported(self) -> bool:
        """Say whether another tool ran it. That stays true when it is rescored."""
        return any(arm.is_imported for arm in self.arms)

    @property
    def is_follow_up(self) -> bool:
        """Say whether it looked into a question, so that its scores are no result of their own."""
        return self.kind == "follow-up" or bool(self.design.suspect or self.design.compares)

    @property
    def planned_trials(self) -> int:
        return sum(len(planned.tests) for planned in self.passes)


class Timing(Record):
    total_s: float | None = None
    first_token_s: float | None = None
    first_answer_token_s: float | None = None
    prompt_tokens_per_s: float | None = None
    decode_tokens_per_s: float | None = None
    speed_source: Literal["engine", "client"] | None = None


class Trial(Timing, BulkRecord):
    """One test in one pass."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    arm: str
    pass_number: int = Field(alias="pass")
    suite: str
    test: str
    order: PassOrder
    repeat: int
    position: int | None  # from 1
    unbroken: bool = True  # no restart, pause or second try came before it in its pass
    shared: bool = False  # others ran beside it, so its speeds and telemetry are not its own
    requests_since_start: int | None  # that this engine process had served, its warm-up included
    started: ZonedTime | None
    outcome: Outcome
    stop_reason: StopReason | None
    score: float | None
    answer: str | None
    why: str
    checks: tuple[Grade, ...] = ()
    # Only where a person gave the grade above: the one that its scorer or judge gave.
    scorer_grade: Grade | None = Field(default=None, exclude_if=not_)
    reply: str
    reasoning: str
    calls: tuple[ToolCall, ...] = ()
    turns: tuple[Message, ...] = ()  # the whole conversation, if it took more than one reply
    first_attempt: Grade | None = None  # if the protocol had the model try again
    tokens: tuple[str, ...] = ()  # the reply as it was streamed, where quants are compared
    logprobs: tuple[tuple[float, ...], ...] = ()  # by option as shown, or of the target; by token
    looped: bool
    flags: tuple[Flag, ...] = ()
    prompt_sha256: str | None  # of the prompt as the engine rendered it
    request_sha256: str | None
    sampler_seed: int | None
    max_tokens: int | None
    prompt_tokens: int | None
    cached_tokens: int | None
    completion_tokens: int | None
    reasoning_tokens: int | None = None
    drafted_tokens: int | None = None
    accepted_tokens: int | None = None
    telemetry: Telemetry

    @property
    def key(self) -> tuple[int, str, str]:
        return self.pass_number, self.suite, self.test

    @property
    def test_key(self) -> TestKey:
        return self.suite, self.test

    @property
    def has_reply(self) -> bool:
        return self.outcome not in ("error", "timeout", "overflow")

    @property
    def grade(self) -> Grade:
        return Grade(**{name: getattr(self, name) for name in Grade.model_fields})

    @property
    def by_scorer(self) -> "Trial":
        """Return the trial as it would be if no person had graded it."""
        return self.but(**dict(self.scorer_grade), scorer_grade=None) if self.scorer_grade else self


@dataclass(frozen=True, eq=False)
class LoadedRound:
    """A saved round, read into memory. It is all that an analysis gets to see."""

    folder: str
    record: Round
    trials: Sequence[Trial]
    running: bool = False
    sealed: bool = True
    stopped: bool = False  # cleanly, by its deadline
    altered: Sequence[str] = ()  # the files that differ from their seal
    damaged_lines: Sequence[int] = ()  # of its trials, which `resume` has yet to make up for
    # By arm: the fingerprints that its server gave after its passes.
    retaken: Mapping[str, Sequence[Fingerprint]] = field(default_factory=dict)
