"""Which tests carry the variance, in a round and over all saved rounds of the same arm."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, median_low
from typing import cast

from more_itertools import map_reduce

from whybench.analysis.core.replies import is_deterministic
from whybench.analysis.core.scored import ArmScores, RoundScores, ScoredTrial, scores_of
from whybench.analysis.stats.estimates import ALPHA, holm
from whybench.analysis.stats.proportions import binomial_tail
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.records.outline import Outline
from whybench.records.round import Arm, Round, Trial
from whybench.records.suite import TestKey
from whybench.units import count

DEPARTURE = 0.25  # from a test's usual score
STEADY_RATE = 0.05  # of departures that a steady test may show
MIN_RUNS = 5
ENOUGH_RUNS = 20  # to flag a coin flip nearly always
PRIOR_RUNS = 2  # at the suite's mean variance, added to each test's own
MAX_OPEN = 20
Row = tuple[str, ScoredTrial]  # with its round's id


@dataclass
class _Reruns:
    """One test's scores, by what ran before it. Across those, an order effect would count too."""

    scores: defaultdict[Hashable, list[float]] = field(default_factory=lambda: defaultdict(list))
    stalls: Counter[Hashable] = field(default_factory=Counter)
    rounds: set[str] = field(default_factory=set)

    @property
    def reruns(self) -> list[list[float]]:
        return [scores for scores in self.scores.values() if scores[1:]]

    @property
    def size(self) -> int:
        return sum(map(len, self.reruns))

    @property
    def df(self) -> int:
        return self.size - len(self.reruns)

    @cached_property
    def departures(self) -> int:
        return sum(map(_departures, self.reruns))

    @cached_property
    def squares(self) -> float:
        means = [(scores, fmean(scores)) for scores in self.reruns]
        return sum((score - mean) ** 2 for scores, mean in means for score in scores)

    @property
    def stall_rate(self) -> float:
        return sum(n for key, n in self.stalls.items() if self.scores[key][1:]) / self.size


def is_volatile(scores: Iterable[float]) -> bool:
    """Say whether reruns of a test are far from its usual score more often than one in twenty."""
    runs = list(scores)
    return _chance(_departures(runs), len(runs)) <= ALPHA


def volatile_findings(
    record: Round, arm: Arm, trials: Sequence[Trial], history: Sequence[RoundScores]
) -> list[Finding]:
    """Return a finding for each test that departed from its usual score."""
    if record.design.compares:  # its tests were picked by their earlier scores
        return []
    if not history and len({trial.test_key for trial in trials}) == len(trials):
        return []  # no test ran twice
    scores = scores_of(record, trials, [arm]).arms[arm.name]
    kin = [
        (r.id, old) for r in history for old in r.arms.values() if old.identity == scores.identity
    ]
    own = _gather([(record.id, scores)], arm)
    pooled = _gather([(record.id, scores), *kin], arm) if kin else own
    varying = [key for key, runs in pooled.items() if runs.departures]
    if not varying:
        return []
    shares = _shares(pooled)
    varying.sort(key=lambda key: -shares[key])
    chances = holm([_chance(pooled[key].departures, pooled[key].size) for key in varying])
    findings = [
        _finding(record, arm, key, pooled[key], own.get(key), shares[key], p)
        for key, p in zip(varying, chances, strict=True)
    ]
    found = [finding for finding in findings if finding.verdict == "found"]
    return [*found, *[finding for finding in findings if finding.verdict != "found"][:MAX_OPEN]]


