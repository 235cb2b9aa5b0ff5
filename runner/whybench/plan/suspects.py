"""The passes that tell whether a test is hard, or suffers from what ran before it."""

from collections.abc import Sequence

from whybench.errors import BadInput, suggest
from whybench.plan.schedule import permutation, sequence
from whybench.records.round import ArmSpec, Design, Pass, PassOrder
from whybench.records.suite import Suite
from whybench.units import listed

EXACT_REPEATS = 3  # are enough where replies repeat
MOST_REPEATS = 100  # of a context, by default. They clear a coin flip four times in five


def find_suspect(suites: Sequence[Suite], name: str) -> int:
    """Return its index among all the tests. The name is an id, or SUITE/ID."""
    tests = [(test.id, f"{suite.name}/{test.id}") for suite in suites for test in suite.tests]
    matches = [at for at, (_, full) in enumerate(tests) if full == name]
    matches = matches or [at for at, (bare, _) in enumerate(tests) if bare == name]
    if not matches:
        known = [bare for bare, _ in tests]
        raise BadInput(f"--suspect: the round has no test '{name}'.", suggest(name, known))
    if matches[1:]:
        full_names = listed([tests[at][1] for at in matches])
        raise BadInput(f"--suspect: several suites have '{name}'.", f"Name one of {full_names}.")
    return matches[0]


def suspect_design(design: Design, suites: Sequence[Suite], most: int | None) -> Design:
    """Make a study sequential, if its suspect has a score. `most` is the repeats asked for."""
    assert design.suspect is not None
    tests = [test for suite in suites for test in suite.tests]
    if tests[find_suspect(suites, design.suspect)].counts:
        return design.but(question="suspect", repeats=most or MOST_REPEATS)
    return design.but(repeats=most or EXACT_REPEATS)


def plan_suspect(
    arms: Sequence[ArmSpec], design: Design, suites: Sequence[Suite]
) -> tuple[Pass, ...]:
    """Plan all that a study may run. Each repeat shuffles the contexts, so drift favours none."""
    assert design.suspect is not None
    suspect = find_suspect(suites, design.suspect)
    test_count = sum(len(suite.tests) for suite in suites)
    if test_count < 2:
        raise BadInput(
            "--suspect runs a test after others, and the round has no others.",
            "Give the whole suite, without --limit.",
        )
    if any(arm.url for arm in arms):
        raise BadInput(
            "--suspect restarts the engine, and a server at --url cannot be restarted.",
            "Let whybench start it with --launch 'COMMAND {port}', or use --order balanced.",
        )
    prefix = _original_prefix(suspect, design, test_count)
    passes: list[Pass] = []
    turn = list(arms)
    for repeat in range(1, design.repeats + 1):
        contexts: list[tuple[PassOrder, tuple[int, ...]]] = [
            ("standalone", ()),
            ("after-prefix", prefix),
            ("after-predecessor", prefix[-1:]),
        ]
        if test_count > 2:
            contexts.append(("after-other", _other_prefix(suspect, prefix, test_count, repeat)))
        for at in permutation(len(contexts), f"{design.seed} suspect {repeat}"):
            order, tests = contexts[at][0], (*contexts[at][1], suspect)
            passes += [
                Pass(number=number, arm=arm.name, order=order, repeat=repeat, tests=tests)
                for number, arm in enumerate(turn, start=len(passes) + 1)
            ]
            turn.reverse()
    return tuple(passes)


def _original_prefix(suspect: int, design: Design, test_count: int) -> tuple[int, ...]:
    """Return what precedes the suspect in the first order in which anything does."""
    orders = [order for order in design.orders if order != "standalone"]
    orders += ["fixed", "reversed"]
    sequences = (sequence(order, test_count, design.seed, 1) for order in orders)
    return next(tests[: tests.index(suspect)] for tests in sequences if tests[0] != suspect)


def _other_prefix(
    suspect: int, prefix: tuple[int, ...], test_count: int, repeat: int
) -> tuple[int, ...]:
    """Return a prefix as long and as unlike as the suite allows, with others at each repeat."""
    *earlier, predecessor = prefix
    used = {*prefix, suspect}
    fresh = [test for test in range(test_count) if test not in used]
    start = (repeat - 1) * max(1, len(fresh) - 1) % max(1, len(earlier))
    candidates = [*fresh, *earlier[start:], *earlier[:start], predecessor]
    return tuple(reversed(candidates[: len(prefix)]))
