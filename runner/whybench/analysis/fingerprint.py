"""What two fingerprints say, with no rerun. docs/methods/diagnosis.md gives the rules."""

import re
from collections.abc import Sequence
from functools import partial

from whybench.analysis.core.replies import is_greedy
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.records.fingerprint import TIE, Fingerprint
from whybench.records.round import Arm
from whybench.records.settings import GREEDY, PENALTIES, PROMPT_SETTINGS
from whybench.units import listed

SUBJECTS = ("prompt", "probabilities", "sampler")
WITHIN, BEYOND = 1.5, 2.0  # times the scale of rounding
BEYOND_A_GUESS = 4.0  # where no scale was measured, since some engines compute in 8 bits
BFLOAT16_ROUNDING = 0.04  # the gap that storing logits of 16 to 32 in that type makes
BEYOND_CHANCE = 6  # equal samplers leave so many tokens all on one side once in 32 times
SPECIAL_TOKEN = re.compile(r"(?:<[^<>\s]+>|\[[A-Za-z]+\])?")

_finding = partial(Finding.of, "fingerprint")


def compare_fingerprints(a: Arm, b: Arm) -> list[Finding]:
    """Say whether the prompt, the probabilities and the sampler differ between two arms.

    The probabilities are those of fixed prompts, without an arm's system prompt or effort.
    """
    old, new = a.fingerprint, b.fingerprint
    if not (old and new):
        who = "B has no" if old else "A has no" if new else "Neither arm has a"
        return _not_measured(
            f"{who} fingerprint. There is none in old rounds, with --no-verify, after a failed "
            "probe, or from a server that gives no token probabilities."
        )
    if old.version != new.version:
        return _not_measured("The two fingerprints were taken with different prompts.")
    return [_prompt(a, b, old, new), _probabilities(a, b, old, new), _sampler(a, b, old, new)]


def changes_during_round(arm: Arm, retaken: Sequence[Fingerprint]) -> list[Finding]:
    """Return what was found to differ between a server before its passes and after them."""
    found = {
        finding.subject: finding
        for later in retaken
        for finding in compare_fingerprints(arm, arm.but(fingerprint=later))
        if finding.verdict == "found"
        # A server that samples whatever it is told takes other tokens each time, unchanged.
        if finding.subject != "sampler" or not all(map(_passed_over, [arm.fingerprint, later]))
    }
    warning = "The server changed during the round, so its replies may not all come from one model."
    return [f.but(arm=arm.name, summary=f"{warning} {f.summary}") for f in found.values()]


def _not_measured(why: str) -> list[Finding]:
    return [_finding(subject, "not-measured", why) for subject in SUBJECTS]


def _prompt(a: Arm, b: Arm, old: Fingerprint, new: Fingerprint) -> Finding:
    was, now = old.prompt_tokens, new.prompt_tokens
    if was and now and was != now:
        summary = f"The prompt differs: the same question is {was} tokens in A and {now} in B."
        return _finding("prompt", "found", summary, prompt_tokens=[was, now])
    samples = [arm.sample_prompts.get("question") for arm in (a, b)]
    if _differ(*samples) or _differ(old.prompt, new.prompt):
        return _finding("prompt", "found", "The same question becomes a different prompt in B.")
    if all(samples):
        return _finding("prompt", "ruled-out", "The same question becomes the same prompt in both.")
    hidden = "The server does not show its prompts"
    if changed := _changed(a, b, PROMPT_SETTINGS):
        return _finding(
            "prompt", "undecided", f"{hidden}. They may differ, since {listed(changed)} changed."
        )
    if was and now:
        return _finding("prompt", "ruled-out", f"{hidden}, but they have as many tokens as before.")
    return _finding("prompt", "not-measured", f"{hidden}, or count their tokens.")


def _differ(one: str | None, other: str | None) -> bool:
    """Say whether two prompts are seen to differ. Some engines add their BOS token unseen."""
    if not (one and other):
        return False
    shorter, longer = sorted((one, other), key=len)
    return not SPECIAL_TOKEN.fullmatch(longer.removesuffix(shorter)) or shorter not in longer


def _changed(a: Arm, b: Arm, settings: tuple[str, ...]) -> list[str]:
    """Name the settings that were sent with other values, and not proved to be ignored."""
    ignored = {*a.ignored, *b.ignored}
    return [n for n in settings if getattr(a.sent, n) != getattr(b.sent, n) and n not in ignored]