def _finding(
    record: Round,
    arm: Arm,
    key: TestKey,
    runs: _Reruns,
    own: _Reruns | None,
    share: float,
    p: float,
) -> Finding:
    name = record.test_name(key)
    over = f" over {len(runs.rounds)} rounds" if len(runs.rounds) > 1 else ""
    seen = f"its score was far from the usual one in {runs.departures} of "
    seen += f"{count(runs.size, 'run')}{over}"
    seen += (
        f", and it did not finish in {runs.stall_rate:.0%} of all runs" if runs.stall_rate else ""
    )
    seen += f". It causes {share:.0%} of the variance between runs."
    evidence = cast(Evidence, _figures(runs)) | {"test": name, "variance_share": share, "p": p}
    evidence |= {"rounds": len(runs.rounds), "this_round": _figures(own) if own else None}
    verdict: Verdict = "found"
    summary, command = f"Test {name} is volatile: {seen}", None
    if p > ALPHA:
        verdict, summary = "undecided", f"Test {name} may be volatile: {seen}"
        # Without sampling, any departure is news, until a long history has shown it to be rare.
        evidence["notable"] = is_deterministic(arm) and runs.departures >= STEADY_RATE * runs.size
        if runs.size < ENOUGH_RUNS and is_deterministic(arm):
            command = record.repeat_command(arm, "--order", "fixed", "--repeats", ENOUGH_RUNS)
    return Finding.of("volatile", key[1], verdict, summary, command, arm.name, **evidence)


def _figures(runs: _Reruns) -> dict[str, float]:
    return {"runs": runs.size, "departures": runs.departures, "stall_rate": runs.stall_rate}


def _departures(scores: Sequence[float]) -> int:
    usual = median_low(scores)
    times = Counter(scores)
    # Rounded, so that 5 marks of 20 count.
    return sum(n for score, n in times.items() if round(abs(score - usual), 9) >= DEPARTURE)


def _chance(departures: int, runs: int) -> float:
    """Return the chance that a steady test departs so often."""
    if runs < MIN_RUNS or not departures:
        return 1
    return binomial_tail(departures, runs, STEADY_RATE)


def _shares(tests: dict[TestKey, _Reruns]) -> dict[TestKey, float]:
    """Return each test's share of the variance, shrunk so that a few lucky ones do not lead."""
    mean = fmean(runs.squares / runs.df for runs in tests.values())
    shrunk = {
        key: (PRIOR_RUNS * mean + runs.squares) / (PRIOR_RUNS + runs.df)
        for key, runs in tests.items()
    }
    total = sum(shrunk.values())
    return {key: variance / total for key, variance in shrunk.items()}


def _gather(rounds: Sequence[tuple[str, ArmScores]], arm: Arm) -> dict[TestKey, _Reruns]:
    """Return the tests that ran twice or more after the same tests."""
    tests: defaultdict[TestKey, _Reruns] = defaultdict(_Reruns)
    rows = [(at, t) for at, scores in rounds for t in scores.trials if t.sequence is not None]
    times = Counter((trial.sequence, trial.suite, trial.test) for _, trial in rows)
    rows = [(at, t) for at, t in rows if times[t.sequence, t.suite, t.test] > 1]
    for round_id, trial in rows if is_deterministic(arm) else _distinct_draws(rows):
        runs = tests[trial.suite, trial.test]
        runs.scores[trial.sequence].append(trial.score)
        runs.stalls[trial.sequence] += trial.stalled
        runs.rounds.add(round_id)
    return {key: runs for key, runs in tests.items() if runs.reruns}


def _distinct_draws(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield sampled runs once for each draw. Equal seeds are one draw only if their replies are."""
    by_seed = map_reduce(rows, lambda r: (r[1].sequence, r[1].suite, r[1].test, r[1].sampler_seed))
    seen: set[Hashable] = set()
    for (_, suite, test, seed), alike in by_seed.items():
        replies = {trial.reply for _, trial in alike}
        if seed is None or len(replies) > 1:
            yield from alike
        elif (draw := (suite, test, seed, *replies)) not in seen:
            seen.add(draw)
            yield alike[0]


def may_pool(record: Round, other: Outline) -> bool:
    """Say whether another round may have run an arm of this one in just the same way."""
    # A rescored round shares its trials with its parent, and an imported one may be anything.
    if record.kind not in ("run", "follow-up") or other.kind != "run" or other.id == record.id:
        return False
    if record.design.compares or other.is_follow_up:
        return False
    if [suite.name for suite in record.suites] != [suite.name for suite in other.suites]:
        return False
    return bool({arm.model for arm in record.arms} & {arm.model for arm in other.arms})
