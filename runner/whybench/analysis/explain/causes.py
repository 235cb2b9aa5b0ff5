"""The causes of a change of the score, as far as the two sides alone can tell them."""

from collections.abc import Sequence
from functools import partial

from more_itertools import map_reduce

from whybench.analysis.core.differences import Change, Differences
from whybench.analysis.explain.ability import SAME_REPLIES
from whybench.analysis.explain.common_scoring import is_judged_alike, judge_noise, tidy
from whybench.analysis.explain.comparison import Comparison, rerun_command, run_command
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, in_points
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.units import count, listed

OF_BENCHMARK = "That is a change in the benchmark, not in the model."
NOTHING_CHANGED = "Nothing that whybench records has changed"
FACTOR_NAMES = {
    "order": "the test order",
    "runner": "the benchmark tool",
    "scorer": "the scoring",
    "template": "the chat template",
    "host's thermal state": "the host's temperature",
    "host's memory state": "memory pressure on the host",
    "host's load state": "load from other programs",
    "host's power state": "a power limit on the host",
}
CAUSE, CAUSE_OF_REPLIES = "Cause", "Cause of the different replies"
LONGEST_VALUE = 48
MAX_FACTORS = 6

cause = partial(Finding.of, "cause")


def behaviour_causes(
    comparison: Comparison, score_change: ScoreChange, *, matters: bool
) -> list[Finding]:
    """Name what changed the replies. `matters` says that the model got better or worse."""
    found, candidates = comparison.differences, comparison.differences.candidates
    if score_change.pattern == "unchanged":
        return [cause(factor, "ruled-out", SAME_REPLIES, exact=True) for factor in candidates]
    noise = _noise(comparison, score_change)
    what = candidates and with_values(found, candidates)
    if not score_change.real and noise.verdict == "found":
        summary = f"Changing {what} moved the score by less than {100 * MARGIN:.0f} points."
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
        doubt = (
            "one run is too few to blame it" if score_change.unrepeated else "it may have no effect"
        )
        summary = f"Only {what} changed, but {doubt}."
        return [cause(candidates[0], "undecided", summary, settle), noise]
    heading = CAUSE if matters else CAUSE_OF_REPLIES
    return [_sole_cause(comparison, score_change, heading, settle), noise]


def _sole_cause(
    comparison: Comparison, score_change: ScoreChange, heading: str, settle: Command | None
) -> Finding:
    found = comparison.differences
    [factor] = found.candidates
    summary = f"{heading}: {with_values(found, [factor])}. Nothing else changed."
    evidence: Evidence = {
        "points": tidy(100 * score_change.estimate.value),
        "exact": score_change.exact,
    }
    if not found.unknown:
        return cause(factor, "found", summary, None, **evidence)
    evidence["assumed_same"] = found.unknown
    summary += f" {_not_reported(comparison, found.unknown)}, so this assumes no change there."
    return cause(factor, "found", summary, settle, **evidence)


def _describe_confound(comparison: Comparison, suspects: list[str]) -> str:
    found, sentences = comparison.differences, []
    changed = [factor for factor in suspects if factor not in found.unknown]
    unknown = [factor for factor in suspects if factor in found.unknown]
    if changed[1:]:
        which = "all changed, so any of them" if changed[2:] else "both changed, so either"
        sentences.append(f"Confounded: {with_values(found, changed)} {which} could be the cause.")
    elif changed:
        sentences.append(f"Confounded: {with_values(found, changed)} changed.")
    else:
        sentences.append("A and B differ in nothing that was recorded.")
    if unknown:
        differ = f"{'they' if unknown[1:] else 'it'} may differ{' too' * bool(changed)}"
        sentences.append(f"{_not_reported(comparison, unknown)}, so {differ}.")
    held = comparison.ablation.held
    for why, factors in map_reduce(held, held.get).items():
        sentences.append(f"whybench cannot test {factor_names(factors)} separately: {why}.")
    return " ".join(sentences)


