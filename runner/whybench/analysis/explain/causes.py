"""The causes of a change of the score, as far as the two sides alone can tell them."""

from collections.abc import Sequence
from typing import Unpack

from whybench.analysis.core.differences import Change, Differences
from whybench.analysis.explain.common_scoring import is_judged_alike, judge_noise, tidy
from whybench.analysis.explain.comparison import Comparison, rerun_command, run_command
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, in_points
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.units import count, listed

OF_BENCHMARK = "a change of the benchmark, not of the model"
LONGEST_VALUE = 48
MAX_FACTORS = 6


def behaviour_causes(
    comparison: Comparison, score_change: ScoreChange, *, matters: bool
) -> list[Finding]:
    """Name the causes of the other replies. `matters` says that the model got better or worse."""
    found, candidates = comparison.differences, comparison.differences.candidates
    if score_change.pattern == "unchanged":
        summary = "every shared test got the same replies, so behaviour did not change."
        return [cause(factor, "ruled-out", summary, exact=True) for factor in candidates]
    noise = _noise(comparison, score_change)
    what = candidates and with_values(found, candidates)
    if not score_change.real and noise.verdict == "found":
        summary = f"{what} moved the score by less than {100 * MARGIN:.0f} points, if at all."
        return [noise, *(cause(factor, "ruled-out", summary) for factor in candidates)]
    settle = run_command(comparison) if comparison.switches else None
    may_be_real = score_change.real or score_change.unrepeated or comparison.probabilities_differ
    suspects = [*candidates, *(comparison.unknown_factors if may_be_real else ())]
    if score_change.real and any(test.inseparable for test in score_change.moved):
        suspects.append("scorer")  # its own finding says how to tell
    if suspects != candidates or candidates[1:]:
        summary = _describe_confound(comparison, suspects)
        held = {factor: Evidence(reason=why) for factor, why in comparison.ablation.held.items()}
        tangled = [
            cause(factor, "confounded", summary, settle, **held.get(factor, Evidence()))
            for factor in suspects
            if factor != "scorer"
        ]
        return [*tangled, noise]
    if not candidates:
        return [noise]
    if not score_change.real:
        doubt = "a rerun has yet to confirm it" if score_change.unrepeated else "this may be noise"
        summary = f"undecided: {what} is the one factor that changed, but {doubt}."
        return [cause(candidates[0], "undecided", summary, settle), noise]
    heading = "cause" if matters else "cause of the other replies"
    return [_sole_cause(comparison, score_change, heading, settle), noise]


def _sole_cause(
    comparison: Comparison, score_change: ScoreChange, heading: str, settle: Command | None
) -> Finding:
    found = comparison.differences
    [factor] = found.candidates
    summary = f"{heading}: {with_values(found, [factor])}, the one factor that changed."
    evidence: Evidence = {
        "points": tidy(100 * score_change.estimate.value),
        "exact": score_change.exact,
    }
    if not found.unknown:
        return cause(factor, "found", summary, None, **evidence)
    evidence["assumed_same"] = found.unknown
    summary += (
        f" This assumes no change in what the server does not tell: {factor_names(found.unknown)}."
    )
    return cause(factor, "found", summary, settle, **evidence)


def _describe_confound(comparison: Comparison, suspects: list[str]) -> str:
    found = comparison.differences
    changed = [factor for factor in suspects if factor not in found.unknown]
    unknown = [factor for factor in suspects if factor in found.unknown]
    together = {1: "", 2: " both"}.get(len(changed), " all")
    summary = f"{with_values(found, changed)}{together} changed" if changed else ""
    if unknown:
        summary = summary or "no recorded factor changed"
        teller = "logs" if comparison.a.imported or comparison.b.imported else "rounds"
        summary += f", but {factor_names(unknown)} may have: the {teller} do not say"
    reasons: dict[str, list[str]] = {}
    for factor, why in comparison.ablation.held.items():
        reasons.setdefault(why, []).append(factor)
    beyond = [f" No run can switch {factor_names(held)}: {why}." for why, held in reasons.items()]
    return f"confounded: {summary}.{''.join(beyond)}"


