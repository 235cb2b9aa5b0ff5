"""Two sides, and any follow-up of them, put together into an explanation."""

from collections.abc import Iterator
from itertools import islice

from whybench.analysis.core.scores import score_of
from whybench.analysis.explain.ability import ability_finding
from whybench.analysis.explain.benchmark_causes import benchmark_causes, with_judge_noise
from whybench.analysis.explain.comparison import Comparison, run_command
from whybench.analysis.explain.diagnosis import Diagnosis
from whybench.analysis.explain.drops import drop_findings
from whybench.analysis.explain.next_run import next_run
from whybench.analysis.explain.results import Divergence, Explanation, SideSummary
from whybench.analysis.explain.score_change import behaviour_of
from whybench.analysis.explain.sides import Side
from whybench.analysis.explain.text_diff import divergence_of, prompt_change
from whybench.analysis.summary import knob_findings
from whybench.records.finding import Finding
from whybench.units import listed

MAX_DIVERGENCES = 20


def explain(diagnosis: Diagnosis) -> Explanation:
    comparison, score_change = diagnosis.comparison, diagnosis.score_change
    a, b, found = comparison.a, comparison.b, comparison.differences
    measures, on_speed = diagnosis.measures
    findings = [
        *with_judge_noise(comparison, diagnosis.causes),
        *benchmark_causes(comparison),
        ability_finding(comparison, score_change, diagnosis.ability),
        *comparison.fingerprints,
        *(drop_findings(comparison, score_change) if score_change else ()),
        *on_speed,
        *(finding for side in dict.fromkeys([a, b]) for finding in ignored_knobs(side)),
    ]
    run, command = next_run(diagnosis), run_command(comparison)
    experiment = run.experiment(command) if run else None
    # Only a run that can be made is proposed, and then with its time.
    settles = experiment.command if run and experiment and run.stage != "speed" else None
    follow_up = diagnosis.follow_up or next(iter(diagnosis.follow_ups), None)
    return Explanation(
        a=_summarise_side(a),
        b=_summarise_side(b),
        changed=list(found.changes),
        unknown=found.unknown,
        delta=comparison.delta,
        findings=[f.proposing(settles if f.next == command else f.next) for f in findings],
        changes=list(found.changes.values()),
        movers=comparison.movers,
        behaviour=score_change and behaviour_of(score_change, comparison.shared),
        divergences=list(islice(_divergences(comparison), MAX_DIVERGENCES)),
        prompts=prompt_change(comparison.pairing),
        measures=measures,
        warnings=list(dict.fromkeys([*_warnings(a), *_warnings(b)])),
        follow_up=follow_up.record.id if follow_up and follow_up.has_results else None,
        experiment=experiment,
    )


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
        yield f"Files of {side.label} were changed after it ended: {listed(side.altered)}."
    if side.arm.failure:
        yield f"{side.label} failed to load. {side.arm.failure}"
    planned = sum(len(p.tests) for p in side.record.passes if p.arm == side.arm.name)
    if (missing := planned - sum(map(len, side.answered.values()))) > 0:
        yield f"{side.label} has no reply in {missing:,} of its {planned:,} trials."
