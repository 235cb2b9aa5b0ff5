"""The `answer` scorer: whether the text that a reply gives as its answer names the target."""

import re
import unicodedata

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.answer_statements import AnswerStatement, read_answer
from whybench.scoring.languages import AND, BECAUSE, IS, IS_WRONG, NOT, OR
from whybench.scoring.latex import plain
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade, quote

_LONGEST_SENTENCE = 1000
_SHORT_WORDS = 4
# A word or a number, a character of a script without spaces, or a sign.
_TOKEN = re.compile(r"(?:(?<!\w)-(?=\d))?(?:[\dA-Za-zÀ-ÖØ-öø-ԯ]|(?<=\d)[.,](?=\d))+|[^\s*\"'“”⟦⟧-]")
_STOPS = set(".,;:!。")
_ARTICLES = {"the", "a", "an"}
_YES_OR_NO = {"yes", "no", "true", "false"}
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:St|Mt|Dr|Mr|Ms|Jr)\.)(?<!\bMrs\.)(?<=[.!?])\** |[\n。।]"
)
_IS = re.compile(rf"{IS}|\b(?:was|are|were)\b", re.IGNORECASE)
_ASIDE = re.compile(
    r", (?:which|who|whose|where)\b[^,]*,?| \((?!or\b)[^()]{0,200}\)"
    rf"|(?<=\w),? (?:(?!as ){BECAUSE}|(?:al)?though|while|whereas)\b.*|, as\b.*| [-—] .*"
    r"|^(?:(?:al)?though|while|whereas|unlike)\b[^,]*,|^.*\b(?:but|however)\b(?! not)"
)
_CONCLUSION = re.compile(r"\W*(?:so|therefore|thus|hence|in (?:short|conclusion))\b", re.IGNORECASE)
_DENIED = re.compile(
    rf"(?:{NOT}|\b(?:n t|\w+n t|never|neither|nor|than|instead of|whether|if))"
    r"(?: (?:be|by|in|at|it|is|was|the|an?|think|believe|sure))* ?$"
)
_DISMISSED = re.compile(rf"(?:is|was|are) (?:not|wrong|incorrect)\b|(?:is|was)n t\b|{IS_WRONG}")
_JOINS = re.compile(rf"{OR}|{AND}|/|maybe|perhaps|possibly")
# What may stand beside a name without making it another.
_BESIDE = re.compile(
    rf"{IS}|was|are|were|be|s|the|an?|by|in|at|of|for|with|from|as|during|called|named|not|so"
    r"|therefore|thus|hence|indeed|clearly|probably|definitely|actually|simply|has|had"
    r"|president|king|queen|sir|dr|mr|mrs|ms|professor|mount|lake|river"
)


def answer(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the reply's stated, boxed or concluding answer names the target."""
    target = _key(plain(test.target))
    if not target:
        raise BadTest("the target is empty.", "Give the right answer, in a few words.")
    reader = _TextReader(target, test.input)
    given, how = read_answer(reply, reader, abstaining=reader)
    right = _names(given, target)
    why = f"{how} {quote(given)}, which {'matches' if right else 'does not match'} "
    return make_grade(right, given.strip("*. "), why + quote(test.target))


class _TextReader:
    def __init__(self, target: list[str], question: str) -> None:
        self._target = target
        self._asked = {word for word in _key(question[-_LONGEST_SENTENCE:]) if len(word) > 3}

    def __contains__(self, given: object) -> bool:
        """Say whether a reply that says it cannot tell has thereby given the target."""
        return _key(str(given)) == self._target

    def stated(self, statement: AnswerStatement) -> str | None:
        sentence = next(iter(_sentences(statement.onward)), "")
        is_long = len(_key(sentence)) > len(self._target) + _SHORT_WORDS
        if statement.opens_working and is_long and not _names(sentence, self._target):
            return None
        return sentence if _key(sentence) else None

    def opening(self, text: str) -> str | None:
        return None  # a title or "Sure!" would pass for one

    def concluded(self, text: str) -> str | None:
        """Return its conclusion, or else its first or last sentence: the nearer to the question."""
        found = [sentence for sentence in _sentences(text) if _key(sentence)]
        if not (found := [sentence for sentence in found if not sentence.endswith("?")]):
            return None
        first, last = found[0], found[-1]
        if _CONCLUSION.match(last):
            return last
        if _key(first) == self._target:
            return first
        shared = {one: len(self._asked.intersection(_key(one))) for one in (first, last)}
        nearest = [one for one, words in shared.items() if words == max(shared.values())]
        return next((one for one in nearest if _names(one, self._target)), nearest[0])

    def same(self, one: str, other: str) -> bool:
        return _names(one, self._target) == _names(other, self._target)

    def alone(self, text: str) -> str | None:
        is_short = 0 < len(_key(text)) < len(self._target) + _SHORT_WORDS
        return text if is_short and (text in self or not _IS.search(text)) else None


def _sentences(text: str) -> list[str]:
    return [part.strip()[:_LONGEST_SENTENCE] for part in _SENTENCE_END.split(text) if part.strip()]


def _tokens(text: str) -> list[str]:
    text = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFD", text))
    return _TOKEN.findall(unicodedata.normalize("NFC", text))


def _key(text: str) -> list[str]:
    """Return the words and signs that count, without case, accents or a leading article."""
    words = [token.casefold() for token in _tokens(text) if token not in _STOPS]
    return words[1:] if words[1:] and words[0] in _ARTICLES - {"a"} else words


def _names(sentence: str, target: list[str]) -> bool:
    """Say whether a sentence gives the target, and neither denies it nor makes it part of more."""
    clause = _ASIDE.sub("", sentence)
    if target in (_key(sentence), _key(clause)):
        return True
    if not any(word.isalnum() for word in target):
        return False
    tokens = _tokens(clause)
    places = [at for at, token in enumerate(tokens) if token not in _STOPS]
    words = [tokens[at].casefold() for at in places]
    return any(
        _stands_alone(tokens, places[at], places[at + len(target) - 1] + 1)
        for at in range(len(words))
        if words[at : at + len(target)] == target
    )


def _stands_alone(tokens: list[str], start: int, end: int) -> bool:
    before, name, after = tokens[:start], tokens[start:end], tokens[end:]
    if _DENIED.search(_phrase(before[-8:])) or _DISMISSED.match(_phrase(after[:8])):
        return False
    for side in (before[::-1], after):
        near = [token for token in side[:4] if token not in {",", "(", *_ARTICLES}]
        is_other = near[1:] and (near[1][0].isupper() or near[1][0].isdigit() or not near[2:])
        if near and _JOINS.fullmatch(near[0].lower()) and (is_other or near[0] == "or"):
            raise NoAnswer("it offers more than one answer")
    if after[:1] == after[2:3] == [","] and after[3:] and after[3][0].isupper():
        raise NoAnswer("it lists several answers")
    if " ".join(name).lower() in _YES_OR_NO:  # "there is no doubt" does not say no
        return not after or after[0] in _STOPS
    if "," in name:
        after = [token for token in after if token != ","]
    return not any(_extends(token, name) for token in (*before[-1:], *after[:1]))


def _phrase(tokens: list[str]) -> str:
    return re.sub(r"(?<=[^\x00-ԯ]) (?=[^\x00-ԯ])", "", " ".join(tokens).lower())


def _extends(token: str, name: list[str]) -> bool:
    """Say whether a neighbour makes it another name, as "New" does "York", or a longer list."""
    if _BESIDE.fullmatch(token.lower()):
        return False
    return token[0].isupper() if not name[0].islower() else token.isalnum()