def _noise(comparison: Comparison, score_change: ScoreChange) -> Finding:
    found, estimate = comparison.differences, score_change.estimate
    interval = [*in_points(estimate.interval())]
    if not (found.candidates or found.unknown) and (
        score_change.real or comparison.probabilities_differ
    ):
        what = "replies" if score_change.real else "probabilities"
        summary = f"no factor changed, and yet the {what} differ by more than run-to-run noise: "
        summary += "the cause is something that a round does not record."
        return cause("noise", "ruled-out", summary, interval=interval, exact=score_change.exact)
    if score_change.real:
        return no_noise(score_change)
    if estimate.verdict(MARGIN) == "ruled-out":
        summary = "the change of behaviour is within run-to-run noise"
        summary += "." if found.candidates else ", and no recorded factor changed."
        return cause("noise", "found", summary, interval=interval)
    needed = score_change.runs_needed
    if score_change.unrepeated:
        needed = 2
        summary = "both sides are greedy, so sampling does not explain why "
        summary += f"{len(comparison.reworded):,} of {len(comparison.shared):,} replies differ. "
        summary += "With one pass, though, nothing shows that the engine repeats itself."
    else:
        summary = "noise is not ruled out" if found.candidates else "no recorded factor changed, "
        summary += "" if found.candidates else "so this is noise, or a change that went unrecorded"
        summary += f". A change of this size takes about {needed:,} repeats a side to find."
    # With no factor to switch there is no follow-up, and A may be gone for good.
    is_worth = comparison.has_moved and not (comparison.switches or comparison.b.imported)
    again = rerun_command(comparison.b, needed) if needed and is_worth else None
    return cause("noise", "undecided", summary, again, interval=interval, repeats_needed=needed)


def no_noise(score_change: ScoreChange) -> Finding:
    summary = "run-to-run noise is ruled out."
    if score_change.repeatable and score_change.churn:
        summary = "each side repeats its own replies, so a plain rerun would tell nothing new."
    interval = [*in_points(score_change.estimate.interval())]
    return cause("noise", "ruled-out", summary, interval=interval, exact=score_change.exact)


def volatile_finding(score_change: ScoreChange) -> Finding:
    test = score_change.moved[0]
    points = tidy(100 * test.weight * test.change)
    return Finding(
        topic="volatile",
        subject=test.name,
        verdict="found",
        summary=f"Most of the change ({points:+.1f} points) is one volatile test: {test.name}, "
        "whose score varies within a round too.",
        evidence={"points": points},
    )


def benchmark_causes(comparison: Comparison) -> list[Finding]:
    changes, pairing, findings = comparison.differences.changes, comparison.pairing, []
    if "suite" in changes:
        own = [m for m in comparison.movers if m.part in ("added", "removed") and not m.left_out]
        points = tidy(sum(mover.points for mover in own))
        summary = f"{count(len(pairing.added), 'test')} added and {len(pairing.removed):,} removed"
        summary += f" moved the score by {points:+.1f} points: {OF_BENCHMARK}."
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
        summary = f"confounded: scoring and behaviour, in {listed(inseparable)}. The scoring "
        summary += "changed, and grading the stored replies again takes more than reading them."
        command = rescore_command(comparison)
        return [*findings, cause("scorer", "confounded", summary, command, tests=inseparable)]
    if moved and not _is_judge_noise(comparison):
        points = comparison.delta.scorer or 0
        summary = f"the same replies, scored the other way, move by {points:+.1f} points "
        summary += f"({listed(moved)}): {OF_BENCHMARK}."
        verdict = "confounded" if scorers[1:] else "found"
        return findings + [
            cause(name, verdict, summary, points=points, tests=moved)
            for name in scorers or ["scorer"]
        ]
    summary = "the scoring changed, and gives the stored replies the same grades."
    return findings + [cause(name, "ruled-out", summary) for name in scorers]


def with_judge_noise(comparison: Comparison, causes: Sequence[Finding]) -> list[Finding]:
    """Add to the finding on noise what one judge's other grades for the same replies did."""
    if not (comparison.delta.scorer and _is_judge_noise(comparison)):
        return list(causes)
    spread = 100 * (judge_noise([test.pair for test in comparison.shared]) or 0)
    summary = "The same judge gave the same replies other grades, which moved the score by "
    summary += f"{comparison.delta.scorer:+.1f} points. One grade varies by {spread:.1f} of 100."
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


def cause(
    subject: str,
    verdict: Verdict,
    summary: str,
    next: Command | None = None,
    **evidence: Unpack[Evidence],
) -> Finding:
    return Finding(
        topic="cause",
        subject=subject,
        verdict=verdict,
        summary=summary[0].upper() + summary[1:],
        evidence=evidence,
        next=next,
    )


def factor_name(factor: str) -> str:
    """Name a factor in a sentence: 'the engine', 'the setting top_k'."""
    group, _, key = factor.partition(".")
    return {"settings": f"the setting {key}", "protocol": f"the protocol's {key}"}.get(
        group, f"the {factor}"
    )


def factor_names(factors: Sequence[str]) -> str:
    return listed([factor_name(factor) for factor in factors], most=MAX_FACTORS)


def with_values(found: Differences, factors: Sequence[str]) -> str:
    """Name factors with their values in short: 'the engine (8646 → 9222)'."""
    return listed([factor_name(factor) + _gist(found.changes.get(factor)) for factor in factors])


def _gist(change: Change | None) -> str:
    if change is None:
        return ""
    values = change.a, change.b
    if change.factor in ("engine", "quant", "model"):
        words = zip(*(value.replace(",", "").split() for value in values), strict=False)
        values = next(((old, new) for old, new in words if old != new), values)
    return f" ({' → '.join(values)})" if max(map(len, values)) <= LONGEST_VALUE else ""
