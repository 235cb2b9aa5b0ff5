"""An imported round under our scorers. Its prompts are another tool's, or were never recorded."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from whybench.plan.arms import ONLY_ARM
from whybench.records import Pass, Round, Suite, Test, Trial
from whybench.scoring import SCORERS

STAND_IN = "[not recorded: "
WORD = re.compile(r"\w+")

SuiteTest = tuple[Suite, Test]


def stand_in_prompt(suite: str, test: str) -> str:
    """Tests are told apart by their prompts, so one that lacks its own gets its name."""
    return f"{STAND_IN}{suite}, {test}]"


def has_prompt(test: Test) -> bool:
    return not test.input.startswith(STAND_IN)


def is_foreign(test: Test) -> bool:
    """Its grade is another tool's, which we can keep and cannot give again."""
    return test.scorer not in SCORERS and not test.checks


class LooseMatcher:
    """Finds which of our tests another tool's prompt asks."""

    def __init__(self, suites: Sequence[Suite]) -> None:
        offers = [(s, t) for s in suites for t in s.tests if not (t.haystack or t.task)]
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
    """With its options in the same order, or the target would name another."""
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
    """The question comes after any examples, and a longer one may end with a shorter."""
    question = new.input.strip()
    return old.input.rfind(question) + len(question), len(question), new.id == old.id


def with_one_grading(record: Round) -> Round:
    """Arms that stand for a tool's several scorers hold the same replies, and become one."""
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
    """To go with `with_one_grading`. A grade that is kept is the first scorer's."""
    merged: dict[tuple[int, str, str], Trial] = {}
    for trial in (trial.but(arm=ONLY_ARM, pass_number=trial.repeat) for trial in trials):
        merged.setdefault(trial.key, trial)
    return list(merged.values())
