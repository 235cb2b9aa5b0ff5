"""Evidence from replies: is the one with another value the odd one out, beside an A/A control?"""

import itertools
import math
import random
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from whybench.execute.verify.probe_client import MAX_TOKENS, PROMPTS, ProbeClient
from whybench.execute.verify.proof import Proof, Unsettled, applied, ignored, unverified
from whybench.records.finding import ProbeEvidence
from whybench.records.settings import Settings
from whybench.units import spell

FIRST_TOKENS = 8  # doubled after each triple that shows nothing
MAX_TRIPLES = 24
MAX_SCATTERED = 6
Seeds = tuple[int, int, int]
# The tally is judged after each of up to 12 triples. At this level for each look, a knob that
# does nothing passes one of them 2.3% of the time, and four triples out of four are enough.
LOOK_LEVEL = 0.013
MAX_LOOKS = 12
LENGTH_PROBES = 12
T_BOUND = 3.106  # Student's t with 11 degrees of freedom, one-sided at 0.005


@dataclass(frozen=True)
class Contrast:
    """Two values of one knob, under conditions where they must give different replies."""

    name: str
    a: Settings
    b: Settings
    words: str  # the two values, for the user
    prompts: Sequence[str] = PROMPTS
    seeds: Seeds = (0, 0, 0)  # of A, A' and B, as offsets from the triple's own
    patience: int = 6  # identical triples, after which the knob has had its chance

    def sides(self, number: int) -> list[Settings]:
        sides = zip((self.a, self.a, self.b), self.seeds, strict=True)
        return [side.but(sampler_seed=1 + 3 * number + offset) for side, offset in sides]

    def prompt(self, number: int) -> str:
        return self.prompts[number % len(self.prompts)]


class Witness(NamedTuple):
    """A triple in which B was the odd one."""

    number: int
    tokens: int


@dataclass
class ProbeTally:
    contrast: Contrast
    witnesses: list[Witness] = field(default_factory=list)
    misses: int = 0  # a control was the odd one
    scattered: int = 0  # all three parted at once
    identical: int = 0
    wordless: bool = True

    @property
    def triples(self) -> int:
        return len(self.witnesses) + self.misses + self.scattered + self.identical

    @property
    def shown(self) -> bool:
        return is_decisive(len(self.witnesses), self.misses)

    @property
    def unmoved(self) -> bool:
        return self.identical == self.triples >= self.contrast.patience

    @property
    def noisy(self) -> bool:
        return bool(self.misses or self.scattered)

    @property
    def finished(self) -> bool:
        futile = is_hopeless(self.misses) or self.scattered >= MAX_SCATTERED
        return self.shown or self.unmoved or futile or self.triples >= MAX_TRIPLES

    def proof(self) -> Proof:
        hits, words = len(self.witnesses), self.contrast.words
        evidence: ProbeEvidence = {"contrast": words, "probes": self.triples, "changed": hits}
        evidence |= {"control_changed": self.misses + self.scattered}
        if self.shown:
            p_value = round(binomial_tail(hits, hits + self.misses), 4)
            reason = (
                f"{words} changed {hits} of {self.triples} replies, "
                f"and asking again changed {self.misses + self.scattered or 'none'}"
            )
            return applied(reason, "behaviour", **evidence | {"p_value": p_value})
        if self.wordless:
            return unverified("the replies were empty", **evidence)
        if self.unmoved:
            reason = f"{words} changed none of {self.triples} replies"
            return ignored(reason, "behaviour", **evidence)
        if self.noisy:
            return unverified("the server's replies vary by themselves", **evidence)
        return unverified(f"{words} changed only {hits} of {self.triples} replies", **evidence)


def value_words(value: object) -> str:
    return "no setting" if value is None else spell(value)


def contrast_words(a: object, b: object) -> str:
    return f"going from {value_words(a)} to {value_words(b)}"


def run_triples(client: ProbeClient, contrast: Contrast) -> ProbeTally:
    tally, tokens, orders = ProbeTally(contrast), FIRST_TOKENS, _orders()
    while not tally.finished:
        number, said = tally.triples, dict[int, str]()
        prompt, sides = contrast.prompt(number), contrast.sides(number)
        for side in next(orders):
            said[side] = client.say(prompt, sides[side], tokens, list(said.values()))
        tally.wordless &= not any(said.values())
        match first_to_part([said[side] for side in range(3)]):
            case []:
                tally.identical += 1
                tokens = min(2 * tokens, MAX_TOKENS)
            case [2]:
                tally.witnesses.append(Witness(number, tokens))
            case [_]:
                tally.misses += 1
            case _:
                tally.scattered += 1
    return tally


