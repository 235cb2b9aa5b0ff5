"""Two sides, and any follow-up of them, put together into an explanation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from whybench.analysis.contamination import SuiteChange, read_drops
from whybench.analysis.core.scores import score_of
from whybench.analysis.explain.ablation import AS_IN_A, FollowUpTable, attribute
from whybench.analysis.explain.causes import behaviour_causes, benchmark_causes, volatile_finding
from whybench.analysis.explain.comparison import Comparison
from whybench.analysis.explain.follow_up import experiment_of, follow_up_plan
from whybench.analysis.explain.results import Divergence, Explanation, Measure, SideSummary
from whybench.analysis.explain.score_change import ScoreChange, behaviour_of, measure_score_change
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.speed_and_memory import measures_of
from whybench.analysis.explain.text_diff import divergence_of, prompt_change
from whybench.analysis.summary import knob_findings
from whybench.plan.config import Plan
from whybench.records.finding import Finding
from whybench.records.round import LoadedRound
from whybench.units import listed

MAX_DIVERGENCES = 20


def explain(
    comparison: Comparison, follow_ups: Sequence[LoadedRound] = ()
) -> tuple[Explanation, Plan | None]:
    """Explain a comparison by its newest sound follow-up, and plan the next if one would help."""
    a, b, found = comparison.a, comparison.b, comparison.differences
    follow_ups = sorted(follow_ups, key=lambda loaded: loaded.record.created, reverse=True)
    sound = (FollowUpTable.of(comparison, loaded) for loaded in follow_ups if not loaded.altered)
    rerun = next(filter(None, sound), None)
    score_change = _confirm_by_rerun(comparison, rerun)
    causes = _causes(comparison, score_change, rerun) if score_change else []
    drops = drop_findings(comparison, score_change) if score_change else []
    measures, on_speed = measures_of(comparison, rerun)
    plan = None
    if comparison.switches and _is_open(causes, measures, rerun):
        plan = follow_up_plan(comparison, rerun)
    ignored = [finding for side in dict.fromkeys([a, b]) for finding in ignored_knobs(side)]
    warnings = [warning for side in (a, b) for warning in _warnings(side)]
    if follow_ups and not rerun:
        warnings.append(f"The follow-up {follow_ups[0].record.id} is unfinished or altered.")
    explanation = Explanation(
        a=_summarise_side(a),
        b=_summarise_side(b),
        changed=list(found.changes),
        unknown=found.unknown,
        delta=comparison.delta,
        findings=[*causes, *benchmark_causes(comparison), *drops, *on_speed, *ignored],
        changes=list(found.changes.values()),
        movers=comparison.movers,
        behaviour=score_change and behaviour_of(score_change, comparison.shared),
        divergences=list(islice(_divergences(comparison), MAX_DIVERGENCES)),
        prompts=prompt_change(comparison.pairing),
        measures=measures,
        warnings=list(dict.fromkeys(warnings)),
        follow_up=rerun and rerun.id,
        experiment=plan and experiment_of(comparison, plan),
    )
    return explanation, plan


def _confirm_by_rerun(comparison: Comparison, rerun: FollowUpTable | None) -> ScoreChange | None:
    """Make single passes exact evidence, if a follow-up repeated them word for word."""
    score_change, shared = comparison.score_change, comparison.shared
    if not (score_change and rerun and rerun.exact) or score_change.exact or rerun.tests != shared:
        return score_change
    olds, news = [test.pair.a for test in shared], [test.pair.b for test in shared]
    if rerun.echoes(AS_IN_A, olds) and rerun.echoes(rerun.as_in_b, news):
        return measure_score_change(comparison.a, comparison.b, shared, reproduced=True)
    return score_change


def _causes(
    comparison: Comparison, score_change: ScoreChange, rerun: FollowUpTable | None
) -> list[Finding]:
    if rerun and rerun.tests and score_change.pattern != "unchanged":
        causes = attribute(comparison, score_change, rerun)
    else:
        causes = behaviour_causes(comparison, score_change)
    return (
        [*causes, volatile_finding(score_change)] if score_change.pattern == "volatile" else causes
    )


def _is_open(
    causes: Sequence[Finding], measures: Sequence[Measure], rerun: FollowUpTable | None
) -> bool:
    if any(finding.next for finding in causes):
        return True
    if rerun:
        return bool(rerun.failures)  # what was missing may have been restored
    return any(measure.verdict == "confounded" for measure in measures)


def _summarise_side(side: Side) -> SideSummary:
    score = score_of(side.record, side.trials).value
    return SideSummary(
        round=side.record.id, arm=side.arm.name, label=side.label, score=score, altered=side.altered
    )


def _divergences(comparison: Comparison) -> Iterator[Divergence]:
    """Yield where replies part, with the tests whose score moved first."""
    moved = comparison.score_change.moved if comparison.score_change else []
    for test in dict.fromkeys([*moved, *comparison.shared]):
        if not test.pair.same_replies and (divergence := divergence_of(test.pair)):
            yield divergence


def ignored_knobs(side: Side) -> list[Finding]:
    return [
        finding.but(summary=f"In {side.label}: {finding.summary}", evidence={})
        for finding in knob_findings(side.arm, side.trials)
        if finding.verdict == "ignored"
    ]


def _warnings(side: Side) -> Iterator[str]:
    if side.altered:
        yield f"{side.label} was altered after it was sealed: {listed(side.altered)}."
    if side.arm.failure:
        yield f"{side.label} would not load. {side.arm.failure}"
    planned = sum(len(p.tests) for p in side.record.passes if p.arm == side.arm.name)
    if (missing := planned - sum(map(len, side.answered.values()))) > 0:
        yield f"{side.label} has no reply in {missing:,} of its {planned:,} trials."


def drop_findings(comparison: Comparison, score_change: ScoreChange) -> list[Finding]:
    a, b = comparison.a, comparison.b
    by_suite = defaultdict(list)
    for test in comparison.shared:
        if not test.inseparable:  # its change may be the scorer's
            by_suite[test.pair.b.key[0]].append(test)
    if len(by_suite) < 2:
        return []
    changes = []
    for suite in b.record.suites:
        if total := sum(test.weight for test in by_suite[suite.name]):
            own = [replace(test, weight=test.weight / total) for test in by_suite[suite.name]]
            changes.append(
                SuiteChange(
                    suite, measure_score_change(a, b, own, reproduced=score_change.exact).estimate
                )
            )
    reading = read_drops(changes, f"{a.label} vs {b.label}", b.record.created.date())
    return [reading] if reading else []
