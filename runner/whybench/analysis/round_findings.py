"""Runs every analysis on a round, and adds what they find to its figures."""

from collections.abc import Mapping, Sequence

from whybench.analysis.answer import Answer, Costs, answer_of
from whybench.analysis.contamination import contamination_findings
from whybench.analysis.core.scored import RoundScores
from whybench.analysis.fingerprint import changes_during_round
from whybench.analysis.grid.study import grid_of
from whybench.analysis.host.findings import host_findings
from whybench.analysis.ladder import ladder_of
from whybench.analysis.order import order_findings
from whybench.analysis.published import WHOLE_BENCHMARK, is_published
from whybench.analysis.speed.study import speed_of
from whybench.analysis.summary import ArmSummary, RoundSummary, figures_and_trials, knob_findings
from whybench.analysis.volatility import volatile_findings
from whybench.records.finding import Finding
from whybench.records.round import (
    Arm,
    LoadedRound,
    Round,
    Trial,
)


def summarise(
    loaded: LoadedRound, only_arm: str | None = None, kin: Sequence[RoundScores] = ()
) -> RoundSummary:
    """Return a round's figures and findings. `kin` holds other rounds of the same arms."""
    record = loaded.record
    summary, by_arm = figures_and_trials(loaded, only_arm)
    findings = [
        finding
        for arm in record.arms
        if (own := by_arm.get(arm.name)) is not None and not arm.failure
        for finding in (
            *_on_order(record, arm, own),
            *knob_findings(arm, own),
            *changes_during_round(arm, loaded.retaken.get(arm.name, ())),
            *volatile_findings(record, arm, own, kin),
            *host_findings(record, arm, own),
            *contamination_findings(record, arm, own),
        )
    ]
    trials = [trial for own in by_arm.values() for trial in own]
    ladder = ladder_of(record, trials)
    speed = speed_of(record, trials)
    grid = grid_of(record, trials)
    findings += [finding for study in (ladder, speed, grid) if study for finding in study.findings]
    # A grid's arms put the tests in different ways, and its band is the answer.
    answer = None if grid else _answer(record, summary.arms, by_arm)
    return summary.but(answer=answer, findings=(*findings,), ladder=ladder, speed=speed, grid=grid)


def _answer(
    record: Round, arms: Sequence[ArmSummary], by_arm: Mapping[str, Sequence[Trial]]
) -> Answer | None:
    counted = [test for _, test in record.tests() if test.counts]
    has_tests = counted and all(test.scorer != WHOLE_BENCHMARK for test in counted)
    if not (arms[1:] and has_tests) or record.is_follow_up or is_published(record):
        return None
    return answer_of(record, by_arm, _comparable_costs(arms))


def _comparable_costs(arms: Sequence[ArmSummary]) -> Costs:
    """Return the arms' costs, less memory read in two ways, and time shared or on two machines."""
    sources = {arm.peak_memory_source for arm in arms} - {None}
    hosts = {arm.host and (arm.host.cpu, arm.host.gpus) for arm in arms}
    shared = any(arm.shared_trials for arm in arms)
    costs: Costs = {
        "peak_memory_bytes": {arm.name: arm.peak_memory_bytes for arm in arms},
        "trial_s": {arm.name: arm.trial_s for arm in arms},
        "completion_tokens": {arm.name: arm.completion_tokens for arm in arms},
    }
    unlike = {"peak_memory_bytes": len(sources) > 1, "trial_s": len(hosts) > 1 or shared}
    return {cost: by_arm for cost, by_arm in costs.items() if not unlike.get(cost)}


def _on_order(record: Round, arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    """Return the findings on order, less those on replies if no test is scored."""
    if record.is_imported or record.design.compares:  # no schedule of ours chose the order
        return []
    findings = order_findings(record, arm, trials)
    if not record.tests()[1:]:  # one test has no order to be confounded with
        findings = [f for f in findings if f.verdict != "confounded" or f.evidence.get("notable")]
    if any(test.counts for _, test in record.tests()):
        return findings
    return [finding for finding in findings if finding.subject not in ("reply", "score")]
