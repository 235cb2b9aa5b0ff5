"""The causes that lie in the benchmark and not in the model: its tests, scorers and judge."""

from collections.abc import Sequence

from whybench.analysis.explain.causes import cause
from whybench.analysis.explain.common_scoring import is_judged_alike, judge_noise, tidy
from whybench.analysis.explain.comparison import Comparison
from whybench.records.finding import Command, Finding, Verdict
from whybench.units import count, listed

OF_BENCHMARK = "That is a change in the benchmark, not in the model."


def benchmark_causes(comparison: Comparison) -> list[Finding]:
    changes, pairing, findings = comparison.differences.changes, comparison.pairing, []
    if "suite" in changes:
        own = [m for m in comparison.movers if m.part in ("added", "removed") and not m.left_out]
        points = tidy(sum(mover.points for mover in own))
        summary = (
            f"Adding {count(len(pairing.added), 'test')} and removing {len(pairing.removed):,}"
        )
        moved_it = f" moved the score by {points:+.1f} points. {OF_BENCHMARK}"
        summary += moved_it if points else " did not move the score."
        added, removed = ([e.name for e in side] for side in (pairing.added, pairing.removed))
        verdict: Verdict = "found" if points else "ruled-out"
        findings.append(
            cause("suite", verdict, summary, points=points, added=added, removed=removed)
        )
    scorers = [
        name
        for name, change in changes.items()
        if change.bears_on == "benchmark" and name != "suite"
    ]
    moved = [mover.test for mover in comparison.movers if mover.part == "scorer"]
    if inseparable := [test.name for test in comparison.shared if test.inseparable]:
        summary = describe_mixed_scoring(inseparable)
        command = rescore_command(comparison)
        return [*findings, cause("scorer", "confounded", summary, command, tests=inseparable)]
    if moved and not _is_judge_noise(comparison):
        points = comparison.delta.scorer or 0
        summary = f"The scoring changed: the same replies now score {points:+.1f} points "
        summary += f"(in {listed(moved)}). {OF_BENCHMARK}"
        verdict = "confounded" if scorers[1:] else "found"
        return findings + [
            cause(name, verdict, summary, points=points, tests=moved)
            for name in scorers or ["scorer"]
        ]
    summary = "The scoring changed, but the saved replies get the same grades either way."
    return findings + [cause(name, "ruled-out", summary) for name in scorers]


def describe_mixed_scoring(tests: Sequence[str]) -> str:
    return (
        f"Confounded: both the replies and the scoring changed in {listed(tests)}. "
        "To tell which moved the score, A and B must be scored in the same way."
    )


def with_judge_noise(comparison: Comparison, causes: Sequence[Finding]) -> list[Finding]:
    """Add to the finding on noise what one judge's other grades for the same replies did."""
    if not (comparison.delta.scorer and _is_judge_noise(comparison)):
        return list(causes)
    spread = 100 * (judge_noise([test.pair for test in comparison.shared]) or 0)
    summary = "The same judge graded the same replies differently, which moved the score by "
    summary += f"{comparison.delta.scorer:+.1f} points. Its grades vary by {spread:.1f} of 100."
    noise = next((finding for finding in causes if finding.subject == "noise"), None)
    if not noise:
        return [*causes, cause("noise", "found", summary, judge_noise=spread)]
    evidence = noise.evidence | {"judge_noise": spread}
    both = noise.but(summary=f"{noise.summary} {summary}", evidence=evidence)
    return [both if finding is noise else finding for finding in causes]


def _is_judge_noise(comparison: Comparison) -> bool:
    moved = {mover.test for mover in comparison.movers if mover.part == "scorer"}
    pairs = [test.pair for test in comparison.shared if test.name in moved]
    same_points = all(pair.a.test.points == pair.b.test.points for pair in pairs)
    return bool(pairs) and same_points and all(map(is_judged_alike, pairs))


def rescore_command(comparison: Comparison) -> Command:
    """Return the command that grades A's replies as B's were. Its round then stands in for A."""
    a, b, changes = comparison.a, comparison.b, comparison.differences.changes
    for pair in (test.pair for test in comparison.shared if test.inseparable):
        if pair.a.is_graded_by_person != pair.b.is_graded_by_person:
            return Command.of("grade", (a if pair.b.is_graded_by_person else b).reference)
    if b.imported:
        a, b = b, a
    words = ["rescore", a.whole_round]
    if "scorer" in changes or a.imported:
        words += [word for suite in b.record.suites for word in ("--suite", suite.name)]
    if judge := b.record.judge:
        words += ["--judge", judge.requested.url or judge.requested.model or judge.model]
    if "protocol.extraction" in changes:
        words += ["--set", f"protocol.extraction={b.arm.requested.protocol.extraction}"]
    return Command.of(*words)