def _probabilities(a: Arm, b: Arm, old: Fingerprint, new: Fingerprint) -> Finding:
    gap, tokens = old.gap_to(new), sum(1 for _ in old.steps_beside(new))
    evidence: Evidence = {"gap": gap, "tokens": tokens}

    def finding(verdict: Verdict, summary: str) -> Finding:
        return _finding("probabilities", verdict, summary, **evidence)

    if gap is None:
        return finding("found", "A and B predict completely different tokens.")
    if not gap:
        return finding("ruled-out", f"The probabilities of {tokens} tokens are identical.")
    measured = _rounding(old, new)
    scale = max(measured or BFLOAT16_ROUNDING, TIE / WITHIN)
    evidence["rounding_gap"] = measured
    rounding = (
        f"rounding alone gives {measured:.3f}"
        if measured
        else f"16-bit rounding can give {BFLOAT16_ROUNDING}"
    )
    figures = f"(log-probabilities differ by {gap:.3f} over {tokens} tokens; {rounding})"
    if gap <= WITHIN * scale:
        evidence["rounding"] = True
        return finding("ruled-out", f"Token probabilities differ only by rounding {figures}.")
    if other_cause := _other_cause(a, b, old, new):
        return finding("undecided", f"Token probabilities differ, but {other_cause}.")
    if gap <= (BEYOND if measured else BEYOND_A_GUESS) * scale:
        return finding("undecided", f"Token probabilities may differ beyond rounding {figures}.")
    hidden = (
        "" if old.prompt and new.prompt else ", a different prompt that the server does not show,"
    )
    return finding(
        "found",
        f"Token probabilities differ beyond rounding {figures}. That points to different weights, "
        f"a different precision{hidden} or a fault in the engine.",
    )


def _rounding(old: Fingerprint, new: Fingerprint) -> float | None:
    """Return the scale of rounding. An arm that is far the coarser has another precision."""
    scales = [each.rounding for each in (old, new) if each.rounding]
    return min(max(scales), max(min(scales), BFLOAT16_ROUNDING)) if scales else None


def _other_cause(a: Arm, b: Arm, old: Fingerprint, new: Fingerprint) -> str | None:
    """Name what would move the probabilities of one and the same model."""
    counts = {old.prompt_tokens, new.prompt_tokens} - {None}
    if len(counts) > 1 or _differ(old.prompt, new.prompt):
        return "the prompts differ too, which can explain it"
    if (penalties := _changed(a, b, PENALTIES)) and not _passed_over(old) + _passed_over(new):
        return f"a change of {listed(penalties)} can explain it on some servers"
    return None


def _passed_over(fingerprint: Fingerprint | None) -> int:
    return sum(step.passes_over for step in fingerprint.steps) if fingerprint else 0


def _sampler(a: Arm, b: Arm, old: Fingerprint, new: Fingerprint) -> Finding:
    counts = _passed_over(old), _passed_over(new)
    pairs = list(old.steps_beside(new))
    parted = [(one, other) for one, other in pairs if one.taken != other.taken]
    # Without a sampler that leaves the likeliest token, replies part only where probabilities do.
    suspect = [(one, other) for one, other in parted if one.passes_over or other.passes_over]
    seen = (
        f"A skipped the most likely token in {counts[0]} of {len(old.steps)} steps, and B in "
        f"{counts[1]} of {len(new.steps)}"
    )

    def finding(verdict: Verdict, summary: str) -> Finding:
        return _finding("sampler", verdict, summary, not_likeliest=max(counts))

    if not all(counts) and (suspect or max(counts) >= BEYOND_CHANCE):
        return finding("found", f"The sampler differs: at temperature 0, {seen}.")
    if any(one.logprobs == other.logprobs for one, other in suspect):
        return finding(
            "found", "The sampler differs: from the same probabilities, it picked different tokens."
        )
    acting = PENALTIES if is_greedy(a) and is_greedy(b) else tuple(GREEDY)
    if changed := _changed(a, b, acting):
        return finding("found", f"The sampler differs: {listed(changed)} changed.")
    if suspect or any(counts) != all(counts):
        return finding("undecided", f"The samplers may differ: at temperature 0, {seen}.")
    what = "the same tokens" if any(counts) else "the most likely tokens"
    return finding("ruled-out", f"At temperature 0, A and B both pick {what}.")
