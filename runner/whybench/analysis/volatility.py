"""Which tests carry the variance, in a round and over all saved rounds of the same arm."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median_low

import scipy
from more_itertools import map_reduce

from whybench.analysis.core.factors import factors_of
from whybench.analysis.core.replies import is_deterministic, replies_of, reply_of
from whybench.analysis.stats.estimates import ALPHA, holm
from whybench.records.finding import Finding
from whybench.records.round import Arm, LoadedRound, Round, Trial
from whybench.records.suite import TestKey
from whybench.units import count

DEPARTURE = 0.25  # from a test's usual score
STEADY_RATE = 0.05  # of departures that a steady test may show
MIN_RUNS = 5
ENOUGH_RUNS = 20  # to flag a coin flip nearly always
PRIOR_RUNS = 2  # at the suite's mean variance, added to each test's own
MAX_OPEN = 20
UNORDERED = ("standalone", "unknown")
Row = tuple[str, int, Trial]  # a round's id, a number for the sequence of tests, and a trial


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

    @property
    def departures(self) -> int:
        return sum(map(_departures, self.reruns))

    @property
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
    record: Round, arm: Arm, trials: Sequence[Trial], history: Sequence[LoadedRound]
) -> list[Finding]:
    """Return a finding for each test that departed from its usual score."""
    if record.design.compares:  # its tests were picked by their earlier scores
        return []
    own = _gather([(record, trials)], arm)
    kin = [
        (other.record, [trial for trial in other.trials if trial.arm in names])
        for other in history
        if (names := same_arms(record, arm, other.record))
    ]
    pooled = _gather([(record, trials), *kin], arm) if kin else own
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
    evidence = {"test": name, **_figures(runs), "variance_share": share, "p": p}
    evidence |= {"rounds": len(runs.rounds), "this_round": own and _figures(own)}
    verdict, summary, command = "found", f"Test {name} is volatile: {seen}", None
    if p > ALPHA:
        verdict, summary = "undecided", f"Test {name} may be volatile: {seen}"
        # Without sampling, any departure is news.
        evidence["notable"] = is_deterministic(arm)
        if runs.size < ENOUGH_RUNS and is_deterministic(arm):
            command = record.repeat_command(arm, "--order", "fixed", "--repeats", ENOUGH_RUNS)
    return Finding(
        topic="volatile",
        subject=key[1],
        arm=arm.name,
        verdict=verdict,
        summary=summary,
        evidence=evidence,
        next=command,
    )


def _figures(runs: _Reruns) -> dict[str, float]:
    return {"runs": runs.size, "departures": runs.departures, "stall_rate": runs.stall_rate}


def _departures(scores: Sequence[float]) -> int:
    usual = median_low(scores)
    return sum(round(abs(score - usual), 9) >= DEPARTURE for score in scores)  # 5 marks of 20 count


def _chance(departures: int, runs: int) -> float:
    """Return the chance that a steady test departs so often."""
    if runs < MIN_RUNS or not departures:
        return 1
    return float(scipy.special.bdtrc(departures - 1, runs, STEADY_RATE))


def _shares(tests: dict[TestKey, _Reruns]) -> dict[TestKey, float]:
    """Return each test's share of the variance, shrunk so that a few lucky ones do not lead."""
    mean = fmean(runs.squares / runs.df for runs in tests.values())
    shrunk = {
        key: (PRIOR_RUNS * mean + runs.squares) / (PRIOR_RUNS + runs.df)
        for key, runs in tests.items()
    }
    total = sum(shrunk.values())
    return {key: variance / total for key, variance in shrunk.items()}


def _gather(rounds: Sequence[tuple[Round, Sequence[Trial]]], arm: Arm) -> dict[TestKey, _Reruns]:
    """Return the tests that ran twice or more after the same tests."""
    tests: defaultdict[TestKey, _Reruns] = defaultdict(_Reruns)
    rows = _in_repeated_sequences(rounds)
    for round_id, sequence, trial in rows if is_deterministic(arm) else _distinct_draws(rows):
        key = trial.test_key
        tests[key].scores[sequence].append(trial.score or 0)
        tests[key].stalls[sequence] += trial.outcome == "stalled"
        tests[key].rounds.add(round_id)
    return {key: runs for key, runs in tests.items() if runs.reruns}


def _distinct_draws(rows: Sequence[Row]) -> Iterator[Row]:
    """Yield sampled runs once for each draw. Equal seeds are one draw only if their replies are."""
    by_seed = map_reduce(rows, lambda row: (row[1], row[2].test_key, row[2].sampler_seed))
    seen: set[Hashable] = set()
    for (_, key, seed), alike in by_seed.items():
        trials = [trial for _, _, trial in alike]
        if seed is None or len(replies_of(trials)) > 1:
            yield from alike
        elif (draw := (key, seed, reply_of(trials[0]))) not in seen:
            seen.add(draw)
            yield alike[0]


def _in_repeated_sequences(rounds: Sequence[tuple[Round, Sequence[Trial]]]) -> list[Row]:
    """Return the scored trials whose test ran more than once in that sequence."""
    numbers: dict[tuple[int, ...], int] = {}
    rows = []
    for record, trials in rounds:
        counted = {key for key, test in record.tests_by_key().items() if test.counts}
        sequences = {
            p.number: numbers.setdefault(() if p.order in UNORDERED else p.tests, len(numbers))
            for p in record.passes
        }
        rows += [
            (record.id, sequences.get(trial.pass_number, -1), trial)
            for trial in trials
            if trial.score is not None and trial.unbroken and trial.test_key in counted
        ]
    times = Counter((sequence, trial.suite, trial.test) for _, sequence, trial in rows)
    return [row for row in rows if times[row[1], row[2].suite, row[2].test] > 1]


def same_arms(record: Round, arm: Arm, other: Round) -> set[str]:
    """Return the names of the arms of another round that ran just as this arm did."""
    # A rescored round shares its trials with its parent, and an imported one may be anything.
    if record.kind not in ("run", "follow-up") or other.kind != "run" or other.id == record.id:
        return set()
    if record.design.compares or other.is_follow_up:
        return set()
    wanted = _identity(record, arm)
    return {each.name for each in other.arms if _identity(other, each) == wanted}


def _identity(record: Round, arm: Arm) -> object:
    factors = {name: value for name, value in factors_of(record, arm).items() if name != "runner"}
    # Behind someone else's server, the address is all that tells two models of one name apart.
    server = None if arm.is_managed else (arm.requested.url, arm.requested.launch)
    return factors, server, list(record.tests_by_key())
