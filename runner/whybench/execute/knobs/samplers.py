"""Sampler settings. Each is probed at values that must show, which the user's own may not."""

from whybench.execute.knobs.behaviour import Contrast, contrast_words, run_triples
from whybench.execute.knobs.bench import PROMPTS, ProbeClient
from whybench.execute.knobs.proof import Knob, Proof, ignored, unverified
from whybench.execute.knobs.spellings import proof_of
from whybench.settings import GREEDY

HOT = 2  # the most that servers take, for a temperature and for a penalty alike
FORCED_PATIENCE = 4
CONTROL_PROBES = 4
CONTROL_TOKENS = 16
COLLAPSING = {"top_k": 1, "top_p": 0.01, "min_p": 1}  # each leaves only the likeliest token
WORDS = ("rain", "tick", "echo", "stone", "lamp", "drum")
# A penalty needs repetition, yet a model that is sure of its repetition may shrug off a small one.
REPETITIVE = tuple(
    prompt
    for word, open_ended in zip(WORDS, PROMPTS, strict=False)
    for prompt in (f"Write the word {word} 30 times.", open_ended)
)


def temperature(bench: ProbeClient, knob: Knob) -> Proof:
    hot = bench.plain.but(temperature=HOT)
    contrast = Contrast(
        knob.name, bench.plain, hot, contrast_words(0, HOT), patience=FORCED_PATIENCE
    )
    return proof_of(run_triples(bench, contrast), bench)


def penalty(bench: ProbeClient, knob: Knob) -> Proof:
    harsh, words = bench.plain.but(**{knob.name: HOT}), contrast_words(GREEDY[knob.name], HOT)
    contrast = Contrast(knob.name, bench.plain, harsh, words, REPETITIVE)
    return proof_of(run_triples(bench, contrast), bench)


def cutoff(bench: ProbeClient, knob: Knob) -> Proof:
    hot, tight = bench.plain.but(temperature=HOT), COLLAPSING[knob.name]
    words = f"{contrast_words(tight, GREEDY[knob.name])} at temperature {HOT}"
    collapsed = hot.but(**{knob.name: tight})
    contrast = Contrast(knob.name, collapsed, hot, words, seeds=(0, 1, 2), patience=FORCED_PATIENCE)
    return _while_sampling(bench, contrast, f"{tight} must give the greedy reply, and did not")


def seed(bench: ProbeClient, knob: Knob) -> Proof:
    hot = bench.plain.but(temperature=HOT)
    contrast = Contrast(
        knob.name, hot, hot, "another seed", seeds=(0, 0, 1), patience=FORCED_PATIENCE
    )
    return _while_sampling(bench, contrast, "sampled replies do not follow the seed")


def _while_sampling(bench: ProbeClient, contrast: Contrast, failing: str) -> Proof:
    """Such a knob is ignored only on a server that does sample, and that repeats when greedy."""
    tally = run_triples(bench, contrast)
    proof = proof_of(tally, bench)
    if proof.verdict == "applied":
        return proof
    evidence = proof.evidence.copy()
    evidence.pop("method", None)
    if (tally.noisy or tally.unmoved) and _only_greedy_is_steady(bench, contrast):
        return ignored(f"{failing}, though greedy replies repeat", "behaviour", **evidence)
    if tally.unmoved:
        return unverified(f"the replies do not vary even at temperature {HOT}", **evidence)
    return proof


def _only_greedy_is_steady(bench: ProbeClient, contrast: Contrast) -> bool:
    for number in range(CONTROL_PROBES):
        prompt = contrast.prompt(number)
        greedy = bench.say(prompt, bench.plain, CONTROL_TOKENS)
        if bench.say(prompt, contrast.sides(number)[0], CONTROL_TOKENS, [greedy]) == greedy:
            return False
        if bench.say(prompt, bench.plain, CONTROL_TOKENS, [greedy]) != greedy:
            return False
    return True
