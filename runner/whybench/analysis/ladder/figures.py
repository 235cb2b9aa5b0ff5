"""What a quant ladder holds: flat rows, ready to chart."""

from whybench.findings import Finding
from whybench.settings import Record


class RungDivergence(Record):
    """A greedy reply that is not the top rung's."""

    suite: str
    test: str
    token: int | None  # the first that differs, from 1; None if the tokens were not kept


class Drift(Record):
    """How one passage's log-probabilities differ from the top rung's, in nats a token."""

    suite: str
    test: str
    tokens: int
    drift: float  # the mean absolute difference
    change: float  # the mean difference: below zero, this rung finds the passage less likely


class Rung(Record):
    arm: str
    model: str
    top: str  # the arm with the most bits on this rung's ladder; a round may hold several ladders
    quant: str
    bits_per_weight: float
    size_bytes: int
    peak_memory_bytes: int | None
    decode_tokens_per_s: float | None  # medians over the trials
    prompt_tokens_per_s: float | None
    score: float | None
    score_interval: tuple[float, float] | None  # 95%, for other tests like these
    perplexity: float | None  # of the passages that every rung has
    # The rest is against the top rung, and unset on it.
    score_change: float | None = None  # in points, on the tests that both have
    score_change_interval: tuple[float, float] | None = None  # 95%, for other tests like these
    replies_compared: int = 0  # only greedy ones are
    identical_share: float | None = None
    first_diverging_token: float | None = None  # the median, among the replies that differ
    divergences: tuple[RungDivergence, ...] = ()
    drift: float | None = None  # over all the passages' tokens
    drift_interval: tuple[float, float] | None = None  # 95%, for other passages like these
    passages: tuple[Drift, ...] = ()


class Ladder(Record):
    rungs: tuple[Rung, ...] = ()  # ladder by ladder, each from the top down
    findings: tuple[Finding, ...] = ()
