"""What a study of speed holds."""

from typing import Literal

from whybench.records.finding import Finding, Verdict
from whybench.records.settings import Record

Metric = Literal["decode_tokens_per_s", "prompt_tokens_per_s", "first_token_s", "joules_per_token"]
METRICS: dict[Metric, str] = {
    "decode_tokens_per_s": "decode speed",
    "prompt_tokens_per_s": "prompt speed",
    "first_token_s": "time to first token",
    "joules_per_token": "energy per token",
}


class Speeds(Record):
    """One arm at one length. The figures are medians over the trials that count."""

    arm: str
    suite: str
    test: str
    prompt_tokens: int | None  # which is also the depth at which decoding starts
    completion_tokens: int
    trials: int
    left_out: dict[str, int]  # by reason
    decode_tokens_per_s: float | None
    prompt_tokens_per_s: float | None
    first_token_s: float | None
    joules_per_token: float | None
    acceptance_rate: float | None  # of the drafted tokens, if there were any


class Ratio(Record):
    """B's figure over A's, at one length."""

    suite: str
    test: str
    prompt_tokens: int | None  # A's
    metric: Metric
    ratio: float
    interval: tuple[float, float] | None  # 95%; it takes two blocks
    blocks: int
    verdict: Verdict  # corrected for all the ratios of the round


class SpeedComparison(Record):
    a: str
    b: str
    model: str
    factors: tuple[str, ...]  # in which they differ
    verdict: Verdict
    ratios: tuple[Ratio, ...] = ()  # none if it is confounded


class SpeedStudy(Record):
    speeds: tuple[Speeds, ...] = ()
    comparisons: tuple[SpeedComparison, ...] = ()
    findings: tuple[Finding, ...] = ()
