"""What a comparison finds. With --json, this is what is printed. Changes are B minus A."""

from dataclasses import dataclass
from typing import Literal

from whybench.analysis.core.differences import Change
from whybench.records.finding import Command, Finding, Verdict
from whybench.records.settings import Record

ChangePart = Literal["added", "removed", "scorer", "behaviour"]
ChangePattern = Literal[
    "unchanged",  # the same replies
    "wording",  # other replies, and the same score on every test
    "noise",
    "unrepeated",  # greedy replies differ, and no rerun shows whether they vary by themselves
    "volatile",  # one test, whose score varies within a round too
    "localised",
    "broad-drift",
    "undecided",
]


class SideSummary(Record):
    round: str  # its id
    arm: str
    label: str
    score: float | None
    altered: tuple[str, ...]  # the round's files that differ from their seal


class Delta(Record):
    """In points. The four parts sum to the total. All are None if a side has no score."""

    total: float | None = None
    added: float | None = None  # from tests that only B scored
    removed: float | None = None  # from tests that only A scored
    scorer: float | None = None  # from grading the same replies in another way
    behaviour: float | None = None  # from different replies


class Mover(Record):
    """What one test gives to one part of the change."""

    test: str
    part: ChangePart
    points: float
    a: float | None  # its mean score, from 0 to 1
    b: float | None
    left_out: bool = False  # both suites have it, but one side has no score for it


class Divergence(Record):
    """Where two replies to one test part. The texts are None for a private suite."""

    test: str
    within: Literal["reasoning", "reply"]
    at: int  # the characters that they share
    before: str | None
    a: str | None
    b: str | None


class Passage(Record):
    """A place where the two sides' sample prompts differ. A side that lacks it has no text."""

    sample: str
    a: str
    b: str


class PromptChange(Record):
    """How the prompts differ, as the models saw them."""

    tests: int  # whose prompt differs
    shared_tests: int
    example: str | None  # one of those tests
    tokens: tuple[int, int] | None  # of its two prompts
    passages: tuple[Passage, ...]


class Behaviour(Record):
    tests: int  # that both sides scored
    replies_changed: int  # of these tests
    exact: bool  # there is no run-to-run noise
    pattern: ChangePattern
    interval: tuple[float, float]  # 95%, for run-to-run noise on this suite
    interval_for_like_tests: tuple[float, float]
    repeats_needed: int | None  # where it is undecided
    inseparable: tuple[str, ...]  # tests whose change may be the scorer's


class Measure(Record):
    """Speed, tokens or memory on the shared tests."""

    name: Literal["speed", "tokens", "memory"]
    a: float
    b: float
    change: float  # as a share of A
    interval: tuple[float, float] | None  # 95%; None with too few passes
    verdict: Verdict  # of the change; `confounded` if it is real and its cause is open
    causes: dict[str, Verdict]  # each candidate's verdict
    summary: str


class Experiment(Record):
    """The follow-up that would settle what is open."""

    arms: tuple[str, ...]  # of its next batch
    tests: int
    trials: int  # that it is likely to take in all
    seconds: float | None
    command: Command


@dataclass(frozen=True)
class GateRule:
    threshold: float  # in points
    strict: bool = False  # any exact fall beyond it fails, churn or not


class Gate(Record):
    verdict: Literal["pass", "fail", "undecided", "untrusted"]
    exit_code: int
    threshold: float
    bounds: tuple[float, float] | None  # of behaviour, each one-sided at 95%
    repeats_needed: int | None = None
    summary: str
    next: tuple[Command, ...] = ()


class Explanation(Record):
    a: SideSummary
    b: SideSummary
    changed: tuple[str, ...]  # the factors that differ
    unknown: tuple[str, ...]  # the factors that may differ, since a side does not record them
    delta: Delta  # the change of score, split into parts
    findings: tuple[Finding, ...]
    changes: tuple[Change, ...]  # the two values of each factor that differs
    movers: tuple[Mover, ...]  # largest first
    behaviour: Behaviour | None  # None if no test has a score on both sides
    divergences: tuple[Divergence, ...]
    prompts: PromptChange | None = None
    measures: tuple[Measure, ...]
    warnings: tuple[str, ...]
    follow_up: str | None  # the id of the round that the causes rest on
    experiment: Experiment | None
    gate: Gate | None = None
    other_arms: tuple["Explanation", ...] = ()  # further pairs, where arms were paired by name
