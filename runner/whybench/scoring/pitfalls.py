"""What would spoil a suite's score, although every test in it can be run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from whybench.chat.prompts import right_letter
from whybench.records.suite import UNSCORED, Suite, Test
from whybench.scoring.grader import OPTIONS, SCORERS, grade
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import quote
from whybench.scoring.scorers.text import is_negated
from whybench.units import listed

LONG_TARGET_WORDS = 12
_WITH_REFERENCES = ("code", "python", "constraints", "json")  # whose target is a right reply
_LISTED_TEXTS = re.compile(r"""\[\s*(["'])[^\n]*\1\s*,\s*(["'])[^\n]*\2\s*\]""")
_NEEDS_THE_WHOLE = "and 'exact' marks a reply wrong if it has any other text"
# For each scorer: a form of target that does not suit it, what is wrong, and the remedy.
_MISFITS = {
    "exact": [
        (r"[-+$]?[\d,.]*\d%?", f"is a number, {_NEEDS_THE_WHOLE}", "Use 'number'."),
        (r"(?s).*(\\[a-z]{2,}|\^\{).*", f"is LaTeX, {_NEEDS_THE_WHOLE}", "Use 'math'."),
        (r"\(?[A-J]\)?", f"is a letter, {_NEEDS_THE_WHOLE}", "List 'choices', and use 'choice'."),
        (r"(?s)\{.*:.*\}", "looks like JSON, which 'exact' compares as text", "Use 'json'."),
    ],
    "contains": [
        (r"[A-Za-z]", "is a letter, which 'contains' finds in most replies", "Use 'choice'."),
        (
            r"-?\d",
            "is a digit, which 'contains' may also find in the steps before the answer",
            "Use 'number'.",
        ),
    ],
}


def mistakes_in(suite: Suite) -> list[str]:
    """Warn of what can hardly be meant. It is cheap enough for each time that a suite is opened."""
    parts = list(_parts(suite))
    return [*_merge(_unread_options(parts)), *_merge(_lists_as_text(parts)), *_one_letter(parts)]


def misfits_in(suite: Suite) -> list[str]:
    """Warn of scorers that do not suit their targets."""
    return _merge((part.id, *misfit) for part in _parts(suite) if (misfit := _misfit(part)))


def references_of(suite: Suite) -> list[Test]:
    """Return the checks whose target should pass them. One that other scorers read may not."""
    found = []
    for turn in (turn for test in suite.tests for turn in test.by_turn()):
        parts = turn.by_check()
        taken = {part.target for part in parts if part.scorer not in _WITH_REFERENCES}
        found += [part.but(stop=()) for part in parts if part.target not in {"", *taken}]
    return found


def failed_references(references: Iterable[Test], sandbox: Sandbox | None) -> list[str]:
    """Grade each reference as a reply, and warn of those that do not get full marks."""
    reasons: dict[str, str] = {}
    failed = []
    for part in references:
        reply = f"```python\n{part.target}\n```" if part.scorer == "code" else part.target
        if (graded := grade(part, reply, finished=True, sandbox=sandbox)).score != 1:
            why = reasons.setdefault(part.scorer, f"{part.id}: {graded.why}")
            cause = f"the target does not pass its own '{part.scorer}' check ({why})"
            failed.append(
                (part.id, cause, "If the target is meant as a right reply, correct the check.")
            )
    return _merge(failed)


def _parts(suite: Suite) -> Iterator[Test]:
    turns = (turn for test in suite.tests for turn in test.by_turn() if turn.scorer != UNSCORED)
    return (part for turn in turns for part in turn.by_check() if part.scorer in SCORERS)


def _merge(found: Iterable[tuple[str, str, str]]) -> list[str]:
    """Make one warning for each cause, from each test's id, cause and remedy."""
    tests: defaultdict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for name, cause, remedy in found:
        tests[cause, remedy][name] = None
    return [
        f"In test{'s' * (len(names) > 1)} {listed(list(names), 3)}, {cause}. {remedy}"
        for (cause, remedy), names in tests.items()
    ]


def _unread_options(parts: Sequence[Test]) -> Iterator[tuple[str, str, str]]:
    # A suite's own options go to every test, and need only one scorer that reads them.
    read = {name for part in parts for name in OPTIONS.get(part.scorer, ())}
    for_all = {name for name in read if all(name in part.options for part in parts)}
    for part in parts:
        known = OPTIONS.get(part.scorer, [])
        if part.scorer != "python":  # whose checker gets them all
            for name in sorted(part.options.keys() - known - for_all):
                cause = f"the scorer '{part.scorer}' does not read the option '{name}'"
                yield part.id, cause, _nearest_option(name, known)


def _nearest_option(name: str, known: Sequence[str]) -> str:
    if near := get_close_matches(name.lower(), known, n=1):
        return f"Did you mean '{near[0]}'?"
    if near := get_close_matches(name.lower(), {n for own in OPTIONS.values() for n in own}, n=1):
        readers = [f"'{scorer}'" for scorer, own in OPTIONS.items() if near[0] in own]
        return f"'{near[0]}' is for {listed(readers)}."
    return f"Its options are: {', '.join(known)}." if known else "It has no options."


def _lists_as_text(parts: Sequence[Test]) -> Iterator[tuple[str, str, str]]:
    for part in parts:
        is_short = part.scorer in ("exact", "contains", "answer") and len(part.target) < 500
        if is_short and _LISTED_TEXTS.fullmatch(part.target):
            remedy = "If any one of them is right, name the column or key 'targets'."
            yield part.id, "the target is one text that looks like a list", remedy


def _one_letter(parts: Sequence[Test]) -> Iterator[str]:
    chosen = [part for part in parts if part.scorer == "choice" and part.choices]
    letters = {right_letter(part) for part in chosen}
    if len(letters) == 1 and (total := len({part.id for part in chosen})) > 1:
        letter = letters.pop()
        yield (
            f"Every target is {letter}, in all {total:,} tests with choices, so always answering "
            f"{letter} gets them right. Shuffle the options: --set protocol.option_order=1."
        )


def _misfit(part: Test) -> tuple[str, str] | None:
    if part.scorer == "regex" and re.fullmatch(r"\^?\.[*+]\$?|.*(?<!\\)\||\|.*", part.target):
        return f"the pattern {quote(part.target)} matches any reply", "Narrow it."
    if part.scorer not in _MISFITS or is_negated(part) or part.haystack:
        return None
    if part.choices:
        return f"the prompt asks for a letter, but the scorer is '{part.scorer}'", "Use 'choice'."
    if len(part.target.split()) > LONG_TARGET_WORDS:
        cause = f"the target is long, and '{part.scorer}' needs it word for word"
        return cause, "Shorten it, or use 'judge'."
    for form, cause, remedy in _MISFITS[part.scorer]:
        if re.fullmatch(form, part.target):
            return f"the target {cause}", remedy
    return None
