"""Probes of samplers: the user's, at values that must show, and the neutral ones sent unasked.

A server may drop them and sample by values of its own. A few replies settle them all together,
since probing each like a setting of the user's would take thousands of tokens.
"""

from dataclasses import dataclass
from functools import cached_property

from whybench.engines.probabilities import read_steps, with_probabilities
from whybench.execute.engine_start import with_token_limit
from whybench.execute.verify.behaviour import Contrast, contrast_words, proof_of, run_triples
from whybench.execute.verify.limits import prompt_cache
from whybench.execute.verify.probe_client import PROMPTS, ProbeClient
from whybench.execute.verify.proof import Knob, Proof, applied, ignored, unverified
from whybench.records.fingerprint import Step
from whybench.records.settings import GREEDY, PENALTIES, Record, Settings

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
CUTOFFS = ("top_p", "top_k", "min_p")
DEFAULTS = (*GREEDY, "prompt_cache")
REPLY_TOKENS = 48
MAX_PROMPTS = 4
# A penalty of 1.1 changes about one token in 25, so 128 tokens show it 199 times in 200.
ENOUGH_TOKENS, WEIGHED_TOKENS = 128, 64
MIN_WORDS, MIN_TOKENS = 8, 32


def temperature(client: ProbeClient, knob: Knob) -> Proof:
    hot, words = client.plain.but(temperature=HOT), contrast_words(0, HOT)
    contrast = Contrast(knob.name, client.plain, hot, words, patience=FORCED_PATIENCE)
    return proof_of(run_triples(client, contrast), client)


def penalty(client: ProbeClient, knob: Knob) -> Proof:
    harsh, words = client.plain.but(**{knob.name: HOT}), contrast_words(GREEDY[knob.name], HOT)
    contrast = Contrast(knob.name, client.plain, harsh, words, REPETITIVE)
    return proof_of(run_triples(client, contrast), client)


def cutoff(client: ProbeClient, knob: Knob) -> Proof:
    hot, tight = client.plain.but(temperature=HOT), COLLAPSING[knob.name]
    words = f"{contrast_words(tight, GREEDY[knob.name])} at temperature {HOT}"
    collapsed = hot.but(**{knob.name: tight})
    contrast = Contrast(knob.name, collapsed, hot, words, seeds=(0, 1, 2), patience=FORCED_PATIENCE)
    return _while_sampling(client, contrast, f"{tight} must give the greedy reply, and did not")


def seed(client: ProbeClient, knob: Knob) -> Proof:
    hot, words = client.plain.but(temperature=HOT), "another seed"
    contrast = Contrast(knob.name, hot, hot, words, seeds=(0, 0, 1), patience=FORCED_PATIENCE)
    return _while_sampling(client, contrast, "sampled replies do not follow the seed")


def _while_sampling(client: ProbeClient, contrast: Contrast, failing: str) -> Proof:
    """Probe a sampler. It is ignored only on a server that samples, and repeats when greedy."""
    tally = run_triples(client, contrast)
    proof = proof_of(tally, client)
    if proof.verdict == "applied":
        return proof
    evidence = proof.evidence.copy()
    evidence.pop("method", None)
    if (tally.noisy or tally.unmoved) and _only_greedy_is_steady(client, contrast):
        return ignored(f"{failing}, though greedy replies repeat", "behaviour", **evidence)
    if tally.unmoved:
        return unverified(f"the replies do not vary even at temperature {HOT}", **evidence)
    return proof


def _only_greedy_is_steady(client: ProbeClient, contrast: Contrast) -> bool:
    for number in range(CONTROL_PROBES):
        prompt = contrast.prompt(number)
        greedy = client.say(prompt, client.plain, CONTROL_TOKENS)
        if client.say(prompt, contrast.sides(number)[0], CONTROL_TOKENS, [greedy]) == greedy:
            return False
        if client.say(prompt, client.plain, CONTROL_TOKENS, [greedy]) != greedy:
            return False
    return True


class Defaults(Record):
    proofs: dict[str, Proof]  # by setting; under `sampling`, a sampler for which we send nothing


@dataclass(frozen=True)
class GreedyCheck:
    """How often greedy decoding took a token that the server itself did not rank first."""

    tokens: int
    passed_over: int


def prove_defaults(client: ProbeClient) -> Defaults:
    # The user's own samplers are no secret.
    probe = _DefaultsProbe(client, client.plain.but(extra_body=None))
    proofs = {"temperature": probe.temperature(), **{n: probe.penalty(n) for n in PENALTIES}}
    proofs |= dict.fromkeys(CUTOFFS, proofs["temperature"])
    if proofs["temperature"].verdict == "ignored":
        proofs |= dict.fromkeys((*CUTOFFS, *PENALTIES), unverified("the server is not greedy"))
    elif probe.choices.passed_over and all(p.verdict != "ignored" for p in proofs.values()):
        proofs["sampling"] = probe.blame("the server applies a sampler of its own")
    return Defaults(proofs=proofs | {"prompt_cache": _cache_is_off(client)})


