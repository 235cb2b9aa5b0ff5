"""The causes of a change of the score, as far as the two sides alone can tell them."""

from collections.abc import Sequence
from typing import Unpack

from whybench.analysis.core.differences import Change, Differences
from whybench.analysis.explain.common_scoring import tidy
from whybench.analysis.explain.comparison import Comparison, run_command, servers_look_alike
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, in_points
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.units import count, listed

OF_BENCHMARK = "a change of the benchmark, not of the model"
LONGEST_VALUE = 48
MAX_FACTORS = 6


def behaviour_causes(comparison: Comparison, score_change: ScoreChange) -> list[Finding]:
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
    assumed = candidates and servers_look_alike(found, comparison.a, comparison.b)
    may_be_real = score_change.real or score_change.unrepeated
    suspects = [*candidates, *(found.unknown if may_be_real and not assumed else ())]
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
    return [_sole_cause(comparison, score_change, settle), noise]


def _sole_cause(
    comparison: Comparison, score_change: ScoreChange, settle: Command | None
) -> Finding:
    found = comparison.differences
    [factor] = found.candidates
    heading = "cause of the other wording" if score_change.pattern == "wording" else "cause"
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
    found = comparison.differences
    nothing_changed = not (found.candidates or found.unknown)
    interval = [*in_points(score_change.estimate.interval())]
    if score_change.real:
        summary = "run-to-run noise is ruled out."
        if nothing_changed:
            summary = "no factor changed, and yet the replies differ by more than run-to-run "
            summary += "noise: the cause is something that a round does not record."
        return cause("noise", "ruled-out", summary, interval=interval, exact=score_change.exact)
    # Where no rerun has shown any noise, it is no likelier than a change that went unrecorded.
    no_rival = not (found.candidates or (found.unknown and score_change.unrepeated))
    if no_rival or score_change.estimate.verdict(MARGIN) == "ruled-out":
        summary = "the change of behaviour is within run-to-run noise"
        summary += "." if found.candidates else ", and no recorded factor changed."
        return cause("noise", "found", summary, interval=interval)
    needed = score_change.runs_needed
    summary = "noise is not ruled out"
    if score_change.unrepeated:
        differ = sum(not test.pair.same_replies for test in comparison.shared)
        summary = f"both sides are greedy, so sampling does not explain why {differ:,} of "
        summary += f"{len(comparison.shared):,} replies differ. With one pass, though, nothing "
        summary += "shows that the engine repeats itself."
    else:
        summary += f": a change of this size takes about {needed:,} repeats a side to find."
    return cause("noise", "undecided", summary, interval=interval, repeats_needed=needed)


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
    if moved:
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


def rescore_command(comparison: Comparison) -> Command:
    """Return the command that grades A's replies as B's were. Its round then stands in for A."""
    a, b, changes = comparison.a, comparison.b, comparison.differences.changes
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
