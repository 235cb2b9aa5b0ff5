"""The `number` scorer. It reads the answer without a look at the target, then compares values."""

import re
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from pydantic import BaseModel, Field

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.answer_statements import AnswerStatement, read_answer, sentences
from whybench.scoring.languages import AND, BECAUSE, IS_WRONG, NOT, OR
from whybench.scoring.latex import plain
from whybench.scoring.numerals import in_english_digits
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade, read_options
from whybench.scoring.written_numbers import Numeral, find_numerals

_BOLD = re.compile(r"\*\*([^*\n]{1,80})\*\*")
_LONGEST_SENTENCE = 1000


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE | re.MULTILINE)


# What stands just before a number.
_DENIED = _pattern(
    rf"(?:{NOT}|n't(?: be)?|\b(?:more|less|fewer|greater|rather) than|instead of) ?\**$"
    r"|\b[a-z] ?[<>≤≥≠] ?$|\bconfidence\W{1,4}$"
    r"|\b(?:twice|(?:half|third|quarter|square|root) of) $|(?:^|\bis |\bbe )(?:over|under) $"
)
_RESULT = _pattern(
    r"(?:[=≈:是为為]|等于"
    r"|\b(?:is|are|was|were|be|equals?|gives|get|total of|comes? to|leav(?:es|ing)))"
    r"(?: (?:about|approximately|exactly|only|still|now))?[ *]*$"
)
_CIRCUMSTANCE = _pattern(
    r"\b(?:in|over|for|after|before|per|(?<!total )of|on|at|from|by|within|across|among|between"
    r"|the|all|each|every|first|last|next|these|those|her|his|their|step|day|week|year"
    r"|(?:in|ex)cluding)(?: \w+ing(?: away| up| out)?)? $"
    r"|\b(?:january|february|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber) $"
    r"|[第每在这這] ?$"
)
_WHOLE = _pattern(r"\d (?:out )?of (?:the|all|these|those) $")  # "22 of the 60" is about 22
# "5 more to reach 20" is about 5, but "add 5 to get 20" and "has to pay 20" are about 20.
_PURPOSE = _pattern(
    r"\b(?!(?:ha[sd]|have|needs?|wants?|going|able|up|down|equal)\b)\w+ to "
    r"(?!(?:get|give|obtain|find|yield|about|around|just|only|exactly|approximately) (?!to))"
    r"[a-z]+(?: to| a| an)? $"
)
_TERM_BEFORE = re.compile(r"(?<![\w'/])\d{0,9}[b-z](?: ?\+ ?| [-*×] )$")  # x + 1
_CHANGE = _pattern(r"\b(?:[a-z]+ed|rose|fell|grew|went|goes|rises|falls|grows|drops) from $")
# What stands just after one.
_DISMISSED = _pattern(
    r"\** (?:sure|certain|confident|decimal places?|significant"
    r"|(?:more|less|fewer) than (?:that|this)"
    rf"|(?:is|was|would be) (?:too|wrong|incorrect))\b|\** ?{IS_WRONG}"
)
_TERM_AFTER = re.compile(r"(?: ?\+ ?| [-*×] )[b-z]\b(?![-'])")
_SPAN_OF_TIME = re.compile(r" ?个?(?:[天周月年]|小时|分钟|星期)[内后中里]")
_UNIT = _pattern(
    r" (second|minute|hour|day|week|month|year|cent|dollar|inch|f(?:oo|ee)t|yard|ounce|pound"
    r"|(?:kilo|centi|milli)?(?:met(?:er|re)|gram|lit(?:er|re))|[kcm]?m|k?g)(?:e?s)?\b"
)
# What stands between two numbers.
_ALTERNATIVE = _pattern(
    rf"(?: [^\W\d]+|[^\x00-\u052f]{{1,2}})?[ ,(*]*(?:{OR}|\b(?:maybe|perhaps|possibly))"
    r"(?: (?:maybe|perhaps|possibly|about))?[ *]*(?:[a-z] ?= ?)?"
)
_BOTH = _pattern(rf" ?{AND} ?")
_RANGE = _pattern(r"-| to ")
_OPERATOR = _pattern(r"[ )]*(?:[-+*×x÷/]|plus|minus|times|(?:divided|multiplied) by)(?: the)?[ (]*")
_ALONE = _pattern(r"[* ]*(?:\.?\n|\. |,? because |(?: [a-z]+){1,2}[.*]*\n\n)")
_FILLER = _pattern(
    r"(?:\W|\b(?:about|approximately|exactly|simply|just|therefore|thus|indeed|either|between"
    r"|probably|[a-z](?= ?=))\b)*"
)
_EXPLANATION = _pattern(
    rf",? \(?(?:{BECAUSE}|(?:which|who|given|assuming|if|when|where|while|whereas)\b)|; |, 其中"
)
# A clause that only sets a limit or a time: "4 days before the fee passes $30".
_LIMIT = _pattern(
    r" (?:(?:before|after) (?:s?he|they|it|we|you|[a-z]+ing)|before (?:the|his|her|their)"
    r"|until|unless|without|so that)\b(?:(?!, | and | so | but )[^=])*+(?!=)|才能[^,=]*+(?!=)"
)
_THEREFORE = _pattern(r", (?:(?:and )?(?:so(?! that)|therefore|thus|hence)\b|所以|因此)")
_HEADING = _pattern(
    r"\A[-*•#\d.) ]{0,6}?\*\*[^\W\d][^*\n]{0,80}(?::\*\*|\*\*(?= ?[-:=—]| (?:is|are) ))"
)
_ASIDE = _pattern(r"(?<=[\w%*]) \((?!or\b)[^()]{0,200}\)(?! ?[-+*×÷/=])")
_AFTERTHOUGHT = _pattern(
    r"(?:^|(?<=\. ))[*#( ]{0,6}(?:note|verification|I hope|let me know|feel free"
    r"|(?:(?:let's|let me|to|we can) )?(?:double-)?(?:check|verify))\b"
)
_STEP_NUMBER = _pattern(r"^[*# ]{0,6}(?:step \d{1,2}\b|\d{1,2}[.)](?= \S))")
_STEPS_IN_LINE = _pattern(
    r"\A(?:\d[.)] \*\*[^\W\d][^*\n]{0,80}(?::\*\*|\*\*:) .*="
    r"|1[.)] \*\*[^\W\d].*\d|1[.)] .*[.:;] 2[.)] \S)"
)
_STEP_IN_LINE = _pattern(r"(?:\A|(?<=[.:;] ))\d{1,2}[.)] (?=\**[^\W\d])")
_CONCLUSION = _pattern(r"\A\W*(?:so|therefore|thus|hence|in total|altogether)\b")
_NO_RESULT = _pattern(
    r"\?$|\A\W*(?:the (?:question|problem) (?:asks|is asking|wants)|you(?:'re| are)? ask)[^=:]*$"
    r"|\b(?:need|have) to (?:multiply|divide|add|subtract)\b(?!.*(?:[=:]|\b(?:get|gives?|is)\b))"
)


