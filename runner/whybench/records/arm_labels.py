"""The short label under which people see an arm, and the ways in which they can pick one."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from whybench.units import UNSET

NEXT_PART = re.compile(r",(?=[\w.]+=)")  # a value may hold commas too
SELF_EVIDENT = ("model", "quant", "engine")  # their values need no key


@lru_cache(maxsize=64)
def arm_labels(names: tuple[str, ...]) -> Mapping[str, str]:
    """Return a label for each of a round's arms. Arms that would share one get longer ones."""
    labels = {name: _label(name, keeps_owner=False) for name in names}
    for longer in (lambda name: _label(name, keeps_owner=True), str):
        uses = Counter([*labels.values(), *(name for name in names if labels[name] != name)])
        labels |= {name: longer(name) for name, label in labels.items() if uses[label] > 1}
    return labels


def _label(name: str, *, keeps_owner: bool) -> str:
    """Turn 'model=owner/M,quant=Q4_0,top_k=1' into 'M Q4_0 top_k=1'."""
    words: list[str] = []
    for part in NEXT_PART.split(name):
        key, _, value = part.partition("=")
        if key == "model" and not keeps_owner:
            value = value.rstrip("/").rpartition("/")[2].removesuffix(".gguf")
        words.append(value if key in SELF_EVIDENT and value not in ("", UNSET) else part)
    return name if ",".join(words) == name else " ".join(words)


def arms_matching(names: Sequence[str], text: str) -> list[str]:
    """Return the arms that a stored name, a label, a number from 1 or parts of a label pick."""
    labels, parts = arm_labels(tuple(names)), _words(text)
    ways = (
        [name for name in names if name == text],
        [name for name in names if labels[name] == text],
        [name for number, name in enumerate(names, 1) if str(number) == text],
        [name for name in names if parts and parts <= _words(labels[name]) | _words(name)],
        [name for name in names if parts and all(p in labels[name].casefold() for p in parts)],
    )
    return next(filter(None, ways), [])


def _words(text: str) -> set[str]:
    return set(text.casefold().replace(",", " ").split())
