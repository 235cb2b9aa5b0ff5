"""Over the saved rounds of a suite, whatever their models: which tests move, and which stall."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

from whybench.analysis.core.scored import RoundScores, short_hash
from whybench.analysis.published import is_published
from whybench.records.outline import Outline
from whybench.records.round import Round
from whybench.records.settings import Record
from whybench.records.suite import Suite, TestKey

MIN_ROUNDS = 3
MAX_TESTS = 50  # of one suite that are listed


class HistoryRow(Record):
    test: str
    runs: int
    score: float  # the mean, out of 100
    movement_share: float  # of the suite's variance over all runs
    stalls: int
    stall_rate: float
    models_stalled: int


class SuiteHistory(Record):
    suite: str
    rounds: int
    is_whole: bool  # or else older rounds were left unread
    models: int
    test_count: int
    tests: tuple[HistoryRow, ...]  # those that moved or stalled, the largest share first


@dataclass
class _Tally:
    scores: list[float] = field(default_factory=list)
    stalls: Counter[str] = field(default_factory=Counter)  # by model

    @property
    def variance(self) -> float:
        if len(set(self.scores)) == 1:
            return 0
        mean = fmean(self.scores)
        return sum((score - mean) ** 2 for score in self.scores) / (len(self.scores) - 1)


def shares_a_history(record: Round, other: Outline) -> bool:
    """Say whether two rounds ran one suite. Follow-ups pick tests, and rescoring runs none."""
    both: tuple[Round | Outline, ...] = record, other
    if any(r.is_follow_up or r.kind == "rescored" or is_published(r) for r in both):
        return False
    return bool({suite.name for suite in record.suites} & {suite.name for suite in other.suites})


def suite_histories(
    record: Round, rounds: Iterable[RoundScores], *, is_whole: bool = True
) -> list[SuiteHistory]:
    """Return the history of each suite of `record`. The rounds are read one at a time."""
    prompts = {key: short_hash(test.texts) for key, test in record.tests_by_key().items()}
    tallies: defaultdict[TestKey, _Tally] = defaultdict(_Tally)
    sources: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for round_id, arm in ((scores.id, arm) for scores in rounds for arm in scores.arms.values()):
        for trial in arm.trials:
            if prompts.get(key := (trial.suite, trial.test)) == trial.prompt:
                tallies[key].scores.append(trial.score)
                if trial.stalled:
                    tallies[key].stalls[arm.model] += 1
                sources[trial.suite].add((round_id, arm.model))
    histories = (
        SuiteHistory(
            suite=suite.name,
            rounds=len({round_id for round_id, _ in sources[suite.name]}),
            is_whole=is_whole,
            models=len({model for _, model in sources[suite.name]}),
            test_count=sum(name == suite.name for name, _ in tallies),
            tests=_rows(suite, tallies)[:MAX_TESTS],
        )
        for suite in record.suites
    )
    return [each for each in histories if each.rounds >= MIN_ROUNDS and each.tests]


def _rows(suite: Suite, tallies: dict[TestKey, _Tally]) -> list[HistoryRow]:
    ran = [(test, own) for test in suite.tests if (own := tallies.get((suite.name, test.id)))]
    movements = [test.points**2 * tally.variance for test, tally in ran]
    total = sum(movements) or 1
    rows = [
        HistoryRow(
            test=test.id,
            runs=len(tally.scores),
            score=100 * fmean(tally.scores),
            movement_share=movement / total,
            stalls=tally.stalls.total(),
            stall_rate=tally.stalls.total() / len(tally.scores),
            models_stalled=len(tally.stalls),
        )
        for (test, tally), movement in zip(ran, movements, strict=True)
        if movement or tally.stalls
    ]
    return sorted(rows, key=lambda row: (-row.movement_share, -row.stall_rate))