def _not_reported(comparison: Comparison, unknown: Sequence[str]) -> str:
    """Say who does not tell these factors: 'Ollama does not report threads or gpu_layers'."""
    silent = {
        side.arm.engine.engine for side in (comparison.a, comparison.b) if not side.arm.is_managed
    }
    if comparison.a.imported or comparison.b.imported:
        who = "The imported log does not record"
    elif silent:
        who = f"{'Ollama' if silent == {'ollama'} else 'The server'} does not report"
    else:
        who = "The rounds do not record"
    return f"{who} {any_factor(unknown)}"


def _noise(comparison: Comparison, score_change: ScoreChange) -> Finding:
    found, estimate = comparison.differences, score_change.estimate
    interval = [*in_points(estimate.interval())]
    if not (found.candidates or found.unknown) and (
        score_change.real or comparison.probabilities_differ
    ):
        what = "replies" if score_change.real else "token probabilities"
        summary = f"{NOTHING_CHANGED}, but the {what} differ by more than run-to-run noise. "
        summary += "The cause is something that it does not record."
        return cause("noise", "ruled-out", summary, interval=interval, exact=score_change.exact)
    if score_change.real:
        return no_noise(score_change)
    if estimate.verdict(MARGIN) == "ruled-out":
        summary = "The replies differ, but the score moved only by run-to-run noise."
        summary += "" if found.candidates else f" {NOTHING_CHANGED}."
        return cause("noise", "found", summary, interval=interval)
    needed = score_change.runs_needed
    if score_change.unrepeated:
        needed = 2
        summary = f"The replies differ in {len(comparison.reworded):,} of "
        summary += (
            f"{count(len(comparison.shared), 'test')}, although decoding is greedy. A second "
        )
        summary += "run would show whether the engine gives the same replies each time."
    else:
        unrecorded = f"{NOTHING_CHANGED}, so this is noise or an unrecorded change. "
        summary = "" if found.candidates else unrecorded
        summary += (
            f"To tell a change of this size from noise, A and B each need about {needed:,} repeats."
        )
    # With no factor to switch there is no follow-up, and A may be gone for good.
    is_worth = comparison.has_moved and not (comparison.switches or comparison.b.imported)
    again = rerun_command(comparison.b, needed) if needed and is_worth else None
    return cause("noise", "undecided", summary, again, interval=interval, repeats_needed=needed)


def no_noise(score_change: ScoreChange) -> Finding:
    summary = "The difference is not run-to-run noise."
    if score_change.repeatable and score_change.churn:
        summary = "A and B each repeat their own replies, so plain repeats would show nothing new."
    interval = [*in_points(score_change.estimate.interval())]
    return cause("noise", "ruled-out", summary, interval=interval, exact=score_change.exact)


def volatile_finding(score_change: ScoreChange) -> Finding:
    test = score_change.moved[0]
    points = tidy(100 * test.weight * test.change)
    summary = f"Most of the change ({points:+.1f} points) comes from the test {test.name}, "
    summary += "whose score also varies between runs of the same round."
    return Finding.of("volatile", test.name, "found", summary, points=points)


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


def factor_name(factor: str) -> str:
    """Name a factor in a sentence: 'the engine', or a setting as --set takes it."""
    if "." in factor:
        return factor.removeprefix("settings.")
    return FACTOR_NAMES.get(factor, f"the {factor}")


def factor_names(factors: Sequence[str]) -> str:
    return listed([factor_name(factor) for factor in factors], most=MAX_FACTORS)


def any_factor(factors: Sequence[str]) -> str:
    """Name factors as alternatives: 'the engine or top_k'."""
    return " or ".join(factor_names(factors).rsplit(" and ", 1))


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
    if change.factor == "model":
        old, new = (value.rpartition("/")[2] for value in values)
        values = (old, new) if old != new else values
    return f" ({' → '.join(values)})" if max(map(len, values)) <= LONGEST_VALUE else ""
