"""Where two sides' prompts differ, and where their replies first part."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice

from whybench.analysis.core.replies import reply_texts, shared_length
from whybench.analysis.explain.pairing import Pairing, SideTest, TestPair
from whybench.analysis.explain.results import Divergence, Passage, PromptChange

MAX_PASSAGES = 4
CONTEXT = 20  # characters on either side of a change within a line
LONGEST_PASSAGE = 240
EXCERPT = 40  # characters


def prompt_change(pairing: Pairing) -> PromptChange | None:
    """Compare the prompts of the shared tests. Return None where none is known to differ."""
    if not (differing := [pair for pair in pairing.pairs if _differs(pair)]):
        return None
    counted = (pair for pair in differing if _tokens(pair.a) and _tokens(pair.b))
    example = next(counted, None)
    return PromptChange(
        tests=len(differing),
        shared_tests=len(pairing.pairs),
        example=example and example.b.name,
        tokens=example and (max(_tokens(example.a)), max(_tokens(example.b))),
        passages=list(islice(_passages(pairing), MAX_PASSAGES)),
    )


def _differs(pair: TestPair) -> bool:
    """Go by the prompts' hashes, or where a server does not show its prompts, by their lengths."""
    old, new = ({t.prompt_sha256 for t in e.answered if t.prompt_sha256} for e in (pair.a, pair.b))
    if old and new:
        return old.isdisjoint(new)
    if pair.a.side.imported or pair.b.side.imported:
        return False
    was, now = _tokens(pair.a), _tokens(pair.b)
    return len(was) == len(now) == 1 and was != now


def _tokens(entry: SideTest) -> set[int]:
    """Return the prompt's token counts. A conversation's include the model's turns, so are out."""
    return {t.prompt_tokens for t in entry.answered if t.prompt_tokens and not t.turns}


def _passages(pairing: Pairing) -> Iterator[Passage]:
    olds, news = pairing.a.arm.sample_prompts, pairing.b.arm.sample_prompts
    seen = set()
    for sample in (name for name in olds if name in news):
        old, new = olds[sample].splitlines(keepends=True), news[sample].splitlines(keepends=True)
        for kind, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
            texts = "".join(old[i:j]), "".join(new[k:m])
            if kind != "equal" and texts not in seen:
                seen.add(texts)
                yield _passage(sample, *texts)


def _passage(sample: str, old: str, new: str) -> Passage:
    """Cut long lines down to the place where they differ."""
    start = max(0, shared_length(old, new) - CONTEXT)
    end = max(0, shared_length(old[start:][::-1], new[start:][::-1]) - CONTEXT)

    def excerpt(text: str) -> str:
        kept = text[start : len(text) - end][:LONGEST_PASSAGE]
        return "…" * bool(start) + kept + "…" * (start + len(kept) < len(text))

    return Passage(sample=sample, a=excerpt(old), b=excerpt(new))


def divergence_of(pair: TestPair) -> Divergence | None:
    """Find where the sides' commonest replies part, or the commonest that only one gave."""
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
