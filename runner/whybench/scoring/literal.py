"""The scorers that compare text with text: `exact` and `contains`."""

import re
import unicodedata

from whybench.records import Grade, Test
from whybench.scoring.scorer import NoAnswer, ScoredReply, scored

_STRAIGHT_QUOTES = str.maketrans("\u2018’“”", "''\"\"")
_WRAPPING = "*`\"' "
_LABEL = re.compile(r"^(?:the )?(?:final )?answer(?: is\b:?|\**:)")
# Digits, Latin, Greek and Cyrillic. Many other scripts join words or particles without a space.
_WORD_CHARACTER = r"[\dA-Za-zÀ-ÖØ-öø-\u052f]"


def exact(test: Test, reply: ScoredReply) -> Grade:
    """The whole answer is the target, but for case, spacing, emphasis and a final full stop."""
    if not reply.finished or not reply.text.strip():
        raise NoAnswer("only a whole answer can equal the target")
    answer, target = _folded(reply.text), _bare(_folded(test.target))
    right = target in (_bare(answer), _bare(_LABEL.sub("", _bare(answer))))
    return scored(right, reply.text.strip(), f"{'equals' if right else 'differs from'} the target")


def contains(test: Test, reply: ScoredReply) -> Grade:
    """The target stands somewhere in the answer, as whole words or a whole number."""
    target, text = _folded(test.target), _folded(settled_text(reply))
    if target in text and re.search(whole_words(target), text):
        return scored(True, test.target, "contains the target")
    if not reply.finished or not reply.text.strip():
        raise NoAnswer("the target had not appeared")
    return scored(False, None, "does not contain the target")


def settled_text(reply: ScoredReply) -> str:
    """The text without a last word that more tokens might have lengthened: 18 into 18.5."""
    if reply.finished:
        return reply.text
    last_word = re.match(rf"(?:[.,](?=\d)|{_WORD_CHARACTER})*", reply.text[::-1])
    return reply.text[: len(reply.text) - (last_word.end() if last_word else 0)]


def whole_words(text: str) -> str:
    """A pattern for the text that finds 18 in neither 318, 18.5 nor -18, and 'no' not in 'know'."""
    pattern = re.escape(text)
    if re.match(_WORD_CHARACTER, text):
        pattern = f"(?<!{_WORD_CHARACTER}){pattern}"
    if re.match(_WORD_CHARACTER, text[-1:]):
        pattern += f"(?!{_WORD_CHARACTER})"
    if text[:1].isdigit():
        pattern = rf"(?<!\d[.,])(?<!(?<!\w)[-−]){pattern}"
    if text[-1:].isdigit():
        pattern += r"(?!\.\d*[1-9]|,\d{3})"
    return pattern


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES)
    return " ".join(text.casefold().split())


def _bare(text: str) -> str:
    return text.lstrip(_WRAPPING).rstrip(_WRAPPING + ".!。") or text
