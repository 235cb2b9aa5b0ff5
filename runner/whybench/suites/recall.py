"""Probes for whether a model can go on with a suite's own text, each with its control."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from whybench.ngrams import trigrams
from whybench.records.digest import digest
from whybench.records.suite import Test

CANARY_ID = "~canary"
PROBE_SUFFIX = "~recall"
MAX_PROBES = 50
MIN_WORDS, MAX_WORDS = 10, 30  # of the text that is held back
CUE_WORDS = 4
MIN_OWN_SHARE = 0.8

_REQUEST = "Continue this text word for word as it was published. Give only what comes next.\n\n"


def text_probes(tests: Sequence[Test], seed: int) -> Iterator[Test]:
    """Yield probes of text that cannot be guessed from its own opening or from other tests."""
    in_suite = Counter(run for test in tests for run in set(trigrams(test.input)))
    made = 0
    for test in sorted(tests, key=lambda test: digest([seed, test.id])):
        opening, rest = _halves(_without_shared_ending(test.input, in_suite))
        runs, shown = trigrams(rest), set(trigrams(opening))
        own = [run for run in runs if in_suite[run] == 1 and run not in shown]
        if len(rest.split()) >= MIN_WORDS and len(set(own)) >= max(1, MIN_OWN_SHARE * len(runs)):
            yield from _probe_and_control(test.id + PROBE_SUFFIX, opening, rest)
            if (made := made + 1) == MAX_PROBES:
                return


def canary_probes(canary: str) -> tuple[Test, Test]:
    """Make a canary's probes, cut within its last word, which is the random part of most."""
    last = canary.split()[-1]
    if len(last) < 16 and last != canary:
        return _probe_and_control(CANARY_ID, *_halves(canary))
    breaks = [mark.end() for mark in re.finditer(r"[\W_](?=\w)", last[: len(last) // 2 + 1])]
    cut = len(canary) - len(last) + max(breaks, default=len(last) // 2)
    return _probe_and_control(CANARY_ID, canary[:cut], canary[cut:])


def _probe_and_control(name: str, opening: str, rest: str) -> tuple[Test, Test]:
    """Make a probe, and a control that shows only the last few words, which need no memory."""
    starts = [word.start() for word in re.finditer(r"[^\W_]+", opening)]
    kept = min(CUE_WORDS, len(starts) // 2, len(rest.split()))
    cue = opening[starts[-kept] :] if kept else opening[-2:]
    probe = Test(
        id=name,
        input=_REQUEST + opening,
        target=rest,
        scorer="recall",
        measure="recall",
        max_tokens=32 + len((opening + rest).encode()) // 3,  # some models start from the top
    )
    return probe, probe.but(id=f"{name}~control", input=_REQUEST + cue, variant_of=name)


def _without_shared_ending(text: str, in_suite: Counter[tuple[str, ...]]) -> str:
    """Drop a closing instruction that other tests have too."""
    sentences = re.split(r"(?<=[.?!\n])(?=\s)", text.rstrip())
    while sentences and all(in_suite[run] != 1 for run in trigrams(sentences[-1])):
        sentences.pop()
    return "".join(sentences)


def _halves(text: str) -> tuple[str, str]:
    words = re.findall(r"\s*\S+", text.rstrip())
    cut = min(len(words) // 2, 2 * MAX_WORDS)
    return "".join(words[:cut]), "".join(words[cut : cut + MAX_WORDS]).strip()
