"""What a grid shows. Scores, gaps and changes are in points; shares are from 0 to 1."""

from whybench.records.finding import Finding
from whybench.records.settings import Record


class GridStanding(Record):
    """One model under one configuration."""

    configuration: str
    arm: str
    score: float
    ranks: tuple[int, int] | None  # the best and worst that it could hold; None if it is alone
    first: bool  # alone or tied


class Noise(Record):
    """Reruns of the same configuration, beside runs of different ones."""

    configurations: int  # that were run more than once
    tests: int
    differing: int  # the tests whose score changed in a rerun
    band: tuple[float, float]  # the widest among the runs of one configuration
    disagreement: float  # between two runs of one configuration
    disagreement_across: float  # between runs of two, on the same tests
    fragile_share: float  # the most that this noise would make fragile over all configurations


class Band(Record):
    """One model. A band is the range over its configurations, and no confidence interval."""

    model: str
    low: float
    high: float
    mean: float
    standings: tuple[GridStanding, ...]
    fragile: int
    stable: int
    stable_right: int  # with full marks under every configuration
    missing: int  # scores that a test has under some configurations, and lacks under others
    stable_score: float | None  # on the tests that are stable for every model
    stable_rank: int | None
    noise: Noise | None


class Gap(Record):
    """Between two neighbours in the order of the mean score."""

    ahead: str
    behind: str
    points: float
    fragile_points: float  # on tests that are fragile for either
    fragile_share: float | None  # above 1 where the stable tests point the other way


class Axis(Record):
    """What changing one thing does, between configurations that are otherwise the same."""

    name: str
    mean_change: float
    largest_change: float
    pairs: int  # over all models


class FragileTest(Record):
    test: str
    fragility: float  # the share of models for which it is fragile
    disagreement: float  # between two configurations, as a mean over models
    discrimination: float | None


class Correlation(Record):
    value: float
    interval: tuple[float, float]  # 95%
    tests: int


class Grid(Record):
    """It has only a finding if it was too large to analyse."""

    configurations: tuple[str, ...] = ()
    tests: int | None = None
    bands: tuple[Band, ...] = ()  # the best mean first, each with its finding in the same place
    stable_tests: int | None = None  # for every model
    gaps: tuple[Gap, ...] = ()
    fragile_gap_share: float | None = None  # of all those gaps together
    axes: tuple[Axis, ...] = ()  # the one that moves the score most comes first
    most_fragile: tuple[FragileTest, ...] = ()
    discrimination: Correlation | None = None  # with fragility
    findings: tuple[Finding, ...] = ()
