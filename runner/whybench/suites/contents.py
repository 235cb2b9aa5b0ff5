"""A suite, the hashes that identify it, and what differs between two suites."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from more_itertools import map_reduce

from whybench.errors import BadInput, suggest
from whybench.records.digest import digest
from whybench.records.suite import Suite, Test, TestKey
from whybench.rng import Rng
from whybench.suites.recall import CANARY_ID, PROBE_SUFFIX
from whybench.units import listed


def make_suite(
    name: str,
    version: str | None,
    tests: Sequence[Test],
    examples: Sequence[Test] = (),
    source: str | None = None,
) -> Suite:
    shown = [test.shown_sha256 for test in tests]
    solved = [[example.shown_sha256, example.target] for example in examples]
    return Suite(
        name=name,
        version=version,
        tests=tuple(tests),
        prompts_sha256=digest([*shown, *solved]),
        scoring_sha256=digest([test.scoring_sha256 for test in tests]),
        examples=tuple(examples),
        source=source,
    )


def with_tests(suite: Suite, tests: Iterable[Test]) -> Suite:
    made = make_suite(suite.name, suite.version, list(tests), suite.examples)
    return suite.but(
        tests=made.tests, prompts_sha256=made.prompts_sha256, scoring_sha256=made.scoring_sha256
    )


def suites_of(suites: Iterable[Suite], tests: Mapping[TestKey, Test]) -> tuple[Suite, ...]:
    """Return the suites that these tests are of, each with its own in the order given."""
    by_suite = map_reduce(tests, lambda key: key[0], tests.__getitem__)
    return tuple(with_tests(each, by_suite[each.name]) for each in suites if each.name in by_suite)


def first_tests(suite: Suite, limit: int) -> Suite:
    """Keep the first tests. Checks for contamination stay with theirs, and are not counted."""
    return only_tests(suite, [test for test in suite.tests if not is_check(test)][:limit])


def sample_tests(suite: Suite, size: int, seed: int) -> Suite:
    """Keep a sample with each subject, tag and dimension in its share. A larger one holds it."""
    own = [test for test in suite.tests if not is_check(test)]
    places: dict[str, float] = {}
    for stratum, tests in map_reduce(own, lambda test: (test.dimension, test.tags)).items():
        rng = Rng(f"{seed} sample {stratum}")
        # Each stratum is spread evenly from 0 to 1, so that any first part has its share.
        offset = rng.fraction()
        places |= {t.id: (at + offset) / len(tests) for at, t in enumerate(rng.shuffled(tests))}
    return only_tests(suite, sorted(own, key=lambda test: places[test.id])[:size])


def with_tags(suites: Sequence[Suite], tags: Sequence[str]) -> list[Suite]:
    """Keep the tests that have any of these tags, and the suites that have such a test."""
    known = {tag for suite in suites for test in suite.tests for tag in test.tags}
    for tag in (tag for tag in tags if tag not in known):
        remedy = suggest(tag, known) if known else "Give the tests 'tags', or leave out --tag."
        raise BadInput(f"No test has the tag '{tag}'.", remedy)
    tagged = ((suite, [t for t in suite.tests if {*tags} & {*t.tags}]) for suite in suites)
    return [only_tests(suite, tests) for suite, tests in tagged if tests]


def only_tests(suite: Suite, tests: Iterable[Test]) -> Suite:
    """Keep these tests, with their checks for contamination."""
    ids = {test.id for test in tests}
    kept = ids | {CANARY_ID} | {name + PROBE_SUFFIX for name in ids}
    return with_tests(suite, (t for t in suite.tests if (t.variant_of or t.id) in kept))


def is_check(test: Test) -> bool:
    """Say whether a test is a variant or a probe that was added to look for contamination."""
    return test.variant_of is not None or test.measure == "recall"


def changes(before: Suite, after: Suite) -> list[str]:
    """List how two suites' tests and examples differ, wherever those came from.

    Becoming private is a change too, or an older snapshot would give the text away.
    """
    return [
        *(["it was made private"] if after.private and not before.private else []),
        *_changes(before.tests, after.tests, "test"),
        *_changes(before.examples, after.examples, "example"),
    ]


def _changes(before: Sequence[Test], after: Sequence[Test], noun: str) -> Iterator[str]:
    old, new = (
        {
            test.id: test.model_dump(mode="json", exclude={"tags", "notes", "published"})
            for test in side
        }
        for side in (before, after)
    )
    yield from (f"{noun} {name!r} was removed" for name in old if name not in new)
    yield from (f"{noun} {name!r} was added" for name in new if name not in old)
    kept = [name for name in old if name in new]
    for name in kept:
        # By hash, since Python finds 1 equal to True.
        was, now = old[name], new[name]
        if keys := [key for key in was if digest([was[key]]) != digest([now[key]])]:
            yield f"{noun} {name!r} differs in {listed(keys)}"
    if kept != [name for name in new if name in old]:
        yield f"the {noun}s are in another order"
