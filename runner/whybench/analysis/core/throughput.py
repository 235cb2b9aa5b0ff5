"""How much an arm got done in a second, counting all its requests in flight together."""

from collections.abc import Sequence

from whybench.records.round import Trial
from whybench.records.settings import Record


class Throughput(Record):
    trials_per_s: float
    tokens_per_s: float | None  # that the model wrote


def throughput_of(trials: Sequence[Trial]) -> Throughput | None:
    """Measure over the time in which some trial was running, which leaves out starts and pauses."""
    timed = [(t.started.timestamp(), t.total_s, t) for t in trials if t.started and t.total_s]
    answered = [trial for *_, trial in timed if trial.has_reply]
    busy_s = busy_until = 0.0
    for start, seconds in sorted(each[:2] for each in timed):
        busy_s += max(0, start + seconds - max(start, busy_until))
        busy_until = max(busy_until, start + seconds)
    if not (answered and busy_s):
        return None
    tokens = [trial.completion_tokens for trial in answered]
    return Throughput(
        trials_per_s=len(answered) / busy_s,
        tokens_per_s=None if None in tokens else sum(filter(None, tokens)) / busy_s,
    )
