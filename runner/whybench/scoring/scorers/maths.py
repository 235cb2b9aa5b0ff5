"""The `math` scorer. We find the expression, and math-verify compares it with the target."""

import re
from importlib.util import find_spec

from whybench.errors import BadTest, to_install
from whybench.records.round import Grade, Test
from whybench.scoring import answer_statements
from whybench.scoring.scorer import NoAnswer, ScoredReply, make_grade
from whybench.scoring.scorers.number import read_number
from whybench.scoring.time_limit import run_limited

COMPARISON_LIMIT_S = 10.0
_LONGEST = 1000
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_BRACE = re.compile(r"\\.|[{}]")
_LABEL = r"\banswer\**\s?:|^####(?!#| ?[A-Z][a-z])"
_STATED = rf"{_LABEL}|\banswer\** is\b:?"
_FORMULA = re.compile(
    r"\$\$([^$]{1,1000})\$\$|(?<!\\)\$([^$\n]{1,1000})\$|\\\((.{1,1000}?)\\\)|\\\[(.{1,1000}?)\\\]",
    re.DOTALL,
)
_FUNCTION = r"(?:sqrt|sin|cos|tan|log|ln|exp|pi)"
_PROSE = re.compile(
    rf"(?<![\\a-z{{])(?!{_FUNCTION}\b)(?:[a-z]{{4,}}|or|the|not|is|no)\b(?!}})", re.I
)
_SENTENCE_END = re.compile(r"\n\n|(?:\.\s|\n)\s*(?=[A-Z][a-z ])")
_SYMBOLIC = re.compile(r"[\\^√π(²³]|(?<![\w'’])[b-z]\b|\b[Ii]f\b")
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
    target = _find_boxed(test.target) or _as_latex(_FORMULA.sub(_content, test.target))
    answer = _THOUSANDS.sub("", _answer(reply))
    if len(answer) > _LONGEST:
        raise NoAnswer(f"its answer is over {_LONGEST} characters long")
    if re.fullmatch(r"\d+(?: +\d+)+", answer):
        raise NoAnswer("it gives numbers side by side")  # which math-verify would add up
    slow = f"comparing {answer[:80]} took over {COMPARISON_LIMIT_S:g} s"
    right = run_limited("same_maths", target, answer, limit_s=COMPARISON_LIMIT_S, too_slow=slow)
    if right is None:
        raise NoAnswer(f"{answer[:80]!r} cannot be read as mathematics")
    return make_grade(
        right, answer, f"gave {answer[:80]}, {'which is' if right else 'not'} {target}"
    )


def _answer(reply: ScoredReply) -> str:
    text = reply.text.strip()
    *before, stated = re.split(_LABEL if reply.strict else _STATED, text, flags=re.I | re.M)
    if boxed := _find_boxed(text):
        return _unless_retracted(boxed, _BOX.split(text)[-1])
    if not reply.finished:
        raise NoAnswer("no answer had been boxed")
    sentence = _SENTENCE_END.split(stated.strip("*\n "))[0 if before else -1]
    if before and (answer := _expression(sentence)):
        return _unless_retracted(answer, stated)
    is_alone = "\n" not in _FORMULA.sub("", text) and not _PROSE.search(_FORMULA.sub("", text))
    if not before and (is_alone or not reply.strict) and (answer := _expression(sentence)):
        return answer
    if not _SYMBOLIC.search(sentence) and (value := read_number(reply)[0].value) is not None:
        return str(value)
    raise NoAnswer("no single expression is given as the answer")


def _unless_retracted(answer: str, rest: str) -> str:
    if answer_statements.RETRACTION.search(rest):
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
    """Return the one formula in a sentence, or the sentence itself if it has no prose."""
    formulas = list(_FORMULA.finditer(sentence))
    if not formulas:
        bare = sentence.strip("*`. \n")
        return None if _PROSE.search(bare) or "\n" in bare else _as_latex(bare)
    prose = _FORMULA.sub(" ", sentence)
    if len(formulas) > 1 or re.search(r"\b(?:not|or|than|[Ii]f)\b|n't|\?", prose):
        return None
    return _as_latex(_content(formulas[0]))


def _content(formula: re.Match[str]) -> str:
    return next(filter(None, formula.groups()))


def _as_latex(text: str) -> str:
    """Rewrite plain notation which LaTeX would misread: sqrt(2) as a product, 2^10 as 2 times 0."""
    text = text.strip().replace("**", "^").replace("π", r"\pi ").replace("−", "-")
    text = text.replace("²", "^2").replace("³", "^3")
    text = re.sub(r"(?:(?<!\\)sqrt|√)(?:\(([^()]*)\)|([\d.]+|[a-z]))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"\^(?:\(([^()]*)\)|(-?\d+(?:\.\d+)?))", r"^{\1\2}", text)
    return re.sub(rf"(?<![\\a-z]){_FUNCTION}\b", r"\\\g<0>", text)
