"""A fingerprint: the probabilities that an arm gives to its greedy replies to fixed prompts."""

from collections.abc import Iterator
from statistics import fmean

from whybench.records.settings import Record

TIE = 0.01  # by which a token's log-probability may trail the best, and still be a tie


class Step(Record):
    """One token of a reply. Tokens are kept as text, since ids differ between engines."""

    taken: str
    logprobs: dict[str, float]  # of the likeliest tokens, and of the one taken

    @property
    def passes_over(self) -> bool:
        """Say whether a likelier token was left for the one that was taken."""
        own = self.logprobs.get(self.taken)
        return own is not None and max(self.logprobs.values()) - own > TIE

    def gap_to(self, other: "Step") -> float | None:
        """Return the mean change of log-probability, less the part that all tokens share."""
        shared = self.logprobs.keys() & other.logprobs.keys()
        changes = [other.logprobs[token] - self.logprobs[token] for token in sorted(shared)]
        if len(changes) < 2:
            return None
        common = fmean(changes)  # some servers normalise in 16 bits
        return fmean(abs(change - common) for change in changes)


class Fingerprint(Record):
    version: int  # of the prompts and their lengths. Two versions cannot be compared
    prompt: str | None  # the first one as it was rendered, where that can be seen
    prompt_tokens: int | None  # of the first one
    replies: tuple[tuple[Step, ...], ...]
    rounding: float | None = None  # the gap that a lossless change made, if one made any

    @property
    def steps(self) -> list[Step]:
        return [step for reply in self.replies for step in reply]

    def steps_beside(self, other: "Fingerprint") -> Iterator[tuple[Step, Step]]:
        """Pair the steps that follow the same text: up to and with the one where replies part."""
        for ours, theirs in zip(self.replies, other.replies, strict=False):
            for one, another in zip(ours, theirs, strict=False):
                yield one, another
                if one.taken != another.taken:
                    break

    def gap_to(self, other: "Fingerprint") -> float | None:
        """Return the mean gap of the paired steps, or None if they have no tokens in common."""
        gaps = (one.gap_to(another) for one, another in self.steps_beside(other))
        known = [gap for gap in gaps if gap is not None]
        return fmean(known) if known else None
