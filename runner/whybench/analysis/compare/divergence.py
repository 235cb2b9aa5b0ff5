"""Where two replies to one test first part."""

from collections import Counter

from whybench.analysis.compare.explanation import Divergence
from whybench.analysis.compare.pairing import TestPair
from whybench.analysis.core.replies import reply_texts, shared_length

EXCERPT = 40  # characters


def divergence_of(pair: TestPair) -> Divergence | None:
    """Of each side's commonest reply, or failing that, the commonest that the other never gave."""
    olds, news = (Counter(map(reply_texts, entry.answered)) for entry in (pair.a, pair.b))
    old = max(olds, key=olds.__getitem__)
    new = max(news, key=lambda texts: (texts != old, news[texts]))
    if old == new:
        old = max(olds, key=lambda texts: (texts != new, olds[texts]))
    for within, a, b in zip(("reasoning", "reply"), old, new, strict=True):
        if a != b:
            at = shared_length(a, b)
            texts = {"before": a[max(0, at - EXCERPT) : at]}
            texts |= {"a": a[at : at + EXCERPT], "b": b[at : at + EXCERPT]}
            shown = dict.fromkeys(texts) if pair.private else texts
            return Divergence(test=pair.b.name, within=within, at=at, **shown)
    return None
