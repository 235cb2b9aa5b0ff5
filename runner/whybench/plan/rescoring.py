"""A round's record under other scorers: the same prompts and replies, and nothing else."""

from collections.abc import Callable, Sequence

from whybench.errors import BadInput
from whybench.plan.imported import (
    LooseMatcher,
    SuiteTest,
    has_prompt,
    is_foreign,
    with_one_grading,
)
from whybench.progress import Progress
from whybench.records import Round, Suite, Test, Trial
from whybench.scoring import SCORERS, check_test
from whybench.suites import with_tests
from whybench.units import count, listed

Matcher = Callable[[Suite, Test], SuiteTest | None]


def under_suites(record: Round, suites: Sequence[Suite], progress: Progress) -> Round:
    """A suite of the round that shares no prompt with these stays as it is."""
    match = LooseMatcher(suites) if record.is_imported else _by_prompt(suites)
    if not any(match(suite, test) for suite, test in record.tests()):
        raise BadInput(
            f"No test in {listed([suite.name for suite in suites])} has a prompt that "
            f"{record.id} showed to the model.",
            "Only targets, scorers and points can change. New prompts need a new round.",
        )
    rescored = record.but(
        suites=tuple(_rescore_suite(old, match, progress) for old in record.suites)
    )
    index = {(suite.name, test.id): at for at, (suite, test) in enumerate(rescored.tests())}
    moved = [index.get((suite.name, test.id)) for suite, test in record.tests()]
    passes = [
        planned.but(tests=tuple(moved[at] for at in planned.tests if moved[at] is not None))
        for planned in record.passes
    ]
    return rescored.but(passes=tuple(passes))


def under_our_scorers(
    record: Round,
    trials: Sequence[Trial],
    suites: Sequence[Suite],
    scorer: str | None,
    progress: Progress,
) -> Round:
    """For an imported round. Another tool's grade is replaced only where that is asked for."""
    replied = {trial.test_key for trial in trials if trial.reply or trial.reasoning}
    if not replied:
        raise BadInput(
            f"{record.id} has no replies to grade.",
            "Import a log with samples of generated text, or a table with a 'reply' column.",
        )
    if not (suites or scorer) and all(is_foreign(test) for _, test in record.tests()):
        raise BadInput(
            f"{record.id} was imported, and its tests have none of our scorers.",
            "Name one with --scorer NAME, or give the tests with --suite FILE.",
        )
    before = record.tests_by_key()
    if suites:
        record = under_suites(record, suites, progress)

    def settled(suite: Suite, test: Test) -> Test:
        if (suite.name, test.id) not in replied and is_foreign(old := before[suite.name, test.id]):
            return old
        return _with_scorer(test, scorer) if scorer and not suites else test

    record = record.but(
        suites=tuple(with_tests(s, (settled(s, test) for test in s.tests)) for s in record.suites)
    )
    if kept := [test.id for _, test in record.tests() if is_foreign(test)]:
        progress.warn(
            f"The other tool's grade stays for {count(len(kept), 'test')} with no reply or no "
            f"test of ours: {listed(kept)}."
        )
    return with_one_grading(record)


def _with_scorer(old: Test, scorer: str) -> Test:
    test = old.but(scorer=scorer.lower(), options={}, checks=())
    problem = check_test(test)
    if not test.target and test.scorer in SCORERS:
        problem = "it has no target.\nGive the tests with --suite FILE."
    if problem:
        cause, _, remedy = problem.partition("\n")
        raise BadInput(f"Test {test.id} cannot be graded by '{scorer}': {cause}", remedy)
    # Inspect takes any of several targets, and one of ours would mark the others wrong.
    if "targets" in old.options:
        raise BadInput(f"Test {test.id} has several targets.", "Give the tests with --suite FILE.")
    return test


def _by_prompt(suites: Sequence[Suite]) -> Matcher:
    offered: dict[str, list[SuiteTest]] = {}
    for suite in suites:
        for test in suite.tests:
            offered.setdefault(_question(test), []).append((suite, test))
    return lambda _, old: max(
        offered.get(_question(old), []), key=lambda offer: offer[1].id == old.id, default=None
    )


def _rescore_suite(old: Suite, match: Matcher, progress: Progress) -> Suite:
    matches = {test.id: offer for test in old.tests if (offer := match(old, test))}
    if not matches:
        return old
    if dropped := [test.id for test in old.tests if test.id not in matches]:
        progress.warn(
            f"Left out {count(len(dropped), 'test')} of {old.name} whose prompt was changed or "
            f"removed: {listed(dropped)}."
        )
    tests = [_with_scoring(test, matches[test.id][1]) for test in old.tests if test.id in matches]
    source, _ = next(iter(matches.values()))
    return with_tests(old.but(version=source.version, private=old.private or source.private), tests)


def _with_scoring(old: Test, new: Test) -> Test:
    if old.haystack:  # its target was generated with its prompt
        return old.but(points=new.points, dimension=new.dimension)
    prompt = old.input if has_prompt(old) else new.input
    return new.but(id=old.id, input=prompt, max_tokens=old.max_tokens)


def _question(test: Test) -> str:
    return test.but(max_tokens=0, input="" if test.haystack else test.input).shown_sha256
