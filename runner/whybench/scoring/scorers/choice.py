"""The `choice` scorer: which one option a reply picks, by its letter or by its text."""

import re
from itertools import pairwise
from string import ascii_uppercase
from typing import NamedTuple

from whybench.chat.prompts import right_letter
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.answer_statements import ABSTENTION, AnswerStatement, read_answer, sentences
from whybench.scoring.languages import AND, BECAUSE, IS, IS_RIGHT, IS_WRONG, NOT, OR
from whybench.scoring.latex import plain
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade
from whybench.scoring.scorers.text import find_whole

_LETTER = re.compile(
    r"[A-Z](?<![A-Za-zÀ-ɏḀ-ỿ\d'°-].)(?<!\w\..)"
    r"(?![A-Za-zÀ-ɏḀ-ỿ\d+#]|'(?![dt][ıiuü]r\b)|[-.][A-Za-z])"  # Turkish "B'dir" is "it is B"
    r"|(?:(?<=\()|^)[a-z](?=\)|[.*]*$|\. | or [a-z]\b| because )|(?:(?<=ption )|(?<= or ))[b-z]\b",
    re.MULTILINE,
)
# After these, an opening A or an I is an option, not an article or a pronoun.
_AFTER_A_LETTER = rf"(?:{IS}|{AND}|{OR}|{BECAUSE}|(?:seems|looks|fits|would be|was the)\b)"
_ENGLISH_WORD = re.compile(rf"(?:(?:^|(?<=[.:!?] ))A|I) (?!{_AFTER_A_LETTER})[a-z]", re.MULTILINE)
_DENIED_BEFORE = re.compile(
    r"(?:\b(?:not|neither|nor|than|unlike|except|over|instead of|rules? out|eliminate|wrongly \w+"
    r"|anything but|(?:wrong|incorrect) (?:option|choice|one) is)"
    rf"|cannot|whether|unlikely to|n't|{NOT})"
    r"(?: be| choose| pick| select| go with)?(?: option| the| l?a| an)? ?[(*]*$",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"[)*]* (?:(?:is|are) (?:not|wrong|incorrect|false)|isn't|cannot|can't"
    r"|(?:is|are|can be) (?:eliminated|excluded|ruled out)"
    r"|is a (?:\w+ )?(?:misconception|distractor|trap|mistake)"
    r"|[^.\n]{1,40} but (?:it is |it's |is )?(?:wrong|incorrect))\b"
    rf"|[)*]* ?{IS_WRONG}"
)
_ENDORSED_BEFORE = re.compile(
    r"\b(?:I(?: would| will|'d|'ll)? (?:choose|pick|select|go with|say)|it(?:'s| is| must be))"
    r"(?: option)?[ (*:]*$",
    re.IGNORECASE,
)
_ENDORSED_AFTER = re.compile(
    r"[)*]*(?: is (?:the )?(?:correct|right|best|answer)\b|[ :(-]+(?:correct|yes)\b| ?[✓✅]"
    rf"| ?{IS_RIGHT})",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(
    rf"[ )*]*(?:,|/|&|[,( ]*(?:{OR}|{AND})(?: (?:maybe|perhaps|possibly))?)"
    r"(?: option| l?a)?[ (*]*",
    re.IGNORECASE,
)
_OWN_CLAUSE = re.compile(r"\W* (?:is|are|has|have) (?!correct)|(?:[和、与][A-Z])*[项都均]*[不错]")
_LABELLED_LINE = re.compile(r"^[-*( ]{0,4}(?:Option )?([A-Za-z])\**(?:[.):]| -)", re.MULTILINE)
_OPTION_LIST = re.compile(
    r"[*( ]*(?:Option )?A\b.*\n(?:.+\n){0,3}?\n?[-*( ]*(?:Option )?B\**(?:[.):\n]| -)",
    re.IGNORECASE,
)
_OPENING = re.compile(r"[*( ]*(?:Option )?[A-Za-z]\**(?:[).:,]\**\s| ?\n| - | \(| because )")
_CONCLUSION = re.compile(
    r"(?:^\W*|, )(?:so|therefore|thus|hence|(?:that|which) leaves)\b.*", re.IGNORECASE
)
_NO_OPTION = re.compile(r"(?:none|neither) of\b", re.IGNORECASE)
_BRACKETED = re.compile(r"\[(?<![\w\\]\[)\[? ?([A-Za-z]|\d{1,2}) ?\]{1,2}")
_DIGIT_LABEL = re.compile(r"(?<![\w.,/^$-])(\d{1,2})(?![\w%/^°]|[.,:-]\d)")
_MARKED_BEFORE = re.compile(r"(?:\b(?:option|choice|number|no\.) |[#(])\**$", re.IGNORECASE)
_NEXT_WORD = re.compile(r" (?!(?:is|or|and|because|since|as|seems|looks|fits|would)\b)[a-z+*×=]")


class _Mention(NamedTuple):
    letter: str
    by_letter: bool  # else by the option's text
    start: int
    end: int


def choice(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the reply picks the option that the target names."""
    target = right_letter(test)
    if not reply.text:  # spares the check of a large suite from compiling each test's options
        raise NoAnswer("no option is picked")
    text = _BRACKETED.sub(r"(\1)", reply.text)
    if test.options.get("labels") == "digits":
        text = _add_letters(text, test.choices)
    options = zip(ascii_uppercase, test.choices, strict=False)
    abstaining = [letter for letter, option in options if ABSTENTION.search(option)]
    reader = _ChoiceReader(test.choices)
    answer, how = read_answer(reply._replace(text=text), reader, abstaining=abstaining)
    right = answer == target
    return make_grade(
        right, answer, f"{how} {answer}, {'the right option' if right else f'not {target}'}"
    )


def _add_letters(text: str, choices: tuple[str, ...]) -> str:
    """Rewrite text as if its options had letters. A number in an option's text is no label."""
    worded = [re.escape(option) for option in choices if re.search(r"\d", option)]
    quoted = re.compile("|".join(option for option in worded if not option.isdigit()) or "(?!)")
    spans = [found.span() for found in quoted.finditer(text)][-100:]

    def letter(found: re.Match[str]) -> str:
        position, before = int(found[1]), text[max(0, found.start() - 12) : found.start()]
        is_caption = re.search(r"\d[.):]\** \(?$|\d \($", before) and found[1] in choices
        is_amount = _NEXT_WORD.match(text, found.end()) or re.search(r"[-+×=] $", before)
        is_quoted = any(start <= found.start() < end for start, end in spans)
        if not 1 <= position <= len(choices):
            return found[0]
        if is_caption:  # "2. 3" says nothing more than "2", if 3 is that option's text
            return ascii_uppercase[choices.index(found[1])]
        if _MARKED_BEFORE.search(before) or not (is_amount or is_quoted):
            return ascii_uppercase[position - 1]
        return found[0]

    return _DIGIT_LABEL.sub(letter, text)


class _ChoiceReader:
    def __init__(self, choices: tuple[str, ...]) -> None:
        self._letters = ascii_uppercase[: len(choices)]
        texts = [plain(text).strip().removesuffix(".") for text in choices]
        self._options = [
            (letter, _lower(text))
            for letter, text in zip(self._letters, texts, strict=True)
            if text and not (len(text) == 1 and text.upper() in self._letters)
        ]

    def stated(self, statement: AnswerStatement) -> str | None:
        line = statement.onward.partition("\n")[0]
        mentions = self._mentions(line)
        if not mentions and re.fullmatch(f"[{self._letters}]{{2,}}", statement.sentence):
            raise NoAnswer("it gives several letters")
        if _NO_OPTION.match(line) and not (mentions and mentions[0].start == 0):
            raise NoAnswer("it rejects every option")
        if not mentions or mentions[0].start >= len(statement.sentence):
            return None
        if _OPTION_LIST.match(statement.onward):
            return None
        if len(line[: mentions[0].start].split()) > 3:
            return None if statement.opens_working else self._only_one(statement.sentence)
        return _pick_mention(mentions, line)

    def opening(self, text: str) -> str | None:
        if not _OPENING.match(text) or _OPTION_LIST.match(text):
            return None
        line = text.partition("\n")[0].lstrip("* ")
        mentions = self._mentions(line)
        return _pick_mention(mentions, line) if mentions and mentions[0].by_letter else None

    def concluded(self, text: str) -> str | None:
        for sentence in reversed(sentences(text)):
            mentions = self._mentions(sentence)
            for mention in reversed(mentions):
                if _is_beside(_ENDORSED_BEFORE, mention, _ENDORSED_AFTER, sentence):
                    return _pick_mention(mentions, sentence, mention)
        if len(set(_LABELLED_LINE.findall(text))) > 1:  # it goes through the options
            text = "\n".join(line for line in text.split("\n") if not _LABELLED_LINE.match(line))
        last = sentences(text)[-1:]
        likely_places = [
            " ".join(re.findall(r"\*\*([^*\n]{1,200})\*\*", text)),
            *_CONCLUSION.findall("".join(last)),
            " ".join(sentence for sentence in sentences(text) if not sentence.endswith("?")),
        ]
        return next(filter(None, map(self._only_one, likely_places)), None)

    def same(self, one: str, other: str) -> bool:
        return one == other

    def alone(self, text: str) -> str | None:
        rest = text = text[:1000]
        for mention in reversed(self._find(text)):
            rest = rest[: mention.start] + rest[mention.end :]
        return None if re.sub(r"(?i)option|\W", "", rest) else self._only_one(text)

    def _only_one(self, text: str) -> str | None:
        letters = {mention.letter for mention in self._mentions(text)}
        return letters.pop() if len(letters) == 1 else None

    def _mentions(self, text: str) -> list[_Mention]:
        """Return the options that the text names without ruling them out."""
        return [
            mention
            for mention in self._find(text)
            if mention.letter in self._letters
            and not (mention.by_letter and _ENGLISH_WORD.match(text, mention.start))
            and not _is_beside(_DENIED_BEFORE, mention, _DENIED_AFTER, text)
        ]

    def _find(self, text: str) -> list[_Mention]:
        lowered = _lower(text)
        found = [
            _Mention(letter, False, start, start + len(option))
            for letter, option in self._options
            if option in lowered
            for start in find_whole(option, lowered)
        ]
        found += [_Mention(one[0].upper(), True, *one.span()) for one in _LETTER.finditer(text)]
        # The longest first, so that "Vitamin D" is not read as option D, nor "Mars" in "Not Mars".
        kept: list[_Mention] = []
        for mention in sorted(found, key=lambda one: (one.start, -one.end)):
            if not kept or mention.start >= kept[-1].end:
                kept.append(mention)
        return kept


def _lower(text: str) -> str:
    return text.replace("İ", "i").lower()  # the one letter that would grow, and move the rest


def _is_beside(
    before: re.Pattern[str], mention: _Mention, after: re.Pattern[str], text: str
) -> bool:
    start = max(0, mention.start - 30)
    return bool(before.search(text, start, mention.start) or after.match(text, mention.end))


def _pick_mention(mentions: list[_Mention], text: str, answer: _Mention | None = None) -> str:
    """Return the answer's letter, unless another option is offered in the same breath."""
    answer = answer or mentions[0]
    for left, right in pairwise(mentions):
        if left.letter == right.letter or answer.letter not in (left.letter, right.letter):
            continue
        between, after = text[left.end : right.start], text[right.end : right.end + 20]
        if _ALTERNATIVE.fullmatch(between) and not _OWN_CLAUSE.match(after):
            raise NoAnswer(f"it does not choose between {left.letter} and {right.letter}")
        is_caption = left.by_letter and not right.by_letter and not between.strip(" .:()*-")
        if is_caption and not re.match(r" ?\w", after):
            raise NoAnswer(f"it gives the letter {left.letter} with the text of {right.letter}")
    return answer.letter
