"""A round's record under other scorers: the same prompts and replies, and nothing else."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from whybench.errors import BadInput, BadTest
from whybench.plan.arms import ONLY_ARM
from whybench.progress import Progress
from whybench.records.round import Pass, Round, Trial
from whybench.records.suite import Suite, Test
from whybench.scoring.grader import SCORERS, check_test
from whybench.suites.contents import with_tests
from whybench.units import count, listed

STAND_IN = "[not recorded: "
WORD = re.compile(r"\w+")
SuiteTest = tuple[Suite, Test]
Matcher = Callable[[Suite, Test], SuiteTest | None]


def stand_in_prompt(suite: str, test: str) -> str:
    """Return a name in place of a missing prompt, since tests are told apart by their prompts."""
    return f"{STAND_IN}{suite}, {test}]"


def has_prompt(test: Test) -> bool:
    return not test.input.startswith(STAND_IN)


def is_foreign(test: Test) -> bool:
    """Say whether its grade is another tool's, which we can keep and cannot give again."""
    return test.scorer not in SCORERS and not (test.checks or test.turns)


class LooseMatcher:
    """Finds which of our tests another tool's prompt asks."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        offers = [(s, t) for s in suites for t in s.tests if not (t.haystack or t.task or t.turns)]
        self._by_id: defaultdict[str, list[SuiteTest]] = defaultdict(list)
        self._by_word: defaultdict[str, list[SuiteTest]] = defaultdict(list)
        uses = Counter(word for _, test in offers for word in set(WORD.findall(test.input)))
        for offer in offers:
            self._by_id[offer[1].id].append(offer)
            # Under its rarest word, so that a prompt is searched for only a few tests.
            if rarest := min(WORD.findall(offer[1].input), key=uses.__getitem__, default=None):
                self._by_word[rarest].append(offer)

    def __call__(self, suite: Suite, old: Test) -> SuiteTest | None:
        words = dict.fromkeys(WORD.findall(old.input)) if has_prompt(old) else {}
        asked = [o for word in words for o in self._by_word.get(word, ()) if _asks(old, o[1])]
        if asked:
            return max(asked, key=lambda offer: _rank(old, offer[1]))
        # Some tools count from 0 and others from 1, so a bare number is believed only if it must.
        if has_prompt(old) and old.id.isdigit():
            return None
        named = [o for o in self._by_id.get(old.id, ()) if old.choices in ((), o[1].choices)]
        named = [offer for offer in named if offer[0].name == suite.name] or named
        return named[0] if len(named) == 1 else None


def _asks(old: Test, new: Test) -> bool:
    """Say whether the old prompt asks this test, with its options in the same order."""
    at = old.input.rfind(new.input.strip())
    if at < 0 or old.choices:
        return at >= 0 and old.choices == new.choices
    at += len(new.input.strip())
    for option in new.choices:
        if (at := old.input.find(option, at)) < 0:
            return False
        at += len(option)
    return True


def _rank(old: Test, new: Test) -> tuple[int, int, bool]:
    """Rank a match. The question follows any examples, and a longer may end with a shorter."""
    question = new.input.strip()
    return old.input.rfind(question) + len(question), len(question), new.id == old.id


def with_one_grading(record: Round) -> Round:
    """Merge the arms that stand for a tool's several scorers, which hold the same replies."""
    if not all("scorer" in arm.engine.reported for arm in record.arms):
        return record
    first = record.arms[0]
    told = {key: value for key, value in first.engine.reported.items() if key != "scorer"}
    arm = first.but(
        requested=first.requested.but(name=ONLY_ARM), engine=first.engine.but(reported=told)
    )
    tests: defaultdict[int, dict[int, None]] = defaultdict(dict)
    for planned in record.passes:
        tests[planned.repeat] |= dict.fromkeys(planned.tests)
    passes = tuple(
        Pass(number=repeat, arm=ONLY_ARM, order="unknown", repeat=repeat, tests=tuple(own))
        for repeat, own in sorted(tests.items())
    )
    return record.but(arms=(arm,), passes=passes)


def in_one_arm(trials: Sequence[Trial]) -> list[Trial]:
    """Merge trials as `with_one_grading` merges arms. A kept grade is the first scorer's."""
    merged: dict[tuple[int, str, str], Trial] = {}
    for trial in (trial.but(arm=ONLY_ARM, pass_number=trial.repeat) for trial in trials):
        merged.setdefault(trial.key, trial)
    return list(merged.values())


def under_suites(record: Round, suites: Sequence[Suite], progress: Progress) -> Round:
    """Give a round these suites' scoring. A suite that shares no prompt with them stays."""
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
    """Give an imported round our scorers. Another tool's grade is replaced only if asked."""
    replied = {trial.test_key for trial in trials if trial.reply or trial.reasoning}
    if not replied:
        raise BadInput(
            f"{record.id} has no replies to grade.",
            "Import a log with samples of generated text, or a table with a 'reply' column.",
        )
    if not (suites or scorer) and all(is_foreign(test) for _, test in record.tests()):
        raise BadInput(
            f"{record.id} was imported, and its tests have no whybench scorer.",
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
            f"matching test: {listed(kept)}."
        )
    return with_one_grading(record)


def _with_scorer(old: Test, scorer: str) -> Test:
    targets = old.options.get("targets")  # of which Inspect takes any
    others = tuple(targets[1:]) if isinstance(targets, list) else old.other_targets
    test = old.but(scorer=scorer.lower(), options={}, checks=(), other_targets=others)
    try:
        if not test.target and test.scorer in SCORERS:
            raise BadTest("it has no target.", "Give the tests with --suite FILE.")
        check_test(test)
    except BadTest as error:
        cause = f"Test {test.id} cannot be graded by '{scorer}': {error.cause}"
        raise BadInput(cause, error.remedy) from None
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
    asked = old if has_prompt(old) else new
    prompt = {"input": asked.input, "system": asked.system, "earlier": asked.earlier}
    return new.but(id=old.id, max_tokens=old.max_tokens, **prompt)


def _question(test: Test) -> str:
    return test.but(max_tokens=0, input="" if test.haystack else test.input).shown_sha256
