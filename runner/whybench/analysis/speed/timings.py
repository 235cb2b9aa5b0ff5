"""Which of an arm's trials count towards a study of speed, and their readings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import attrgetter
from statistics import median_low

from more_itertools import map_reduce

from whybench.analysis.core.scores import known_median
from whybench.analysis.speed.results import METRICS, Metric, Speeds
from whybench.analysis.stats.estimates import BlockRun
from whybench.records.round import Arm, Round, Trial
from whybench.records.suite import TestKey


class Timings:
    def __init__(self, record: Round, arm: Arm, trials: Iterable[Trial]) -> None:
        self.arm = arm
        self._lengths = speed_tests(record)
        self._trials = map_reduce(trials, lambda trial: trial.test_key)
        self._counted = {
            key: [trial for trial in self._trials.get(key, ()) if not _flaw(trial, length)]
            for key, length in self._lengths.items()
        }
        self.values = {
            key: {metric: _readings(own, metric) for metric in METRICS}
            for key, own in self._counted.items()
        }
        counted = [trial for own in self._counted.values() for trial in own]
        self.acceptance_rate = _acceptance_rate(counted)
        # Of the generated tokens, those that came from a draft.
        generated = sum(trial.completion_tokens or 0 for trial in counted)
        self.drafted_share = sum(trial.accepted_tokens or 0 for trial in counted) / (generated or 1)

    def prompt_tokens(self, test: TestKey) -> int | None:
        trials = self._counted[test] or self._trials.get(test, [])
        known = [trial.prompt_tokens for trial in trials if trial.prompt_tokens]
        return median_low(known) if known else None

    def rows(self) -> list[Speeds]:
        return [self._row(key) for key in self._lengths if key in self._trials]

    def _row(self, key: TestKey) -> Speeds:
        flaws = (_flaw(trial, self._lengths[key]) for trial in self._trials[key])
        return Speeds(
            arm=self.arm.name,
            suite=key[0],
            test=key[1],
            prompt_tokens=self.prompt_tokens(key),
            completion_tokens=self._lengths[key],
            trials=len(self._counted[key]),
            left_out=Counter(filter(None, flaws)),
            acceptance_rate=_acceptance_rate(self._counted[key]),
            **{metric: known_median(own.values()) for metric, own in self.values[key].items()},
        )


def speed_tests(record: Round) -> dict[TestKey, int]:
    """Return the speed tests, each with the number of tokens that it generates."""
    return {
        (s.name, test.id): test.max_tokens for s, test in record.tests() if test.measure == "speed"
    }


def _flaw(trial: Trial, length: int) -> str | None:
    if trial.outcome == "overflow" or trial.stop_reason == "context":
        return "too long for the context"
    if trial.outcome in ("error", "timeout"):
        return trial.outcome
    if trial.completion_tokens != length:
        return "not the full token count"
    if "truncated" in trial.flags:
        return "prompt cut"
    if "slept" in trial.flags:
        return "host slept"
    # With no reply, it is llama-bench's prompt test, which reads its depth before the clock starts.
    return "cache hit" if trial.cached_tokens and length else None


def _readings(trials: Sequence[Trial], metric: Metric) -> dict[BlockRun, float]:
    if metric != "decode_tokens_per_s":
        # A server that is silent about its cache may have skipped the prompt.
        trials = [t for t in trials if t.cached_tokens == 0 or t.speed_source == "engine"]
    read = attrgetter(f"telemetry.{metric}" if metric == "joules_per_token" else metric)
    return {(trial.repeat, trial.order): value for trial in trials if (value := read(trial))}


def _acceptance_rate(trials: Sequence[Trial]) -> float | None:
    known = [trial for trial in trials if trial.accepted_tokens is not None]
    drafted = sum(trial.drafted_tokens or 0 for trial in known)
    return sum(trial.accepted_tokens or 0 for trial in known) / drafted if drafted else None
