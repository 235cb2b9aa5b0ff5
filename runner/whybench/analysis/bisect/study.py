"""What a bisection looks for, and the cheapest tests that show it, by the two rounds alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from whybench.analysis.core.differences import is_same_build
from whybench.analysis.core.duration import start_seconds
from whybench.analysis.core.replies import is_greedy, reply_of, reply_texts, shared_length
from whybench.analysis.core.scores import known_mean
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.pairing import TestPair
from whybench.analysis.explain.search import carriers_of
from whybench.analysis.explain.sides import Side
from whybench.analysis.stats.search import Carriers
from whybench.errors import BadInput
from whybench.plan.config import Inherited
from whybench.records.digest import digest
from whybench.records.round import ArmSpec, Design, MeasureName, Trial
from whybench.records.settings import Settings
from whybench.records.suite import Test, Turn
from whybench.suites.contents import suites_of
from whybench.units import listed

MIN_CHANGE = 0.02  # of speed or memory
MOST_TESTS = {"replies": 6, "speed": 1, "memory": 1}
PROBE_TOKENS = 128
TOKENS_PAST_DIVERGENCE = 32


@dataclass(frozen=True)
class BisectStudy:
    """It holds no trials, since it stays in memory beside the model."""

    measure: MeasureName
    direction: float  # 1 if the measure rose, and -1 if it fell
    inherited: Inherited  # B's arm on A's build and on its own, and the tests to run
    design: Design
    carriers: Carriers | None
    trial_s: float | None
    start_s: float
    other_measures: Sequence[MeasureName]  # that differ too
    other_factors: Sequence[str]  # which are held as in B

    @property
    def engine(self) -> str:
        return self.inherited.arms[0].engine.engine

    @property
    def is_exact(self) -> bool:
        """Say whether one pass of a build tells, without other builds beside it."""
        return self.measure in ("replies", "memory")

    @property
    def test_count(self) -> int:
        return sum(len(suite.tests) for suite in self.inherited.suites)

    @property
    def ends(self) -> list[str]:
        return [arm.name for arm in self.inherited.arms]


def on_build(spec: ArmSpec, engine: str, build: str) -> ArmSpec:
    return spec.but(name=build, engine=f"{engine}@{build}")


def value_of(trial: Trial, measure: MeasureName) -> float | None:
    """Return a trial's reading. A reply counts as 1, and is compared by its text."""
    speed, memory = trial.decode_tokens_per_s or None, trial.telemetry.peak_memory_bytes or None
    values = {"replies": 1, "score": trial.score, "speed": speed, "memory": memory}
    return values[measure] if trial.has_reply else None


def change_of(old: Trial, new: Trial, measure: MeasureName) -> float:
    """Return a difference of scores, a log ratio, or for replies more the sooner that they part."""
    if measure == "replies":
        return (reply_of(old) != reply_of(new)) / (1 + len(shared_text(old, new)))
    was, now = value_of(old, measure) or 0, value_of(new, measure) or 0
    return now - was if measure == "score" else math.log(now / was) if was and now else 0


def shared_text(old: Trial, new: Trial) -> str:
    was, now = ("".join(reply_texts(trial)) for trial in (old, new))
    return was[: shared_length(was, now)]


def study_of(comparison: Comparison, asked: MeasureName | None) -> BisectStudy:
    """Design a bisection. Raise if the rounds differ in no build, or not in that measure."""
    a, b, changes = comparison.a, comparison.b, _changes(comparison)
    names = _build_names(a, b)
    if (measure := asked or next(iter(changes), None)) is None or measure not in changes:
        raise BadInput(
            f"{a.label} and {b.label} do not differ in {asked or 'any measure'}.",
            f"They differ in {listed([*changes])}." if changes else "There is nothing to look for.",
        )
    direction = math.copysign(1, sum(changes[measure].values()))
    ranked = sorted(changes[measure], key=lambda pair: -direction * changes[measure][pair])
    # A score needs all the tests, in the order in which its carriers number them.
    pairs = ranked[: MOST_TESTS[measure]] if measure in MOST_TESTS else list(changes[measure])
    others = [factor for factor in comparison.differences.candidates if factor != "engine"]
    settings = _settings(b, measure, () if others else pairs)
    tests = {pair.b.key: _test_for(pair, measure) for pair in pairs}
    suites = suites_of(b.record.suites, tests)
    spec = b.arm.requested.but(settings=settings)
    ends = [
        b.arm.but(requested=on_build(spec, b.arm.engine.engine, name), engine=e.engine, host=e.host)
        for name, e in zip(names, (a.placed, b.placed), strict=True)
    ]
    compares = [f"{side.whole_round}:{side.arm.name}" for side in (a, b)]
    # The rounds' own seeds picked the tests, so a score needs fresh ones.
    seed = int(digest(compares)[:8], 16) if measure == "score" else b.record.design.seed
    began = b.trials[0].started or b.record.created  # a single pass shows only its own start
    parents = tuple(dict.fromkeys([a.record.id, b.record.id]))
    return BisectStudy(
        measure,
        direction,
        Inherited.of(b.record).but(rounds=parents, arms=tuple(ends), suites=suites),
        Design(orders=["fixed"], repeats=1, seed=seed, compares=compares, measure=measure),
        carriers_of(comparison) if measure == "score" else None,
        known_mean(_seconds(t, tests[p.b.key], settings) for p in pairs for t in p.b.answered),
        start_seconds(b.trials) or max(0, (began - b.record.created).total_seconds()),
        [other for other in changes if other != measure],
        others,
    )


