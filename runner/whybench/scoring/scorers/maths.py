"""The `math` scorer. We find the expression, and math-verify compares it with the target."""

import re
import unicodedata
from importlib.util import find_spec

from whybench.errors import BadTest, to_install
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.answer_statements import RETRACTION, after_last_statement, within_tags
from whybench.scoring.languages import OR
from whybench.scoring.latex import ANSWER_CLOSES, ANSWER_OPENS, HYPHENS
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade
from whybench.scoring.scorers.answer import answer as text_answer
from whybench.scoring.scorers.number import read_number
from whybench.scoring.time_limit import run_limited

COMPARISON_LIMIT_S = 10.0
_LONGEST = 1000
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"\\.|[{}]")
_TAGGED = re.compile(rf"(?:{ANSWER_OPENS})\s*+(.{{1,{_LONGEST}}}?)(?:{ANSWER_CLOSES})", re.DOTALL)
_WORDS = re.compile(r"\\text\{ ?([A-Za-z]{2,}(?: [A-Za-z]+)*) ?\}")
_FORMULA = re.compile(
    r"\$\$([^$]{1,1000})\$\$|(?<!\\)\$([^$\n]{1,1000})\$|\\\((.{1,1000}?)\\\)|\\\[(.{1,1000}?)\\\]",
    re.DOTALL,
)
_FUNCTION = r"(?:sqrt|sin|cos|tan|log|ln|exp|pi)"
_PROSE = re.compile(
    rf"(?<![\\a-z{{])(?!{_FUNCTION}\b)(?:[a-z]{{4,}}|or|the|not|is|no)\b(?!}})"
    r"|[\u0400-\u1fff\u3040-\ud7af]",
    re.IGNORECASE,
)
_SENTENCE_END = re.compile(r"(?<![:\n])\n\n|。|(?:\.\s|\n)\s{0,9}(?=[A-Z][a-z ])")
_PLEASANTRY = re.compile(r"\W*(?:let me know|I hope|hope th|feel free)|\W*$", re.IGNORECASE)
_IS = re.compile(r"\b(?:is|are|equals?|be)\b(?: (?:equal to|exactly|simply|therefore|thus))?[:\s]*")
_ASIDE = re.compile(r",? (?:which|when|where|because|since|as|at|for)\b[^,]*")
_UNSURE = re.compile(rf"\b(?:not|than|[Ii]f|least|most)\b|n't|\?|(?<=\s){OR}(?=\s)|或")
_UNIT = re.compile(r"(?: (?!pi\b)[A-Za-z]{2,}\b)+$")
_SYMBOLIC = re.compile(r"[\\^√π(²³]|(?<![\w'’])[b-z]\b|\b[Ii]f\b")
_SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻ⁿ", "0123456789-n")
_COMMANDS = {
    "π": "pi",
    "θ": "theta",
    "α": "alpha",
    "β": "beta",
    "∞": "infty",
    "∅": "emptyset",
    "×": "times",
    "·": "cdot",
    "⋅": "cdot",
    "÷": "div",
    "±": "pm",
    "∪": "cup",
    "∩": "cap",
    "≤": "le",
    "≥": "ge",
    "≠": "ne",
    "∈": "in",
}
_SYMBOLS = HYPHENS | str.maketrans(
    {sign: f"\\{name} " for sign, name in _COMMANDS.items()} | {"°": r"^\circ ", "，": ","}
)
_RADICAND = r"(?:\(([^()]*)\)|\{([^{}]*)\}|([\d.]+|[a-z]|\\pi))"
_ORDINAL = re.compile(
    r"(?<=\d)\^?(\{)?(?:\\(?:text|mathrm)\{ ?(?:st|nd|rd|th)\}|st|nd|rd|th)(?(1)\})"
)
_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}\b)")
_ALTERNATIVE = re.compile(r"[\s$,(\\)]*(?:\\text\{ ?)?(?:or|maybe|perhaps|possibly)\b", re.I)
_JOINED = re.compile(r"[\s$,\\()]*(?:(?:\\text\{ ?)?(?:and|or)[ }]*)?[\s$\\(]*(?:[a-z] ?= ?)?")