def first_to_part(texts: Sequence[str]) -> list[int]:
    """Say which texts stand alone at the first place where they are not all alike.

    This treats all three the same, so on any server a knob that does nothing makes B the odd one
    a third of the time. And it needs no reply beyond that place.
    """
    for column in itertools.zip_longest(*texts):
        if alone := [at for at, letter in enumerate(column) if column.count(letter) == 1]:
            return alone
    return []


def _orders() -> Iterator[list[int]]:
    """Yield orders in which B takes each place in turn, so that a cache cannot pose as the knob."""
    shuffler = random.Random(0)
    while True:
        yield from shuffler.sample([[2, 0, 1], [0, 2, 1], [0, 1, 2]], 3)


def prompt_lengths(client: ProbeClient, contrast: Contrast) -> tuple[int, int] | None:
    """Give the server's counts of the prompt's tokens under A and B, if they differ and repeat."""

    def lengths() -> list[int | None]:
        return [client.ask(PROMPTS[0], side, 1).prompt_tokens for side in (contrast.a, contrast.b)]

    a, b = lengths()
    return (a, b) if a and b and a != b and lengths() == lengths() == [a, b] else None


def by_prompt_length(client: ProbeClient, contrast: Contrast) -> Proof | None:
    if not (lengths := prompt_lengths(client, contrast)):
        return None
    reason = f"{contrast.words} took the prompt from {lengths[0]} to {lengths[1]} tokens"
    return applied(reason, "prompt tokens", contrast=contrast.words, prompt_tokens=list(lengths))


def by_reply_length(client: ProbeClient, contrast: Contrast) -> Proof | None:
    """Prove a knob by B's longer reasoning, for a server whose replies do not repeat."""
    triples = []
    for number, order in zip(range(LENGTH_PROBES), _orders(), strict=False):
        prompt, sides = contrast.prompt(number), contrast.sides(number)
        replies = {side: client.ask(prompt, sides[side], MAX_TOKENS) for side in order}
        triples.append([replies[side] for side in range(3)])
    reasons = any(reply.thought for triple in triples for reply in triple)
    logs = [
        [math.log1p(len(reply.thought if reasons else reply.text)) for reply in triple]
        for triple in triples
    ]
    differences = [b - (a + again) / 2 for a, again, b in logs]
    if not is_positive(differences):
        return None
    ratio = round(math.exp(sum(differences) / len(differences)), 1)
    what = "reasoning" if reasons else "replies"
    reason = f"{contrast.words} made the {what} {ratio} times as long over {len(logs)} prompts"
    return applied(reason, "reply length", contrast=contrast.words, length_ratio=ratio)


def binomial_tail(hits: int, tries: int) -> float:
    """Return the chance that one given reply of three is the odd one at least this often."""
    ways = sum(math.comb(tries, k) << (tries - k) for k in range(hits, tries + 1))
    return ways / math.pow(3, tries)


def is_decisive(hits: int, misses: int) -> bool:
    return hits + misses <= MAX_LOOKS and binomial_tail(hits, hits + misses) <= LOOK_LEVEL


def is_hopeless(misses: int) -> bool:
    return not is_decisive(MAX_LOOKS - misses, misses)


def is_positive(differences: Sequence[float]) -> bool:
    """Say whether the mean of LENGTH_PROBES differences is above zero."""
    error = statistics.stdev(differences) / math.sqrt(len(differences))
    return statistics.fmean(differences) > T_BOUND * error


def narrow_to_working_fields(
    proof: Proof, client: ProbeClient, setting: str, *checks: Callable[[ProbeClient], bool]
) -> Proof:
    """Find the fields that work, by trying each alone. The first check that one passes decides."""
    fields = client.server.spelling.get(setting, ())
    if proof.verdict != "applied" or len(fields) < 2:
        return proof
    with suppress(Unsettled):  # the verdict stands without the search
        for works in checks:
            working = [field for field in fields if works(client.sending_only(setting, [field]))]
            if working:
                return proof.but(dropped=tuple(field for field in fields if field not in working))
    return proof


def proof_of(tally: ProbeTally, client: ProbeClient) -> Proof:
    """Return the tally's verdict, and the spelling where replies repeat well enough to tell."""
    contrast = tally.contrast

    def shows_again(witness: Witness, alone: ProbeClient) -> bool:
        prompt, (a, _, b) = contrast.prompt(witness.number), contrast.sides(witness.number)
        said = alone.say(prompt, a, witness.tokens)
        return bool(first_to_part([said, alone.say(prompt, b, witness.tokens, [said])]))

    # A difference may not come back once the prompt is cached. The latest are likeliest to.
    checks = [partial(shows_again, witness) for witness in reversed(tally.witnesses)]
    proof = tally.proof()
    return proof if tally.noisy else narrow_to_working_fields(proof, client, contrast.name, *checks)