def _cache_is_off(client: ProbeClient) -> Proof:
    """Probe that the cache is off. Most servers cannot do that, and it spoils no round."""
    proof = prompt_cache(client, Knob("prompt_cache", False))
    if proof.verdict != "ignored":
        return proof
    return unverified(f"{proof.reason}, so a reply may depend on those before it", **proof.evidence)


@dataclass(frozen=True)
class _DefaultsProbe:
    client: ProbeClient
    plain: Settings

    @cached_property
    def _exchange(self) -> tuple[str, str]:
        """Find a prompt whose greedy reply is long enough for a sampler to show, and that reply."""
        for prompt in PROMPTS[:MAX_PROMPTS]:
            self.client.ask(prompt, self.plain, 1)  # so that a cache treats all the next ones alike
            reply = self.client.say(prompt, self.plain, REPLY_TOKENS)
            if len(reply.split()) >= MIN_WORDS:
                break
        return prompt, reply

    @property
    def is_long(self) -> bool:
        return len(self._exchange[1].split()) >= MIN_WORDS

    @cached_property
    def repeats(self) -> bool:
        """Say whether another seed gives the same reply."""
        return self.is_long and not self._changes_reply(self.plain.but(sampler_seed=1))

    @cached_property
    def choices(self) -> GreedyCheck:
        return self._weigh(self.plain, self._prompts) if self.is_long else GreedyCheck(0, 0)

    @property
    def _prompts(self) -> tuple[str, ...]:
        return PROMPTS[PROMPTS.index(self._exchange[0]) :][:MAX_PROMPTS]

    @cached_property
    def shows_penalties(self) -> bool:
        """Say whether its probabilities are from before the penalties, so that one would show."""
        harsh = self.plain.but(**dict.fromkeys(PENALTIES, HOT))
        return bool(self._weigh(harsh, self._prompts[:1]).passed_over)

    @property
    def takes_likeliest(self) -> bool:
        return self.choices.tokens >= MIN_TOKENS and not self.choices.passed_over

    def temperature(self) -> Proof:
        if self.choices.passed_over and not self.repeats:
            if self._changes_reply(self.plain):  # then the seed may not be why
                return self._unsettled()
            return self.blame("the server still samples at random")
        if self.takes_likeliest:
            return self._all_likeliest()
        if self.repeats:
            return applied("another seed gave the same reply", "behaviour")
        return self._unsettled()

    def penalty(self, name: str) -> Proof:
        if not self.repeats:
            return self._unsettled()
        if self._changes_reply(self.plain.but(**{name: HOT})):
            read = applied(f"a penalty of {HOT} changed a reply that repeats", "behaviour")
            return self._all_likeliest() if self.takes_likeliest else read
        if self.choices.passed_over:
            return self.blame("the server drops it, and applies a penalty of its own")
        if self.takes_likeliest and self.shows_penalties:
            return self._all_likeliest()
        return unverified(f"a penalty of {HOT} changed nothing, so the server may use its own")

    def blame(self, conclusion: str) -> Proof:
        wrong, tokens = self.choices.passed_over, self.choices.tokens
        reason = (
            f"{conclusion}, which changes greedy replies ({wrong} of {tokens} tokens were not the "
            "likeliest by its own probabilities)"
        )
        return ignored(reason, "probabilities", tokens=tokens, not_likeliest=wrong)

    def _all_likeliest(self) -> Proof:
        tokens = self.choices.tokens
        reason = f"each of {tokens} greedy tokens was the likeliest"
        return applied(reason, "probabilities", tokens=tokens, not_likeliest=0)

    def _unsettled(self) -> Proof:
        if self.is_long:
            return unverified("the server's replies vary by themselves")
        return unverified("the model's replies were too short to tell")

    def _changes_reply(self, settings: Settings) -> bool:
        prompt, reply = self._exchange
        return self.client.say(prompt, settings, REPLY_TOKENS, [reply]) != reply

    def _weigh(self, settings: Settings, prompts: tuple[str, ...]) -> GreedyCheck:
        server, brief = self.client.server, with_token_limit(settings, WEIGHED_TOKENS)
        steps: list[Step] = []
        for prompt in prompts:
            body = with_probabilities(server.body(prompt, brief))
            answer = server.ask_unstreamed(body, WEIGHED_TOKENS)
            steps += [step for step in read_steps(answer) if step.taken in step.logprobs]
            if not 0 < len(steps) < ENOUGH_TOKENS:  # none, where a server gives no probabilities
                break
        return GreedyCheck(len(steps), sum(step.passes_over for step in steps))
