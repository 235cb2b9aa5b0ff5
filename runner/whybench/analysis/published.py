"""Published scores beside ours, and where the sources disagree on which model is better."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from more_itertools import map_reduce

from whybench.analysis.core.models import bare_name
from whybench.analysis.core.scores import score_of
from whybench.records.outline import Outline
from whybench.records.round import Arm, LoadedRound, Round
from whybench.records.settings import Record

PUBLISHED = "published"  # the `source` of such a suite
WHOLE_BENCHMARK = "aggregate"  # the `scorer` of a test that stands for all of a benchmark's
OURS = "whybench"
OVERALL = re.compile(r" \((?:overall|all|average|mean)\)$", re.I)


class SourceScore(Record):
    model: str  # this and the next as the first source spells them
    benchmark: str
    source: str
    published: bool
    score: float
    interval: tuple[float, float] | None  # 95%, where the tests' own grades are known
    tests: int | None
    round: str
    arm: str


class SourceDisagreement(Record):
    benchmark: str
    models: tuple[str, str]
    leads: dict[str, float]  # by source: the first model's score minus the second's
    within_noise: tuple[str, ...]  # the sources in which the two intervals overlap


class SideBySide(Record):
    sources: tuple[str, ...]
    cells: tuple[SourceScore, ...]
    disagreements: tuple[SourceDisagreement, ...]


def is_published(record: Round | Outline) -> bool:
    return any(suite.source == PUBLISHED for suite in record.suites)


def published_benchmarks(records: Iterable[Outline]) -> dict[str, str]:
    """Return the benchmarks that have a published score, each as its newest source spells it."""
    oldest_first = sorted(records, key=lambda record: record.created)
    suites = (s for record in oldest_first for s in record.suites if s.source == PUBLISHED)
    return {_benchmark_key(suite.name): suite.name for suite in suites}


def has_scores_on(record: Outline, benchmarks: Mapping[str, str]) -> bool:
    names = (_benchmark_key(suite.name) for suite in record.suites)
    return not record.is_follow_up and any(name in benchmarks for name in names)


def side_by_side(rounds: Iterable[LoadedRound], benchmarks: Mapping[str, str]) -> SideBySide:
    """Set the sources' scores side by side. The rounds are given newest first.

    A source's figure for a model is that of its newest round, and of the first such arm in it.
    """
    found = [cell for loaded in rounds if not loaded.altered for cell in _cells(loaded, benchmarks)]
    models: dict[str, str] = {}
    cells: dict[tuple[str, str, str], SourceScore] = {}
    for cell in sorted(found, key=lambda cell: not cell.published):
        model = models.setdefault(_model_key(cell.model), cell.model)
        cells.setdefault((cell.benchmark, model, cell.source), cell.but(model=model))
    return SideBySide(
        sources=tuple(dict.fromkeys(cell.source for cell in cells.values())),
        cells=tuple(cells.values()),
        disagreements=tuple(_disagreements(list(cells.values()))),
    )


def _model_key(name: str) -> str:
    """Return a model's name without its owner, its packaging and its punctuation."""
    return re.sub(r"[^\w.]|_", "", bare_name(name))


def _benchmark_key(name: str) -> str:
    return re.sub(r"[^\w+]|_", "", OVERALL.sub("", name).casefold())


def _source(arm: Arm) -> str:
    told = arm.engine.reported if arm.is_imported else {}
    return str(told.get("source") or str(told.get("tool", OURS)).partition(" ")[0])


def _cells(loaded: LoadedRound, benchmarks: Mapping[str, str]) -> Iterator[SourceScore]:
    record = loaded.record
    suites = [suite for suite in record.suites if _benchmark_key(suite.name) in benchmarks]
    trials = map_reduce(loaded.trials, lambda trial: (trial.arm, trial.suite))
    for suite in suites:
        alone = record.but(suites=(suite,))
        whole = any(test.scorer == WHOLE_BENCHMARK for test in suite.tests)
        for arm in record.arms:
            score = score_of(alone, trials.get((arm.name, suite.name), ()))
            if score.value is not None:
                counted = sum(test.counts for test in suite.tests) - score.tests_left_out
                yield SourceScore(
                    model=arm.model,
                    benchmark=benchmarks[_benchmark_key(suite.name)],
                    source=_source(arm),
                    published=suite.source == PUBLISHED,
                    score=round(score.value, 6),
                    interval=None if whole else score.interval,
                    tests=None if whole else counted,
                    round=record.id,
                    arm=arm.name,
                )


def _disagreements(cells: list[SourceScore]) -> Iterator[SourceDisagreement]:
    for benchmark, scores in map_reduce(cells, lambda cell: cell.benchmark).items():
        by_model: defaultdict[str, dict[str, SourceScore]] = defaultdict(dict)
        for cell in scores:
            by_model[cell.model][cell.source] = cell
        contested = [(model, own) for model, own in by_model.items() if len(own) > 1]
        for (first, a), (second, b) in combinations(contested, 2):
            leads = {source: a[source].score - b[source].score for source in a if source in b}
            if leads and min(leads.values()) < 0 < max(leads.values()):
                yield SourceDisagreement(
                    benchmark=benchmark,
                    models=(first, second),
                    leads=leads,
                    within_noise=[source for source in leads if _overlap(a[source], b[source])],
                )


def _overlap(a: SourceScore, b: SourceScore) -> bool:
    if not (a.interval and b.interval):
        return False
    return a.interval[0] <= b.interval[1] and b.interval[0] <= a.interval[1]
