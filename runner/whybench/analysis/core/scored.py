"""A round's scores without their text: all that later rounds need to know of it."""

from collections.abc import Iterable
from typing import NamedTuple

from whybench.analysis.core.factors import factors_of
from whybench.analysis.core.models import bare_name
from whybench.analysis.core.replies import is_deterministic, reply_of
from whybench.records.digest import digest
from whybench.records.round import Arm, Round, Trial
from whybench.records.settings import Record

UNORDERED = ("standalone", "unknown")


class ScoredTrial(NamedTuple):
    suite: str
    test: str
    prompt: str  # a hash of what the test says
    sequence: str | None  # a hash of its pass's order of tests; None after a break in the pass
    score: float
    stalled: bool
    sampler_seed: int | None
    reply: str | None  # a hash, if the arm's replies are not meant to repeat


class ArmScores(Record):
    model: str
    identity: str  # equal for arms that ran in just the same way
    trials: list[ScoredTrial]


class RoundScores(Record):
    id: str
    arms: dict[str, ArmScores]


def scores_of(
    record: Round, trials: Iterable[Trial], arms: Iterable[Arm] | None = None
) -> RoundScores:
    """Return the scores of all arms, or of some. The trials are read one at a time."""
    tests = record.tests_by_key()
    prompts = {key: short_hash(test.texts) for key, test in tests.items() if test.counts}
    wanted = {arm.name: arm for arm in arms or record.arms}
    sequences = {
        planned.number: short_hash(() if planned.order in UNORDERED else planned.tests)
        for planned in record.passes
        if planned.arm in wanted
    }
    rows: dict[str, list[ScoredTrial]] = {name: [] for name in wanted}
    for trial in trials:
        if trial.score is not None and (prompt := prompts.get(trial.test_key)):
            row = ScoredTrial(
                *trial.test_key,
                prompt=prompt,
                sequence=sequences.get(trial.pass_number, "") if trial.unbroken else None,
                score=trial.score,
                stalled=trial.outcome == "stalled",
                sampler_seed=trial.sampler_seed,
                reply=None if is_deterministic(wanted[trial.arm]) else short_hash(reply_of(trial)),
            )
            rows[trial.arm].append(row)
    scores = {
        name: ArmScores(
            model=bare_name(arm.model),
            identity=short_hash([_setup(record, arm), list(tests)]),
            trials=rows[name],
        )
        for name, arm in wanted.items()
    }
    return RoundScores(id=record.id, arms=scores)


def short_hash(content: object) -> str:
    return digest(content)[:16]


def _setup(record: Round, arm: Arm) -> object:
    factors = {name: value for name, value in factors_of(record, arm).items() if name != "runner"}
    # Behind someone else's server, the address is all that tells two models of one name apart.
    return factors, None if arm.is_managed else (arm.requested.url, arm.requested.launch)
