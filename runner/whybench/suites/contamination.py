"""Tests that show whether a model has seen a suite before."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_uppercase

from whybench.chat.prompts import right_letter
from whybench.errors import BadInput
from whybench.records.digest import digest
from whybench.records.suite import Suite, Test
from whybench.suites.contents import is_check, with_tests
from whybench.suites.recall import canary_probes, text_probes
from whybench.suites.variants import declared_variants

# Given names that are no ordinary words, in two lists so that the pronouns stay right.
_NAMES = [
    """Alice Amanda Amy Andrea Anna Barbara Betty Carla Cindy Claire Elizabeth Emily Emma Hannah
    Jane Janet Jennifer Jenny Jessica Jill Judy Julia Julie Karen Kate Katie Kelly Laura Linda Lisa
    Lucy Maria Martha Mary Melanie Melissa Nancy Natalia Olivia Rachel Sally Sandra Sara Sarah
    Sophia Susan Tina Wendy""",
    """Adam Andrew Andy Ben Billy Bob Brandon Brian Carl Carlos Charlie Dan Daniel Dave David Eric
    Fred Gary George Greg Harry Henry Jacob Jake James Jason Jeff Jerry Jim Jimmy Joe John Johnny
    Josh Kevin Larry Michael Mike Paul Peter Richard Robert Ryan Steve Ted Thomas Tim Tom Tony""",
]
_KIND_OF = {name: kind for kind, names in enumerate(_NAMES) for name in names.split()}
_FRESH_NAMES = [
    ("Ingrid", "Mirela", "Noemi", "Priya", "Sunita", "Yasmin", "Zofia", "Leila"),
    ("Anselm", "Dmitri", "Farid", "Hiroshi", "Kwame", "Matteo", "Rafael", "Tobias"),
]
_WORD = re.compile(r"\b[A-Z][a-z]+\b")
# A name may then be someone in particular, or its spelling may be the question.
_NAMES_MATTER = re.compile(
    r"(?i:\b(?:letters?|spell\w*|names?|alphabet\w*|vowels?|initials?|characters?|born|reign\w*)\b)"
    r"|```|\b(?:King|Queen|Pope|Saint|St\.?|Prince|Princess|President) [A-Z]"
    rf"|\b(?:{'|'.join(_KIND_OF)}) (?:[A-Z]|\d+:\d)"
)
_PLACES_MATTER = re.compile(
    r"(?i:\b(?:above|below|both|neither|former|latter|preceding|previous|(?:of|these) (?:these|"
    r"them|options|answers|choices)|(?:first|second|third|last|other) (?:option|answer|choice))"
    r"s?\b|\b(?:option|answer|choice)s? \(?[a-e1-5]\b)|\b[A-E]\)?,? (?:and|or|&) \(?[A-E]\b"
)


def with_contamination_checks(suite: Suite, seed: int) -> Suite:
    """Add variants and probes for recall, in place of any that it had. None of them counts."""
    own = [test for test in suite.tests if not is_check(test)]
    written = [test for test in own if test.counts and not (test.haystack or test.task)]
    variants = _variants(written, seed)
    tests: list[Test] = []
    for at, test in enumerate(own):
        # Beside the original, and by turns before it, so that position favours neither.
        tests += [*variants[test.id], test] if at % 2 else [test, *variants[test.id]]
    tests += text_probes(written, seed)
    tests += canary_probes(suite.canary) if suite.canary else ()
    [(name, times)] = Counter(test.id for test in tests).most_common(1)
    if times > 1:
        cause = f"The suite {suite.name} has a test {name!r}, and a check needs that id."
        raise BadInput(cause, "Give it an id without '~'.")
    return with_tests(suite, tests)


def kind_of(variant: Test) -> str:
    """Return `declared`, `names` or `order`."""
    return variant.id.rpartition("~")[2].partition("-")[0]


def _variants(tests: list[Test], seed: int) -> defaultdict[str, list[Test]]:
    variants: defaultdict[str, list[Test]] = defaultdict(list)

    def add(kind: str, variant: Test) -> None:
        variants[variant.id].append(variant.but(id=f"{variant.id}~{kind}", variant_of=variant.id))

    for test in tests:
        for number, variant in enumerate(declared_variants(test, seed), start=1):
            add(f"declared-{number}", variant)
        if not variants[test.id] and (renamed := with_other_names(test, seed)):
            add("names", renamed)
    for variant in with_other_orders([test for test in tests if not variants[test.id]], seed):
        add("order", variant)
    return variants


def with_other_names(test: Test, seed: int) -> Test | None:
    """Change the names in a word problem. In a question of fact, they are part of the meaning."""
    numbers = re.findall(r"\d+", test.input)
    if test.scorer != "number" or test.choices or len(numbers) < 2:
        return None
    if test.opening or test.turns:  # which would keep the old names
        return None
    words = dict.fromkeys(_WORD.findall(test.input))
    names = [word for word in words if word in _KIND_OF]
    # "Toms" or "TOM" would be left behind.
    mentions = re.findall(rf"(?i)\b(?:{'|'.join(names)})s?\b", test.input)
    if not names or not set(mentions) <= set(names) or _NAMES_MATTER.search(test.input):
        return None
    unused = [
        sorted(set(fresh) - set(words), key=lambda name: digest([seed, test.id, name]))
        for fresh in _FRESH_NAMES
    ]
    new = {name: unused[_KIND_OF[name]].pop() for name in names if unused[_KIND_OF[name]]}
    return test.but(input=_WORD.sub(lambda word: new.get(word[0], word[0]), test.input))


def with_other_orders(tests: Sequence[Test], seed: int) -> Iterator[Test]:
    """Move each right option, so that each letter is right as often as before.

    Otherwise a model that merely favours a letter would seem to have memorised the tests.
    """
    by_size: defaultdict[int, list[tuple[int, Test]]] = defaultdict(list)
    for test in tests:
        if (right := _movable_answer(test)) is not None:
            by_size[len(test.choices)].append((right, test))
    for group in by_size.values():
        group.sort(key=lambda entry: (entry[0], digest([seed, entry[1].id])))
        places = [right for right, _ in group]
        shift = max(Counter(places).values())
        for (old, test), new in zip(group, places[shift:] + places[:shift], strict=True):
            if new != old:
                turn = (old - new) % len(test.choices)
                choices = test.choices[turn:] + test.choices[:turn]
                yield test.but(choices=choices, target=ascii_uppercase[new])


def _movable_answer(test: Test) -> int | None:
    if test.earlier or test.turns or test.other_targets:  # which may name the old letters
        return None
    if test.scorer != "choice" or any(_PLACES_MATTER.search(option) for option in test.choices):
        return None
    if re.search(r"\([A-E]\)|(?m:^[A-E][.)] )|\b[Oo]ptions? [A-E]\b", test.input):
        return None  # the question has lettered options of its own
    return ascii_uppercase.index(right_letter(test))