class NumberOptions(BaseModel):
    tolerance: float = Field(default=0, ge=0, allow_inf_nan=False)


def number(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the number that the reply gives as its answer equals the target."""
    target = _read_target(test.target)
    tolerance = read_options(test, NumberOptions, or_warn=True).tolerance if test.options else 0
    answer, how = read_number(reply)
    right = answer.equals(target, Fraction(str(tolerance)))
    within = f"within {tolerance:g} of " if tolerance else ""
    why = f"{how} {answer.text[:80]}, {'which is' if right else 'not'} {within}{test.target}"
    return make_grade(right, answer.text, why)


def read_number(reply: ScoredReply) -> tuple[Numeral, str]:
    """Return the reply's answer, and how it was given."""
    return read_answer(reply._replace(text=in_english_digits(reply.text)), _NumberReader())


@lru_cache(maxsize=4096)
def _read_target(target: str) -> Numeral:
    text = plain(target).strip().removeprefix("+")
    for numeral in find_numerals(text):
        if numeral.text == text and numeral.value is not None:
            return numeral
    raise BadTest(
        f"the target {target[:80]!r} is not a number.",
        "Write it like 18, -2.5, 1,250 or 3/4, with a decimal point and no unit, "
        "or use another scorer.",
    )


class _NumberReader:
    def stated(self, statement: AnswerStatement) -> Numeral | None:
        clause = _main_clause(statement.sentence)
        numerals = _candidates(clause)
        if not numerals:
            return None
        leads = _FILLER.fullmatch(clause, 0, numerals[0].start)
        if leads and "=" not in clause[numerals[0].end :]:
            return _as_percentage(_pick_number(numerals[0], numerals, clause), statement.sentence)
        return None if statement.opens_working else _result_of(clause)

    def opening(self, text: str) -> Numeral | None:
        text = _strip_numbering(text).lstrip("* ")
        first = next(iter(find_numerals(text[:100])), None)
        return first if first and first.start == 0 and _ALONE.match(text, first.end) else None

    def concluded(self, text: str) -> Numeral | None:
        parts = _AFTERTHOUGHT.split(_strip_numbering(text), maxsplit=1)
        if len(parts) > 1 and _CONCLUSION.match(sentences(text)[-1]):
            parts.reverse()
        for part in parts:
            for sentence in reversed(sentences(part)):
                if _NO_RESULT.search(sentence[-_LONGEST_SENTENCE:]):
                    continue
                if result := _result_of(sentence):
                    return result
        return None

    def same(self, one: Numeral, other: Numeral) -> bool:
        return one.equals(other)

    def alone(self, text: str) -> Numeral | None:
        return next((n for n in find_numerals(text[:600]) if n.text == text.strip()), None)


def _strip_numbering(text: str) -> str:
    """Drop the numbers of steps and list items. A lone "18. " is no list, but an answer."""
    if _STEPS_IN_LINE.match(text):
        text = _STEP_NUMBER.sub("", _STEP_IN_LINE.sub("", text))
    return _STEP_NUMBER.sub("", text) if len(_STEP_NUMBER.findall(text)) > 1 else text


def _main_clause(sentence: str) -> str:
    """Drop asides, and the explanation that follows a number."""
    sentence = _ASIDE.sub("", sentence)
    digit = re.search(r"\d", sentence)
    explanation = digit and _EXPLANATION.search(sentence, digit.end())
    return sentence[: explanation.start()] if explanation else sentence


def _candidates(clause: str) -> list[Numeral]:
    numerals = [
        n
        for n in find_numerals(clause)
        if not _follows(_DENIED, n, clause) and not _DISMISSED.match(clause, n.end)
    ]
    # "One" is as often a pronoun, and other words count only where there are no digits.
    return [n for n in numerals if not n.in_words] or [
        n
        for n in numerals
        if n.text.lower() != "one"
        or n.text == clause.strip(" .*")
        or (_follows(_RESULT, n, clause) and not clause.startswith(" of", n.end))
    ]


def _result_of(sentence: str) -> Numeral | None:
    """Return the number that a sentence is about, rather than those that it mentions in passing."""
    sentence = sentence[-_LONGEST_SENTENCE:]
    if (heading := _HEADING.match(sentence)) and re.search(r"\d", sentence[heading.end() :]):
        is_result = re.search(r"(?:[=:]|\bis) ?[-\d.,]+[^:]*\*\*$", heading[0])
        sentence = sentence if is_result else sentence[heading.end() :]
    clause = _ASIDE.sub("", sentence)
    main = _main_clause(sentence)
    if not re.search(r"[=≈]|, (?:so|then)\b", clause[len(main) :]) or re.search("[=≈]", main):
        clause = main
    *premises, outcome = _THEREFORE.split(clause)
    if premises and any(not _follows(_CIRCUMSTANCE, n, outcome) for n in _candidates(outcome)):
        clause = outcome
    if not (numerals := _candidates(clause)):
        clause = sentence.rpartition("; ")[2]  # "20 is wrong; it should be 25"
        numerals = _candidates(clause) if clause != sentence else []
    bold = [span.span() for span in _BOLD.finditer(clause)]
    central = [
        n
        for n in numerals
        if not (_follows(_CIRCUMSTANCE, n, clause) or _SPAN_OF_TIME.match(clause, n.end))
    ]
    if central and (limit := _LIMIT.search(clause, central[0].end)):
        numerals = [n for n in numerals if not limit.start() <= n.start < limit.end()]
        central = [n for n in central if n in numerals]
    ranks = (
        [n for n in numerals if any(start <= n.start < end for start, end in bold)],
        [n for n in numerals if _follows(_RESULT, n, clause)],
        [n for n in central if not _follows(_PURPOSE, n, clause)],
        central,
        [n for n in numerals if not _follows(_WHOLE, n, clause)],
        numerals,
    )
    best = next((rank[-1] for rank in ranks if rank), None)
    return best and _as_percentage(_pick_number(best, numerals, clause), sentence)


def _as_percentage(answer: Numeral, sentence: str) -> Numeral:
    """Return the 60% of "0.6, or 60%", since it stands for both."""
    if answer.is_percentage or not re.search(r"%|per ?cent", sentence):
        return answer
    same = (n for n in find_numerals(sentence) if n.is_percentage and n.value)
    return next((n for n in same if n.value == 100 * (answer.value or 0)), answer)


def _pick_number(answer: Numeral, numerals: list[Numeral], clause: str) -> Numeral:
    """Return the answer, unless it is one of several on offer or part of an unfinished sum."""
    if _follows(_TERM_BEFORE, answer, clause) or _TERM_AFTER.match(clause, answer.end):
        raise NoAnswer(f"its {answer.text} is part of an expression with an unknown")
    for left, right in pairwise(numerals):
        if answer not in (left, right):
            continue
        between = clause[left.end : right.start]
        units = [_UNIT.match(clause, numeral.end) for numeral in (left, right)]
        if units[0] and units[1] and units[0][1] != units[1][1]:
            if clause[units[0].end() : right.start] in (" ", " and ", ", "):
                raise NoAnswer(f"it gives two units: {clause[left.start : units[1].end()]}")
            continue  # "90 minutes, or 1.5 hours" is one answer
        is_last = not clause[right.end :].strip(" .*。")
        is_hedge = (
            _ALTERNATIVE.fullmatch(between)
            or (_RANGE.fullmatch(between) and not _follows(_CHANGE, left, clause))
            or (_BOTH.fullmatch(between) and (is_last or "between" in clause.lower()))
            or (between == ", " and not re.match(r" (?!or |and )\w", clause[right.end :]))
        )
        if is_hedge and not left.equals(right):
            raise NoAnswer(f"it does not choose between {left.text} and {right.text}")
        is_share = between == " of " and left.is_percentage and is_last and answer == left
        if _OPERATOR.fullmatch(between) or (is_share and not left.start):
            raise NoAnswer(f"it ends on {clause[left.start : right.end]}, not on a number")
    return answer


def _follows(lead: re.Pattern[str], numeral: Numeral, clause: str) -> bool:
    return bool(lead.search(clause, max(0, numeral.start - 30), numeral.start))
