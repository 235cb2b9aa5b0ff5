"""A finding: what an analysis or a probe concluded, its evidence, and the command to run next."""

import shlex
from pathlib import Path
from typing import Literal, Self, Unpack

from pydantic import JsonValue, model_serializer, model_validator
from typing_extensions import TypedDict

from whybench.records.settings import Record

Topic = Literal[
    "cause",
    "ability",
    "speed",
    "position",
    "carry-over",
    "volatile",
    "host",
    "contamination",
    "fragility",
    "knob",
    "template",
    "fingerprint",
]
SettingVerdict = Literal["applied", "ignored", "unverified"]
Verdict = Literal[
    "found", "implicated", "confounded", "undecided", "ruled-out", "not-measured", SettingVerdict
]
Number = int | float


class Command(Record):
    """A whybench command to propose. It becomes a line for a shell only when it is printed."""

    arguments: tuple[str, ...]
    seconds: float | None = None  # that it is likely to take

    @classmethod
    def of(cls, *arguments: object) -> Self:
        return cls(arguments=map(str, arguments))

    def taking(self, seconds: float | None) -> Self:
        return self.but(seconds=seconds)

    def in_folder(self, results: Path) -> Self:
        """Return the command with `--results`, unless that is the folder it would look in."""
        if results.resolve() == Path("results").resolve():
            return self
        return self.but(arguments=(*self.arguments, "--results", str(results)))

    def __str__(self) -> str:
        return shlex.join(["whybench", *self.arguments])

    @model_serializer
    def _as_text(self) -> str:
        return str(self)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        return {"arguments": shlex.split(value)[1:]} if isinstance(value, str) else value


class ProbeEvidence(TypedDict, total=False):
    """What a probe of a setting saw. Rounds store this, so a key can never be taken away."""

    value: str
    method: str
    sent_by_default: bool  # whybench sent the value, and the user did not set it
    fields: list[str]  # of a request, which the server reads
    dropped: list[str]  # and those that it does not
    lines: list[str]  # by which two rendered prompts differ
    contrast: str
    probes: int
    changed: int
    control_changed: int
    p_value: Number
    length_ratio: Number
    prompt_tokens: int | list[int]
    tokens: int
    not_likeliest: int
    cap: int
    caps: list[int]
    stop: str
    stops: list[str]
    cached_tokens: int
    drafted_tokens: int | None
    accepted_tokens: int | None
    reported: JsonValue
    prompt: str
    default: str | bool | None
    same_as: list[str]
    observed: bool
    parts: dict[str, SettingVerdict]
    answered: str
    bos_count: int
    example: str


_ReservedWords = TypedDict("_ReservedWords", {"in": Number, "with": str}, total=False)


class Evidence(ProbeEvidence, _ReservedWords, total=False):
    """The figures behind a finding. Each topic uses a few of these keys."""

    # These decide how a finding is shown.
    notable: bool  # it gets a sentence of its own, although nothing was found
    measured: bool
    test: str  # the one test that it is about
    arms: list[str]  # that a study compared
    answer: str  # of a study of a suspect
    assumed_same: list[str]  # the factors that a server does not report
    # Any topic.
    exact: bool
    p: Number | None
    change: Number
    margin: Number
    interval: list[Number]
    tests: int | list[str]
    trials: int
    model: str
    next_seconds: int  # that the proposed command is likely to take
    # Causes.
    points: Number
    reason: str
    causes: dict[str, Verdict]
    replies_changed: list[str]
    interaction: bool
    follow_up: str
    reproduced: bool
    repeats_needed: int | None
    added: list[str]
    removed: list[str]
    out: Number
    # Ability.
    basis: str
    churn: bool  # replies changed in a way that looks like re-rolling
    beyond_churn: bool  # of a cause: it moved the score by more than re-rolling does
    is_break: bool  # and greedy replies showed that, with no need for fresh draws
    stall_points: Number
    judge_noise: Number | None  # the standard deviation of one grade, in points
    # Order and volatility.
    orders: int
    differing: list[str]
    candidate: str
    after: str | None
    from_position: int
    means: dict[str, float]
    runs: int | dict[str, int]
    passes: int
    passes_needed: int
    source: str | None
    departures: int
    stall_rate: Number
    variance_share: Number
    rounds: int
    this_round: dict[str, Number] | None
    # Fingerprints.
    gap: Number | None
    rounding_gap: Number | None  # what a placebo gave
    rounding: bool  # the probabilities differ, and by no more than rounding
    # The host.
    sensor: str
    sensors: dict[str, Verdict]
    low: Number
    high: Number
    a: Number
    b: Number
    share: Number
    slept_s: Number
    # Speed.
    factors: list[str]
    blocks: int
    ratios: list[JsonValue]
    acceptance_rates: dict[str, float | None]
    bits_per_weight: dict[str, float | None]
    decode_tokens_per_s: dict[str, list[str]]
    prompt_tokens_per_s: dict[str, list[str]]
    reversal: bool
    # A quant ladder, and a fragility grid.
    top: str
    score_change: Number | None
    score_change_interval: list[float] | None
    identical_share: Number | None
    drift: Number | None
    band: list[float]
    fragile: int
    rerun: JsonValue
    excess: Number | None
    excess_interval: list[float] | None
    # Contamination.
    variants: JsonValue
    suites: JsonValue
    lost: list[str]
    recalled: list[str]
    guessable: int
    canaries: dict[str, str]
    heuristic: bool
    likely: str | None
    fell: list[str]
    held: list[str]


class Finding(Record):
    topic: Topic
    subject: str
    arm: str | None = None
    verdict: Verdict
    summary: str  # the finding in words
    evidence: Evidence = {}
    next: Command | None = None  # the command that would settle or follow it up

    @classmethod
    def of(
        cls,
        topic: Topic,
        subject: str,
        verdict: Verdict,
        summary: str,
        next: Command | None = None,
        arm: str | None = None,
        **evidence: Unpack[Evidence],
    ) -> Self:
        """Make a finding whose keys of evidence are checked by their types."""
        return cls(
            topic=topic,
            subject=subject,
            arm=arm,
            verdict=verdict,
            summary=summary,
            evidence=evidence,
            next=next,
        )

    def proposing(self, command: Command | None) -> Self:
        """Return it with this next command, whose time goes in the evidence to reach the JSON."""
        if not command or command.seconds is None:
            return self.but(next=command)
        evidence = self.evidence | {"next_seconds": round(command.seconds)}
        return self.but(next=command, evidence=evidence)

    @property
    def is_of_a_default(self) -> bool:
        """Say whether it is about a value that whybench sent, and the user did not set."""
        return self.evidence.get("sent_by_default", False)
