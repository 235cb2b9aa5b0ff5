"""A round's figures. With its findings added, this is what --json prints."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from pydantic import JsonValue

from whybench.analysis.agreement import Agreement, agreement_with_person, judged_itself
from whybench.analysis.answer import Answer
from whybench.analysis.core.factors import factors_of
from whybench.analysis.core.scores import (
    dimension_scores,
    first_attempts,
    known_mean,
    known_median,
    pass_rates,
    score_of,
    shared_scores,
)
from whybench.analysis.core.throughput import Throughput, throughput_of
from whybench.analysis.grid.results import Grid
from whybench.analysis.history import SuiteHistory
from whybench.analysis.ladder import Ladder
from whybench.analysis.published import is_published
from whybench.analysis.speed.results import SpeedStudy
from whybench.records.finding import Finding, Verdict
from whybench.records.round import (
    FLAG_MEANINGS,
    RUN_AGAIN,
    Arm,
    Build,
    Flag,
    Host,
    LoadedRound,
    Outcome,
    PassOrder,
    Round,
    Status,
    Trial,
    Weights,
)
from whybench.records.settings import Record
from whybench.records.suite import Test
from whybench.units import count

BREACHED_SETTING: dict[Flag, str] = {"reasoned": "thinking", "over-cap": "max_tokens"}


class ArmSettings(Record):
    requested: dict[str, JsonValue]
    sent: dict[str, JsonValue]
    effective: dict[str, JsonValue]
    verified: dict[str, Verdict]  # each knob's verdict


class ArmSummary(Record):
    name: str
    label: str  # the short form of the name, which people read
    score: float | None  # from 0 to 100
    score_interval: tuple[float, float] | None  # 95%, for other tests like these
    score_bounds: tuple[float, float] | None  # with the tests left out at 0, and at full marks
    tests_scored: int
    tests_left_out: int
    score_on_shared_tests: float | None = None  # if the arms were not all scored on the same
    pass_at_k: dict[int, float] = {}  # by k, if tests were repeated: any of k tries is right
    pass_hat_k: dict[int, float] = {}  # by k, if tests were repeated: all k tries are right
    dimensions: dict[str, float | None]  # each dimension's score
    outcomes: dict[Outcome, int]  # the number of trials with each
    ignored: tuple[str, ...]  # the settings that had no effect
    failure: str | None  # why it would not load
    flags: dict[Flag, int]
    retried: int  # the number of trials that were asked again
    first_attempt_score: float | None
    context_reached: int | None  # the fewest tokens at which a reply ran out of context
    first_failure: str | None  # why the first trial without a score has none
    looped: int  # the number of replies that ended by repeating themselves
    judged_itself: bool = False  # its own model gave some of its grades
    orders: tuple[PassOrder, ...]
    completion_tokens: float | None  # this and the next two are means over the trials
    reasoning_tokens: float | None
    trial_s: float | None
    decode_tokens_per_s: float | None  # this and the next two are medians over the trials
    prompt_tokens_per_s: float | None
    first_token_s: float | None
    shared_trials: int = 0  # that ran beside others, so that those speeds are not the engine's
    throughput: Throughput | None = None
    peak_memory_bytes: int | None
    peak_memory_source: str | None
    peak_temperature_c: float | None
    factors: dict[str, str | None]
    model: str
    weights: Weights | None
    engine: Build
    host: Host | None = None  # if not the round's
    settings: ArmSettings


class RoundSummary(Record):
    round: str  # the folder
    id: str
    name: str | None
    kind: str
    created: datetime
    status: Status
    sealed: bool
    altered: tuple[str, ...]  # the files that differ from their seal
    trials: int
    planned_trials: int
    suites: dict[str, int]  # the number of tests in each
    host: Host | None
    arms: tuple[ArmSummary, ...]
    judge: str | None
    graded_by_person: int = 0  # the number of trials
    agreement: tuple[Agreement, ...] = ()  # of the judge and the scorers with that person
    answer: Answer | None = None  # which of several arms did best, and which to run
    findings: tuple[Finding, ...] = ()
    ladder: Ladder | None = None
    speed: SpeedStudy | None = None
    grid: Grid | None = None
    history: tuple[SuiteHistory, ...] = ()  # of its suites, over all their saved rounds


def figures_of(loaded: LoadedRound) -> RoundSummary:
    """Summarise a round without its findings, which take longer."""
    return figures_and_trials(loaded, None)[0]


def figures_and_trials(
    loaded: LoadedRound, only_arm: str | None
) -> tuple[RoundSummary, dict[str, list[Trial]]]:
    record, running, trials = loaded.record, loaded.running, loaded.trials
    status = "running" if running else _status_at_rest(loaded, trials)
    arms = [arm for arm in record.arms if only_arm in (None, arm.name)]
    by_arm: dict[str, list[Trial]] = {arm.name: [] for arm in arms}
    for trial in on_common_tests(trials) if status == "stopped" else trials:
        by_arm.get(trial.arm, []).append(trial)
    shared = shared_scores(record, by_arm)
    summary = RoundSummary(
        round=loaded.folder,
        id=record.id,
        name=record.name,
        kind=record.kind,
        created=record.created,
        status=status,
        sealed=loaded.sealed,
        altered=loaded.altered,
        trials=len(trials),
        planned_trials=record.planned_trials,
        suites={suite.name: sum(_is_own(test) for test in suite.tests) for suite in record.suites},
        host=record.host,
        arms=tuple(
            _summarise_arm(record, arm, by_arm[arm.name]).but(
                score_on_shared_tests=shared.get(arm.name)
            )
            for arm in arms
        ),
        judge=record.judge and record.judge.model,
        graded_by_person=record.graded_by_person,
        agreement=agreement_with_person(record, [t for own in by_arm.values() for t in own]),
    )
    return summary, by_arm


def _is_own(test: Test) -> bool:
    """Say whether the suite had this test, and no check for contamination added it."""
    return not test.variant_of and test.measure != "recall"


def _status_at_rest(loaded: LoadedRound, trials: Sequence[Trial]) -> Status:
    settled = sum(trial.outcome not in (*RUN_AGAIN, "ungraded") for trial in trials)
    if settled == loaded.record.planned_trials:
        return "complete"
    all_loaded = not any(arm.failure for arm in loaded.record.arms)
    return "stopped" if settled == len(trials) and all_loaded and loaded.stopped else "partial"


def on_common_tests(trials: Sequence[Trial]) -> list[Trial]:
    """Keep the tests that all arms ran, since a slow one may be behind at the deadline."""
    arms = {trial.arm for trial in trials}
    runs = {(trial.arm, trial.suite, trial.test) for trial in trials}
    covered = Counter((suite, test) for _, suite, test in runs)
    return [trial for trial in trials if covered[trial.test_key] == len(arms)]


def _summarise_arm(record: Round, arm: Arm, trials: Sequence[Trial]) -> ArmSummary:
    score = score_of(record, trials)
    readings = [trial.telemetry for trial in trials]
    fullest = max(readings, key=lambda reading: reading.peak_memory_bytes or 0, default=None)
    temperatures = [reading.temperature_c for reading in readings]
    failures = (
        f"{t.test}: {record.reason_to_show(t)}"
        for t in trials
        if t.score is None and t.outcome != "scored"
    )
    knobs = {k.subject: k.verdict for k in knob_findings(arm, trials) if k.topic == "knob"}
    contexts = (
        trial.prompt_tokens + trial.completion_tokens
        for trial in trials
        if trial.stop_reason == "context" and trial.outcome != "overflow" and not trial.turns
        if trial.prompt_tokens and trial.completion_tokens
    )
    any_of, all_of = ({}, {}) if record.is_follow_up else pass_rates(record, trials)
    retried = sum(trial.first_attempt is not None for trial in trials)
    return ArmSummary(
        pass_at_k=any_of,
        pass_hat_k=all_of,
        name=arm.name,
        label=record.label_of(arm.name),
        score=score.value,
        score_interval=None if is_published(record) else score.interval,
        score_bounds=score.bounds,
        tests_scored=score.tests_scored,
        tests_left_out=score.tests_left_out,
        outcomes=dict(Counter(trial.outcome for trial in trials).most_common()),
        dimensions={name: part.value for name, part in dimension_scores(record, trials).items()},
        ignored=[name for name, verdict in knobs.items() if verdict == "ignored"],
        failure=arm.failure,
        flags=Counter(flag for trial in trials for flag in trial.flags),
        retried=retried,
        first_attempt_score=(score_of(record, first_attempts(trials)) if retried else score).value,
        context_reached=min(contexts, default=None),
        first_failure=next(failures, None),
        looped=sum(trial.looped for trial in trials),
        judged_itself=judged_itself(record, arm, trials),
        orders=tuple(dict.fromkeys(trial.order for trial in trials)),
        completion_tokens=known_mean(trial.completion_tokens for trial in trials),
        reasoning_tokens=known_mean(trial.reasoning_tokens for trial in trials),
        trial_s=known_mean(trial.total_s for trial in trials),
        decode_tokens_per_s=known_median(trial.decode_tokens_per_s for trial in trials),
        prompt_tokens_per_s=known_median(trial.prompt_tokens_per_s for trial in trials),
        first_token_s=known_median(trial.first_token_s for trial in trials),
        shared_trials=sum(trial.shared for trial in trials),
        throughput=None if arm.is_imported else throughput_of(trials),
        peak_memory_bytes=fullest and fullest.peak_memory_bytes,
        peak_memory_source=fullest and fullest.peak_memory_source,
        peak_temperature_c=max((t for t in temperatures if t is not None), default=None),
        factors=factors_of(record, arm),
        model=arm.model,
        weights=arm.weights,
        engine=arm.engine,
        host=arm.host,
        settings=ArmSettings(
            requested=arm.requested.settings.model_dump(mode="json", exclude_none=True),
            sent=arm.sent.model_dump(mode="json", exclude_none=True),
            effective=arm.effective,
            verified=knobs,
        ),
    )


def knob_findings(arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    breaches = {}
    for flag, name in BREACHED_SETTING.items():
        if flagged := sum(flag in trial.flags for trial in trials):
            summary = f"{name} is ignored: in {flagged} of {count(len(trials), 'trial')}, "
            summary += f"{FLAG_MEANINGS[flag]}."
            found = Finding.of("knob", name, "ignored", summary, arm=arm.name, trials=flagged)
            breaches[name] = found
    return [*(knob for knob in arm.knobs if knob.subject not in breaches), *breaches.values()]
