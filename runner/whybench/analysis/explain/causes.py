"""What changed the model's replies, as far as the two sides alone can tell."""

from collections.abc import Sequence
from functools import partial

from more_itertools import map_reduce

from whybench.analysis.explain.ability import SAME_REPLIES
from whybench.analysis.explain.common_scoring import tidy
from whybench.analysis.explain.comparison import Comparison, rerun_command, run_command
from whybench.analysis.explain.factor_names import any_factor, factor_names, with_values
from whybench.analysis.explain.score_change import MARGIN, ScoreChange, in_points
from whybench.records.finding import Command, Evidence, Finding
from whybench.units import count

NOTHING_CHANGED = "Nothing that whybench records has changed"
CAUSE, CAUSE_OF_REPLIES = "Cause", "Cause of the different replies"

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
