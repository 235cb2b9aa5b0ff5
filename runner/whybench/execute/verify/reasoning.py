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
from whybench.execute.verify.probe_client import PROMPTS, ProbeClient, with_value
from whybench.execute.verify.proof import Knob, Proof, Refused, applied, ignored, unverified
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


def effort(client: ProbeClient, knob: Knob) -> Proof:
    refuse_rejected_level(client.server, client.plain)
    if client.render(client.plain) is None:
        return _unseen_effort(client, knob)
    levels = Levels.of(client.server, client.plain, knob.value, *knob.rivals)
    if not levels.are_read:
        reason = "the rendered prompt is the same at every level"
        if Levels.of(client.server, client.plain.but(thinking=True)).are_read:
            reason += ", unless you set thinking=true"
        return ignored(reason, RENDERED)
    if twins := [rival for rival in knob.rivals if rival in levels.alike(knob.value)]:
        reason = f"the rendered prompt is the same as at {listed(twins)}"
        return ignored(reason, RENDERED, same_as=twins, default=levels.default)
    unknown = levels.prompts[knob.value] == levels.prompts[NO_LEVEL]
    if unknown and knob.value not in (*levels.named, levels.default):
        reason = "the template gives it the prompt of a level that it does not know"
        return unverified(reason) if knob.value in LADDER else ignored(reason, RENDERED)
    proof = by_rendering(client, knob, [*knob.rivals, None, *levels.taken])
    if knob.value == levels.default:
        proof = proof.but(reason=f"{proof.reason}, and it is the template's default")
    return proof.noting(default=levels.default)


def _unseen_effort(client: ProbeClient, knob: Knob) -> Proof:
    def rank(level: str) -> int:
        return LADDER.index(level if level in LADDER else "medium")

    rivals = knob.rivals or [level for level in ("low", "high") if level != knob.value]
    rival = max(rivals, key=lambda level: abs(rank(level) - rank(knob.value)))
    try:
        return _unseen(client, knob, *sorted([knob.value, rival], key=rank))
    except Refused:  # our choice of level may be one that the template rejects
        proof = _unseen(client, knob, None, knob.value)
    if proof.verdict == "ignored":
        return unverified(f"the replies were the same as without it, and {rival} was refused")
    return proof


def thinking(client: ProbeClient, knob: Knob) -> Proof:
    if client.ask(PROMPTS[0], client.plain, GLANCE_TOKENS).thought:
        if knob.value:  # which may be all that it can do
            return applied("the model reasoned", "behaviour", observed=True)
        return ignored("the model still reasoned", "behaviour", observed=True)
    if client.render(client.plain) is None:
        return _unseen(client, knob, False, True)
    return by_rendering(client, knob, [not knob.value])


def budget(client: ProbeClient, knob: Knob) -> Proof:
    """Probe the budget, which a template may tell the model, or the server may enforce."""
    if client.render(client.plain) is not None:
        proof = by_rendering(client, knob, [*knob.rivals, None, 0, LARGE_BUDGET])
        if proof.verdict == "applied":
            return proof
        if client.server.template and not can_reason(client.server):
            return ignored("the chat template has no reasoning to limit", RENDERED)
    proof = _unseen(client, knob, SMALL_BUDGET, LARGE_BUDGET)
    if proof.verdict != "ignored":
        return proof
    reply = client.ask(PROMPTS[0], client.plain.but(reasoning_budget=SMALL_BUDGET), OVERRUN_TOKENS)
    if len(reply.thought.split()) < OVERRUN_WORDS:
        return unverified("the model reasoned too little for a budget to show")
    return proof


def _unseen(client: ProbeClient, knob: Knob, less: object, more: object) -> Proof:
    """Probe a server that hides its prompt. `more` should lead to more reasoning."""
    a, b = (with_value(client.plain, knob.name, value) for value in (less, more))
    contrast = Contrast(knob.name, a, b, contrast_words(less, more))
    if (key := repr(contrast)) not in client.settled:
        client.settled[key] = _by_counts_and_replies(client, contrast)
    return client.settled[key]


def _by_counts_and_replies(client: ProbeClient, contrast: Contrast) -> Proof:
    def lengthens(alone: ProbeClient) -> bool:
        return prompt_lengths(alone, contrast) is not None

    if proof := by_prompt_length(client, contrast):
        return narrow_to_working_fields(proof, client, contrast.name, lengthens)
    tally = run_triples(client, contrast)
    if tally.noisy and not tally.shown and (proof := by_reply_length(client, contrast)):
        return proof
    return proof_of(tally, client)
