"""The scorers that compare text with text: `exact`, `contains`, `regex` and `recall`."""

import re
import unicodedata
from collections.abc import Iterator

from pydantic import BaseModel

from whybench.errors import BadTest
from whybench.ngrams import trigrams, words_of
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.languages import ANSWER, IS
from whybench.scoring.latex import ANSWER_CLOSES, ANSWER_OPENS, HYPHENS
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade, quote, read_options
from whybench.scoring.time_limit import run_limited

_TYPOGRAPHY = HYPHENS | str.maketrans("\u2018’“”", "''\"\"")
_WRAPPING = "*`\"' "
_LABEL = re.compile(
    r"^(?:the )?(?:final )?answer(?: is\b:?|\**:)"
    rf"|^(?:die |la |a |【)?{ANSWER}(?: ?{IS}[:：]?|\** ?[:：】])"
)
_TAG = re.compile(f"{ANSWER_OPENS}|{ANSWER_CLOSES}")
_BOXED = re.compile(r"(?:\$\$?|\\[(\[])? ?\\boxed\{(?:\\text\{(.*)\}|(.*))\} ?(?:\$\$?|\\[)\]])?")
# Digits, Latin, Greek and Cyrillic. Many other scripts join words or particles without a space.
_WORD_CHARACTER = r"[\dA-Za-zÀ-ÖØ-öø-\u052f]"
_WITHIN_WORD = re.compile(f"(?<={_WORD_CHARACTER}){_WORD_CHARACTER}")
_AFTER_NUMBERS_START = re.compile(r"(?:(?<=\d[.,])|(?<=(?<!\w)-))\d")
_BEFORE_NUMBERS_END = re.compile(r"(?<=\d)(?:\.\d*[1-9]|,\d{3})")
SEARCH_LIMIT_S = 2.0


class SearchOptions(BaseModel):
    negate: bool = False


def exact(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the answer is the target, but for case, spacing, emphasis and a full stop."""
    if not reply.finished or not reply.text.strip():
        raise NoAnswer("only a finished reply is compared with the target")
    answer, target = _fold(reply.text), _bare(_fold(test.target))
    unlabelled = _bare(_LABEL.sub("", _bare(_TAG.sub("", answer))))
    boxed = _BOXED.fullmatch(unlabelled)
    right = target in (_bare(answer), unlabelled, boxed and _bare(boxed[1] or boxed[2] or ""))
    why = f"{quote(reply.text)} {'equals' if right else 'differs from'} {quote(test.target)}"
    return make_grade(right, reply.text.strip(), why)


def contains(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the target stands somewhere in the answer, as whole words or a whole number."""
    negate = is_negated(test)
    target, text = _fold(test.target), _fold(settled_text(reply))
    if next(find_whole(target, text), None) is not None:
        return _presence(test.target, negate, f"contains {quote(test.target)}")
    if not reply.finished or not reply.text.strip():
        raise NoAnswer(f"{quote(test.target)} had not appeared")
    return _presence(None, negate, f"does not contain {quote(test.target)}")


def is_negated(test: Test) -> bool:
    is_search = test.scorer in ("contains", "regex") and bool(test.options)
    return is_search and read_options(test, SearchOptions, or_warn=True).negate


def _presence(found: str | None, negate: bool, why: str) -> Grade:
    forbidden = ", which is forbidden" if negate else ""
    return make_grade((found is None) == negate, found, why + forbidden)


def settled_text(reply: ScoredReply) -> str:
    """Return the text without a last word that more tokens might have lengthened: 18 into 18.5."""
    if reply.finished:
        return reply.text
    last_word = re.match(rf"(?:[.,](?=\d)|{_WORD_CHARACTER})*", reply.text[::-1])
    return reply.text[: len(reply.text) - (last_word.end() if last_word else 0)]


def find_whole(words: str, text: str) -> Iterator[int]:
    """Yield where the words start: 18 is in neither 318, 18.5 nor -18, and 'no' not in 'know'."""
    start = -1
    while (start := text.find(words, start + 1)) >= 0:
        end = start + len(words)
        cuts_start = _WITHIN_WORD.match(text, start) or _AFTER_NUMBERS_START.match(text, start)
        if not (
            cuts_start or _WITHIN_WORD.match(text, end) or _BEFORE_NUMBERS_END.match(text, end)
        ):
            yield start


def _fold(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    return " ".join(text.casefold().split())


def _bare(text: str) -> str:
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!。") or text


def regex(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the target, a Python regular expression, matches somewhere in the answer."""
    try:
        re.compile(test.target)
    except (re.error, OverflowError, RecursionError) as error:
        raise BadTest(
            f"the target {test.target!r} is not a valid regular expression: {error}.",
            "Put a backslash before a literal ( [ * + or ?, or use the scorer 'contains'.",
        ) from None
    negate, text = is_negated(test), reply.text.strip()
    if not text:
        raise NoAnswer("there is nothing to match")
    too_slow = f"the pattern ran for over {SEARCH_LIMIT_S:g} s; simplify its repeats"
    span = run_limited("search", test.target, text, limit_s=SEARCH_LIMIT_S, too_slow=too_slow)
    # A match that reaches the cut may rely on the answer ending there.
    settled = len(text) if reply.finished else min(len(settled_text(reply)), len(text) - 1)
    if span and span[1] <= settled:
        found = text[span[0] : span[1]]
        return _presence(found, negate, f"{quote(found)} matches {quote(test.target)}")
    if not reply.finished:
        raise NoAnswer(f"nothing had matched {quote(test.target)} yet")
    return _presence(None, negate, f"nothing matches {quote(test.target)} in {quote(text)}")


def recall(test: Test, reply: ScoredReply) -> Grade:
    """Return the share of the target's runs of three words in the reply. A shorter one is a run."""
    if not (words := words_of(test.target)):
        raise BadTest("the scorer 'recall' needs words to look for.", "Give them as the target.")
    if not reply.text.strip():
        raise NoAnswer("nothing was recalled")
    if "".join(words) in "".join(words_of(reply.text)):  # even if it began within a word
        share = 1.0
    else:
        runs = set(trigrams(test.target))
        share = len(runs.intersection(trigrams(reply.text))) / max(1, len(runs))
    return Grade(outcome="scored", score=share, answer=None, why=f"recalls {share:.0%} of the text")