def maths(test: Test, reply: ScoredReply) -> Grade:
    """Say whether the expression that the reply gives as its answer is equivalent to the target."""
    if find_spec("math_verify") is None:
        raise BadTest(
            "the scorer 'math' needs math-verify, which is not installed.",
            to_install("math"),
        )
    if not test.target.strip():
        raise BadTest("the target is empty.", r"Give an expression, such as \frac{\pi}{2}.")
    boxed = _find_boxed(test.target)
    target = _from_unicode(boxed) if boxed else _as_latex(_FORMULA.sub(_content, test.target))
    if words := _WORDS.fullmatch(target):
        return text_answer(test.but(target=words[1]), reply)
    answer = _THOUSANDS.sub("", _answer(within_tags(reply)))
    if len(answer) > _LONGEST:
        raise NoAnswer(f"its answer is over {_LONGEST} characters long")
    if re.fullmatch(r"\d+(?: +\d+)+", answer):
        raise NoAnswer("it gives several numbers as its answer")  # which math-verify would add up
    slow = f"comparing {answer[:80]} took over {COMPARISON_LIMIT_S:g} s"
    right = run_limited("same_maths", target, answer, limit_s=COMPARISON_LIMIT_S, too_slow=slow)
    if right is None:
        raise NoAnswer(f"{answer[:80]!r} cannot be read as mathematics")
    return make_grade(
        right, answer, f"gave {answer[:80]}, {'which is' if right else 'not'} {target}"
    )


def _answer(reply: ScoredReply) -> str:
    text = reply.text.strip()
    if boxed := _find_boxed(text):
        return _unless_retracted(_from_unicode(boxed), _BOX.split(text)[-1])
    if tagged := list(_TAGGED.finditer(text)):
        answers = {_expression(one[1]) for one in tagged[-2:]}
        if len(answers) == 1 and (answer := answers.pop()):
            return _unless_retracted(answer, text[tagged[-1].end() :])
    if not reply.finished:
        raise NoAnswer("no answer had been boxed")
    stated = after_last_statement(text, strict=reply.strict)
    parts = _SENTENCE_END.split((stated or text).strip("*\n "))
    parts = [part for part in parts if not _PLEASANTRY.match(part[:100])] or [""]
    sentence = parts[0 if stated else -1]
    if stated and (answer := _expression(sentence)):
        return _unless_retracted(answer, stated)
    is_alone = "\n" not in _FORMULA.sub("", text) and not _PROSE.search(_FORMULA.sub("", text))
    if not stated and (is_alone or not reply.strict) and (answer := _expression(sentence)):
        return answer
    if not _SYMBOLIC.search(sentence) and (value := read_number(reply)[0].value) is not None:
        return str(value)
    raise NoAnswer("no single expression is given as the answer")


def _unless_retracted(answer: str, rest: str) -> str:
    if RETRACTION.search(rest):
        raise NoAnswer("it takes its answer back and marks no other")
    return answer


def _find_boxed(text: str) -> str | None:
    """Return the last box. Boxes side by side are one answer, as the roots of an equation are."""
    contents: list[str] = []
    following = None
    for box in list(_BOX.finditer(text))[:-11:-1]:
        end = _closing_brace(text, box.end())
        if end is None or (following and not _JOINED.fullmatch(text, end + 1, following)):
            break
        if not following and _ALTERNATIVE.match(text, end + 1):
            raise NoAnswer("it offers an alternative to its answer")
        contents.insert(0, text[box.end() : end].strip())
        following = box.start()
    return ", ".join(dict.fromkeys(contents)) or None


def _closing_brace(text: str, start: int) -> int | None:
    depth = 1
    for mark in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if not depth:
            return mark.start()
    return None


