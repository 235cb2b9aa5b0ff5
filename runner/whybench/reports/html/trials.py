"""Every trial, as compact data for templates/trials.js. Whatever repeats is stored once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from whybench.records.round import Trial
from whybench.records.suite import Suite, Test
from whybench.reports.passages import (
    HeadedText,
    answer_parts,
    prompt_parts,
    reason_parts,
    reply_parts,
    verdict_word,
)
from whybench.reports.shown import ShownArm
from whybench.store.redact import anonymous, scrubbed
from whybench.units import cut_middle

TEXT_BUDGET = 24_000_000  # characters in one page
SHORTEST_CUT = 200
CUT = "\n[… {:,} characters cut …]\n"
FIELDS = (
    *("arm", "test", "pass", "order", "position", "outcome", "score"),
    *("prompt", "reply", "grade", "tokens", "seconds", "speed"),
)
PRIVATE = "This suite is private, so its prompts, replies and expected answers are not shown."


def trial_data(arms: Sequence[ShownArm], budget: int = TEXT_BUDGET) -> dict[str, Any]:
    """Pack the trials. `prompt`, `reply` and `grade` are passages: headings and texts, in turn."""
    words, texts, passages, tests = _index(), _index(), _index(), _index()

    def passage(parts: Iterable[HeadedText]) -> int:
        return passages[tuple(at for head, text in parts for at in (words[head], texts[text]))]

    rows = []
    for number, arm in enumerate(arms):
        known = {(suite.name, test.id): (suite, test) for suite, test in arm.record.tests()}
        prompts: dict[tuple[str, str], int] = {}
        for trial in arm.trials:
            if (key := trial.test_key) not in known:  # only in an altered round
                continue
            suite, test = known[key]
            if key not in prompts:
                prompts[key] = passage(_prompt(arm, suite, test))
            name = scrubbed(arm.record.test_name(key))
            is_whole = trial.turns and not suite.private
            row = (
                number,
                tests[name, scrubbed(test.dimension or suite.name)],
                trial.pass_number,
                words[trial.order],
                trial.position,
                words[verdict_word(trial)],
                _round(trial.score),
                passage(()) if is_whole else prompts[key],
                passage(() if suite.private else reply_parts(trial)),
                passage(() if suite.private else _grade(arm, test, trial)),
                trial.completion_tokens,
                _round(trial.total_s),
                _round(trial.decode_tokens_per_s),
            )
            rows.append(row)
    longest = _longest_within(budget, [len(text) for text in texts])
    return {
        "fields": FIELDS,
        "trials": rows,
        "arms": [scrubbed(arm.label) for arm in arms],
        "tests": list(tests),
        "words": list(words),
        "passages": list(passages),
        "texts": [cut_middle(text, longest, CUT) if longest else text for text in texts],
        "cut_at": longest,
    }


def _index() -> dict[Any, int]:
    """Make a table that gives each new key the next number."""
    return defaultdict(count().__next__)


def _round(value: float | None) -> float | None:
    return value and round(value, 3)


def _prompt(arm: ShownArm, suite: Suite, test: Test) -> Iterable[HeadedText]:
    return [("Private", PRIVATE)] if suite.private else prompt_parts(arm.arm, suite, test)


def _grade(arm: ShownArm, test: Test, trial: Trial) -> Iterator[HeadedText]:
    yield from answer_parts(arm.arm, test, trial)
    for heading, why in reason_parts(trial):
        yield heading, scrubbed(anonymous(why, arm.record))


def _longest_within(budget: int, lengths: list[int]) -> int | None:
    """Return the length to which the longest texts must be cut, if any must."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - done)):
            return max(share, SHORTEST_CUT)
        budget -= length
    return None