def _build_names(a: Side, b: Side) -> list[str]:
    """Return what stands for each side's build after the @ of --engine."""
    old, new = a.arm.engine, b.arm.engine
    names = [str(build.path or build.version) for build in (old, new)]
    if not (a.arm.is_managed and b.arm.is_managed) or old.engine != new.engine:
        cause = (
            f"{a.label} and {b.label} did not both run on the same engine, installed by whybench."
        )
    elif is_same_build(old, new) or names[0] == names[1]:
        cause = f"{a.label} and {b.label} both ran on {new.engine}@{names[1]}."
    else:
        return names
    raise BadInput(
        cause,
        "A bisection needs a round on each of two builds, as with --engine llama.cpp@BUILD. "
        f"To see what does differ: whybench explain {a.reference} {b.reference}",
    )


def _changes(comparison: Comparison) -> dict[MeasureName, dict[TestPair, float]]:
    """Return each measure that differs, with how much it does in each test."""
    changes: dict[MeasureName, dict[TestPair, float]] = {}
    if round(sum(test.weight * test.change for test in comparison.shared), 10):
        changes["score"] = {test.pair: test.weight * test.change for test in comparison.shared}
    pairs = comparison.pairing.pairs
    runs = {pair: list(zip(pair.a.answered, pair.b.answered, strict=False)) for pair in pairs}
    if reworded := {
        pair: size
        for pair, own in runs.items()
        for old, new in own[:1]
        if is_greedy(comparison.b.arm) or old.sampler_seed == new.sampler_seed
        if (size := change_of(old, new, "replies"))
    }:
        changes["replies"] = reworded
    for measure in ("speed", "memory"):
        logs = {p: fmean(change_of(*r, measure) for r in own) for p, own in runs.items() if own}
        if logs and abs(fmean(logs.values())) >= MIN_CHANGE:
            changes[measure] = logs
    return changes


def _settings(b: Side, measure: MeasureName, pairs: Sequence[TestPair]) -> Settings:
    """Return B's settings, with replies cut short soon after those of `pairs` have parted."""
    # B's launch as it was settled: fewer tests would otherwise get a smaller context.
    launch = {"context", "threads", "gpu_layers", "engine_args"}
    settings = b.arm.requested.settings.but(**b.arm.sent.model_dump(include=launch))
    if measure == "replies" and pairs and not any(p.b.test.tools or p.b.test.task for p in pairs):
        shared = (shared_text(pair.a.answered[0], pair.b.answered[0]) for pair in pairs)
        tokens = max(len(text.encode()) for text in shared) + TOKENS_PAST_DIVERGENCE
        if all(tokens < b.arm.budget(pair.b.test) for pair in pairs):
            return settings.but(max_tokens=tokens)
    return settings.but(sampler_seed=None) if measure == "score" else settings


def _test_for(pair: TestPair, measure: MeasureName) -> Test:
    """Keep a test's prompt. Only a score needs a judge, and a figure needs only a short reply."""
    test = pair.b.test
    if measure in ("speed", "memory"):
        tokens = min(PROBE_TOKENS, pair.b.side.arm.budget(test))
        test = test.but(measure="speed", max_tokens=tokens, task=None, turns=())
    elif measure == "score" or "judge" not in test.scorers:
        return test
    turns = tuple(Turn(input=turn.input) for turn in test.turns)
    return test.but(scorer="exact", checks=(), options={}, turns=turns)


def _seconds(trial: Trial, test: Test, settings: Settings) -> float | None:
    """Return how long a trial would have taken with the reply that it is now asked for."""
    had = trial.completion_tokens or 0
    tokens = test.max_tokens if test.measure == "speed" else min(had, settings.max_tokens or had)
    pace = trial.decode_tokens_per_s or math.inf
    return trial.total_s and trial.total_s + (tokens - had) / pace