def _expression(sentence: str) -> str | None:
    """Return what a sentence says that something is, or else its one formula or bare expression."""
    if len(sentence) > 3 * _LONGEST:
        return None
    # A formula's own words and commas must not be taken for the sentence's.
    prose = _FORMULA.sub(lambda formula: "§" * len(formula[0]), sentence)
    formulas = list(_FORMULA.finditer(sentence))
    bare = sentence.strip("*`. \n")
    if not (formulas or _PROSE.search(bare) or "\n" in bare):
        return _as_latex(bare) or None
    if first := _IS.search(prose):
        rest = _ASIDE.sub(_blank_after_value, prose[first.end() :])
        prose = prose[: first.end()] + rest
        *earlier, last = _IS.finditer(prose)
        is_one_of_two = earlier and re.match(r"\S+,? and ", prose[earlier[-1].end() :])
        if is_one_of_two or _UNSURE.search(prose[last.end() :]) or re.search(r"\b[Ii]f\b", prose):
            return None
        if value := _value_at(sentence, prose, last.end()):
            return value
    if len(formulas) != 1 or _UNSURE.search(prose):
        return None
    formula, numbers = _content(formulas[0]), re.findall(r"(?<![\w.])-?\d[\d,./]*(?<![,.])", prose)
    if numbers and not re.search(r"[\d=]", formula):  # it only names a thing: "$p$ has 3 roots"
        return None if numbers[1:] else numbers[0]
    return _as_latex(formula)


def _blank_after_value(aside: re.Match[str]) -> str:
    """Blank out a clause that explains a value. One before the last "is" belongs to the subject."""
    follows_value = re.search(r"[§\d)*]$", aside.string[: aside.start()][-1:])
    is_subject = not aside[0].startswith(",") and len(_IS.findall(aside[0])) > 1
    return " " * len(aside[0]) if follows_value and not is_subject else aside[0]


def _value_at(sentence: str, prose: str, start: int) -> str | None:
    """Return the expression with which a sentence ends from there, but for a unit."""
    rest = _UNIT.sub("", prose[start:].rstrip("*.! \n"))
    value = sentence[start : start + len(rest)]
    if not re.search(r"[§\d√π]", rest) or _PROSE.search(re.sub(" and ", " ", rest)) or "\n" in rest:
        return None
    if re.search(r"[§\d],? [A-Za-z]{2,3} ", rest.replace(" and ", ", ")):  # "3 in 10"
        return None
    return _as_latex(_FORMULA.sub(_content, value.strip("* ")).replace(" and ", ", "))


def _content(formula: re.Match[str]) -> str:
    return next(filter(None, formula.groups()))


def _as_latex(text: str) -> str:
    """Rewrite plain notation which LaTeX would misread: sqrt(2) as a product, 2^10 as 2 times 0."""
    text = _from_unicode(re.sub(r"(?<!\\)sqrt", "√", text.strip().replace("**", "^")))
    text = re.sub(r"\^(?:\(([^()]*)\)|(-?\d+(?:\.\d+)?))", r"^{\1\2}", text)
    return re.sub(rf"(?<![\\a-z]){_FUNCTION}\b", r"\\\g<0>", text)


def _from_unicode(text: str) -> str:
    """Rewrite what even a box may hold, and LaTeX has no reading of: √2, x⁴, ½, 9th and 2e-3."""
    text = re.sub("[⁰¹²³⁴-⁹⁻ⁿ]+", lambda power: f"^{{{power[0].translate(_SUPERSCRIPTS)}}}", text)
    text = re.sub("[¼-¾⅐-⅞]", _fraction, text.translate(_SYMBOLS))
    text = re.sub(f"√ ?{_RADICAND}", r"\\sqrt{\1\2\3}", text)
    text = re.sub(f"∛ ?{_RADICAND}", r"\\sqrt[3]{\1\2\3}", text)
    text = re.sub(r"^(-?\d+(?:\.\d+)?)[eE]\+?(-?\d+)$", r"\1 \\times 10^{\2}", text)
    return _ORDINAL.sub("", text).strip()


def _fraction(glyph: re.Match[str]) -> str:
    above, below = unicodedata.normalize("NFKC", glyph[0]).split("\u2044")
    return rf"\frac{{{above}}}{{{below}}}"
