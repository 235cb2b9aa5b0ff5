"""Settings of reasoning. The rendered prompt decides where the server shows it."""

from whybench.execute.readability import can_reason
from whybench.execute.verify.behaviour import (
    Contrast,
    by_prompt_length,
    by_reply_length,
    contrast_words,
    narrow_to_working_fields,
    prompt_lengths,
    proof_of,
    run_triples,
)
from whybench.execute.verify.probe_client import (
    PROMPTS,
    Knob,
    ProbeClient,
    Proof,
    Refused,
    applied,
    ignored,
    unverified,
    with_value,
)
from whybench.execute.verify.template import (
    LADDER,
    NO_LEVEL,
    RENDERED,
    Levels,
    by_rendering,
    refuse_rejected_level,
)
from whybench.units import listed

GLANCE_TOKENS = 12
SMALL_BUDGET, LARGE_BUDGET = 4, 4096
OVERRUN_TOKENS, OVERRUN_WORDS = 64, 24


def effort(bench: ProbeClient, knob: Knob) -> Proof:
    refuse_rejected_level(bench.server, bench.plain)
    if bench.render(bench.plain) is None:
        return _unseen_effort(bench, knob)
    levels = Levels.of(bench.server, bench.plain, knob.value, *knob.rivals)
    if not levels.are_read:
        reason = "the rendered prompt is the same at every level"
        if Levels.of(bench.server, bench.plain.but(thinking=True)).are_read:
            reason += ", unless you set thinking=true"
        return ignored(reason, RENDERED)
    if twins := [rival for rival in knob.rivals if rival in levels.alike(knob.value)]:
        reason = f"the rendered prompt is the same as at {listed(twins)}"
        return ignored(reason, RENDERED, same_as=twins, default=levels.default)
    unknown = levels.prompts[knob.value] == levels.prompts[NO_LEVEL]
    if unknown and knob.value not in (*levels.named, levels.default):
        reason = "the template gives it the prompt of a level that it does not know"
        return unverified(reason) if knob.value in LADDER else ignored(reason, RENDERED)
    proof = by_rendering(bench, knob, [*knob.rivals, None, *levels.taken])
    if knob.value == levels.default:
        proof = proof.but(reason=f"{proof.reason}, and it is the template's default")
    return proof.noting(default=levels.default)


def _unseen_effort(bench: ProbeClient, knob: Knob) -> Proof:
    def rank(level: str) -> int:
        return LADDER.index(level if level in LADDER else "medium")

    rivals = knob.rivals or [level for level in ("low", "high") if level != knob.value]
    rival = max(rivals, key=lambda level: abs(rank(level) - rank(knob.value)))
    try:
        return _unseen(bench, knob, *sorted([knob.value, rival], key=rank))
    except Refused:  # our choice of level may be one that the template rejects
        proof = _unseen(bench, knob, None, knob.value)
    if proof.verdict == "ignored":
        return unverified(f"it gave the replies of no setting, and {rival} was refused")
    return proof


def thinking(bench: ProbeClient, knob: Knob) -> Proof:
    if bench.ask(PROMPTS[0], bench.plain, GLANCE_TOKENS).thought:
        if knob.value:  # which may be all that it can do
            return applied("the model reasoned", "behaviour", observed=True)
        return ignored("the model reasoned all the same", "behaviour", observed=True)
    if bench.render(bench.plain) is None:
        return _unseen(bench, knob, False, True)
    return by_rendering(bench, knob, [not knob.value])


def budget(bench: ProbeClient, knob: Knob) -> Proof:
    """Probe the budget, which a template may tell the model, or the server may enforce."""
    if bench.render(bench.plain) is not None:
        proof = by_rendering(bench, knob, [*knob.rivals, None, 0, LARGE_BUDGET])
        if proof.verdict == "applied":
            return proof
        if bench.server.template and not can_reason(bench.server):
            return ignored("the chat template has no reasoning to limit", RENDERED)
    proof = _unseen(bench, knob, SMALL_BUDGET, LARGE_BUDGET)
    if proof.verdict != "ignored":
        return proof
    reply = bench.ask(PROMPTS[0], bench.plain.but(reasoning_budget=SMALL_BUDGET), OVERRUN_TOKENS)
    if len(reply.thought.split()) < OVERRUN_WORDS:
        return unverified("the model reasoned too little for a budget to show")
    return proof


def _unseen(bench: ProbeClient, knob: Knob, less: object, more: object) -> Proof:
    """Probe a server that hides its prompt. `more` should lead to more reasoning."""
    a, b = (with_value(bench.plain, knob.name, value) for value in (less, more))
    contrast = Contrast(knob.name, a, b, contrast_words(less, more))
    if (key := repr(contrast)) not in bench.settled:
        bench.settled[key] = _by_counts_and_replies(bench, contrast)
    return bench.settled[key]


def _by_counts_and_replies(bench: ProbeClient, contrast: Contrast) -> Proof:
    def lengthens(alone: ProbeClient) -> bool:
        return prompt_lengths(alone, contrast) is not None

    if proof := by_prompt_length(bench, contrast):
        return narrow_to_working_fields(proof, bench, contrast.name, lengthens)
    tally = run_triples(bench, contrast)
    if tally.noisy and not tally.shown and (proof := by_reply_length(bench, contrast)):
        return proof
    return proof_of(tally, bench)
