"""Finds where a reply commits to an answer, whatever kind of answer it is.

The last statement ("the answer is…", a box) counts, unless the reply takes it back. Only a finished
reply without one is searched for a conclusion. Statements are read through a window of fixed size,
which keeps the time linear.
"""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple, Protocol, TypeVar

from whybench.scoring.languages import ANSWER, BECAUSE, CANNOT_TELL, IS, NOT, PICKS
from whybench.scoring.latex import ANSWER_CLOSES, ANSWER_OPENS, plain
from whybench.scoring.scorer import NoAnswer, ScoredReply

Value = TypeVar("Value")
_WINDOW = 300
_MAX_STATEMENTS = 50  # a reply with more is in a loop
_CUE = re.compile(
    r"""
    (?![ ]|(?<=[a-z])[a-z])  # spares most characters a trial of every cue
    (?:
      (?P<box> ⟦[^⟦⟧]{1,300}⟧ (?:[ ,]{0,3}(?:or|and|,)[ ]{0,2}⟦[^⟦⟧]{1,300}⟧){0,9} )
      # GSM8K's two markers, but neither a Markdown heading nor the first of some options
    | (?<!\#)\#{4}(?=[ ]?[^\sa-z\#*]{1,40}(?<![.):])(?:[ ][a-z]{1,20})?[ .]{0,2}$)
    | ^(?-i:A):(?=[ ]?-?[\d.])(?!(?s:.){0,300}?^B:)
    | (?: (?<![a-z])(?:answer|(?:correct|right|best|final|my)[ ](?:option|choice|letter|result))\b
          (?: (?:[ ](?:to|for|here)\b[^\n:]{0,80}?)? [*" ]{1,3}
              (?:is|(?:would|should|must|will|(?:seems|appears|has)[ ]to)[ ]be)\b
            | (?=[*" ]{0,3}[:=：]|\**$) (?P<label>) )
        | <ANSWER>
          # "correcta", "à la question"; but no letter, which it would then be about
          (?: [ ] (?!<NOT>|<IS>|(?:no|non|n'est|in(?:corr|exact)\w*|errada|sbagliata)\b)
              (?-i:[^\s\dA-Z(:：*,.]{1,12}+) ){0,4}
          (?: [*" ]{0,3} <IS>
            | (?=[*" ]{0,3}[:=：】\]—]|\**$) (?P<other_label>) [*】\]]{0,3} (?:[ ]?—)?
            # Many languages have no "is", or put it last.
            | (?=[ *(-]{0,4}(?:\d{1,12}|(?-i:[A-Z]))[)*]{0,3}
                 (?:[.。]?$|[.。][ ]|'[dt]|[ ](?:है|ہے|است))) )
        | <PICKS> (?=[ *(:]{0,3}(?-i:[A-Z])) )
      (?: [*" ]{0,3}[:=：] )? )
    """.replace("<ANSWER>", ANSWER)
    .replace("<NOT>", NOT)
    .replace("<IS>", IS)
    .replace("<PICKS>", PICKS),
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_LEAD_IN = re.compile(r'[\s:*"]{0,20}')
_SENTENCE_END = re.compile(r"[.!?](?=[*\"']{0,3}\s)|(?<!\d)[.!?]$|[\n。।]|\"(?=, ?\"|\})")
_CLAUSE_END = re.compile(rf",? (?:{BECAUSE}|which) ")
_TAGGED = re.compile(
    rf"(?:{ANSWER_OPENS})((?:(?!{ANSWER_OPENS}|{ANSWER_CLOSES}).)*+)({ANSWER_CLOSES}|\Z)", re.DOTALL
)
_PROSE = re.compile(r"\S\s*+\n\s*+\S|\\boxed|(?: \S++){4}|[^\x00-\u052f]{6}")
_NO_VALUE = re.compile(r"(?:unknown|undetermined|indeterminate|n/a|null)\W*$", re.IGNORECASE)
_LINE_ABOVE = re.compile(r"^answer: ?(.{1,20})\n+answer: ?\Z", re.IGNORECASE | re.MULTILINE)
_NEXT_QUESTION = re.compile(r"\n[*# ]{0,6}(?:Question|Q|Problem|User)(?: \d{1,3})?\**:")
# An answer that is put in another's mouth, or called wrong.
DISOWNED = re.compile(
    r"(?=n't|\b[imnpstw])(?:(?:n't|\bnot) (?:think|believe)(?: that)? the|\b(?:wrong|incorrect"
    r"|tempting|naive|intuitive)"
    r"|\b(?:many|some|people|students|(?:might|may|tempted to|tempting to))"
    r" (?:say|think|assume|believe|guess)(?: that)? the)"
    r" answer (?:is|would be)(?:[^.,;\n]|\.\d){0,100}",
    re.IGNORECASE,
)
SUPPOSITION = re.compile(
    r"\b(?:(?:if|whether) (?:the|my)|your|their|previous) answer"
    r"|\b(?:if|had|otherwise|without)\b[^.\n]* answer would be$",
    re.IGNORECASE,
)
RETRACTION = re.compile(
    r"\b(?:(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))"
    r"|I (?:made (?:a mistake|an error)|was wrong|misread|miscounted|forgot|meant)"
    r"|oops|my mistake"
    r"|no,? wait|wait,? no|scratch that|on second thoughts?"
    r"|actually,?(?: no\b|(?= it(?:'s| is| should be))))|\bcorrection:",
    re.IGNORECASE,
)
DOUBT = re.compile(
    r"\b(?:wait|hmm+|actually|hold on|let me (?:recalculate|recompute|recount|reconsider|redo))\b",
    re.IGNORECASE,
)
CONFIRMATION = re.compile(
    r"\b(?:check|verif|confirm|match|yes\b|indeed|correct\b|right\b|still\b)", re.IGNORECASE
)
NEW_CONCLUSION = re.compile(r"\W*(?:so|therefore|thus|hence|it should be)\b", re.IGNORECASE)
# Its one group that matched is a second answer on offer.
RIVAL = re.compile(
    r"(?:\b(?:could|might|may) (?:also|equally|just as well) be|\b(?:alternatively|or),?"
    r" (?:it|the answer) (?:could|might|may) be) ((?:[^.,;\n]|[.,]\d){1,40})"
    r"|(\S{1,20}) (?:is|would be|could be) (?:also|equally) (?:possible|plausible|correct|valid)"
    r"|\A[^\n.]{1,40} if [^\n.]{1,100} (?:and|but|or) (\S{1,20}) (?:if|otherwise)\b",
    re.IGNORECASE,
)
ABSTENTION = re.compile(
    r"(?:\b(?:cannot|can't|unable to|impossible to|not possible to|no way to) (?:be )?"
    r"(?:determine|tell|say|know|answer|calculate|solve)|\b(?:not enough|insufficient) information"
    rf"|(?:n't|\bnot) have enough information|\bI (?:don't|do not) know|{CANNOT_TELL})"
    r"(?!.*\b(?:but|so|however)\b)",
    re.IGNORECASE,
)


class AnswerStatement(NamedTuple):
    sentence: str  # from just after the cue
    onward: str  # the same, and some of what follows
    opens_working: bool  # a bare "Answer:" may introduce the working, not its result


class AnswerReader(Protocol[Value]):
    """Reads one kind of answer. Each method gives None for no answer and raises for a hedge."""

    def stated(self, statement: AnswerStatement) -> Value | None: ...

    def opening(self, text: str) -> Value | None:
        """Return an answer that stands by itself before anything else."""

    def concluded(self, text: str) -> Value | None: ...

    def same(self, one: Value, other: Value) -> bool: ...

    def alone(self, text: str) -> Value | None:
        """Return an answer that is all of the text."""


def read_answer(
    reply: ScoredReply, reader: AnswerReader[Value], *, abstaining: Container[Value] = ()
) -> tuple[Value, str]:
    """Return the answer, and how it was given. `abstaining` answers say that none can be known."""
    reply = within_tags(reply)
    text = _own_turn(DISOWNED.sub("", plain(reply.text)).replace(". Or ", " or "))
    if reply.strict:
        return _marked_answer(text, reply.finished, reader)
    for statement, end in _statements_from_last(text, reply.finished):
        if (value := reader.stated(statement)) is not None:
            _refuse_rivals(value, text, end, reader)
            return _unless_retracted((value, "stated"), text[end:], reply.finished, reader)
        _refuse_abstention(statement.sentence, text, end, reader)
    if (value := reader.opening(text + "\n" if reply.finished else text)) is not None:
        _refuse_rivals(value, text, 0, reader)
        return _unless_retracted((value, "the reply starts with"), text, reply.finished, reader)
    if reply.finished and (value := reader.concluded(text)) is not None:
        closing = [sentence[-_WINDOW:] for sentence in sentences(text)[-3:]]
        last = closing[-1]
        if _ends_abstaining(closing, reader) and value not in abstaining:
            raise NoAnswer("it says that it cannot answer")
        if any(_find_offered(last, reader)):
            raise NoAnswer("it offers more than one answer")
        return _after_doubt((value, "concluded"), text, reader)
    raise NoAnswer("no answer is given")


def sentences(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"[ \n。।](?<![^.!?] )", text) if part.strip()]


def within_tags(reply: ScoredReply) -> ScoredReply:
    """Narrow a reply to the prose in its last <answer> tags. A bare answer in them is a box."""
    *_, last = None, *_TAGGED.finditer(reply.text)
    if not last or not last[1].strip() or RETRACTION.search(reply.text, last.end()):
        return reply
    is_prose = _PROSE.search(last[1]) or _CUE.search(last[1])
    if not is_prose or (reply.strict and not _CUE.search(plain(last[1]))):
        return reply
    return reply._replace(text=last[1].strip(), finished=reply.finished or bool(last[2]))


def after_last_statement(text: str, *, strict: bool) -> str | None:
    """Return what follows the last "Answer:" or, unless strict, "the answer is"."""
    cues = [cue for cue in _CUE.finditer(text) if not strict or _is_mark(cue)]
    return text[cues[-1].end() :] if cues else None


def _is_label(cue: re.Match[str]) -> bool:
    return cue["label"] is not None or cue["other_label"] is not None


def _is_mark(cue: re.Match[str]) -> bool:
    return bool(cue["box"]) or _is_label(cue) or cue[0] == "####"


def _refuse_abstention(stated: str, text: str, start: int, reader: AnswerReader[Value]) -> None:
    """Refuse a reply whose stated answer is that there is none, unless it goes on to find one."""
    if ABSTENTION.search(stated) or _NO_VALUE.match(stated):
        rest = text[start + len(stated) :]
        if _is_field(text, start) or reader.concluded(rest[-_WINDOW:]) is None:
            raise NoAnswer("it says that it cannot answer")


def _ends_abstaining(closing: list[str], reader: AnswerReader[Value]) -> bool:
    return any(
        ABSTENTION.search(sentence) and reader.concluded("\n".join(closing[at + 1 :])) is None
        for at, sentence in enumerate(closing)
    )


def _marked_answer(text: str, finished: bool, reader: AnswerReader[Value]) -> tuple[Value, str]:
    """Extract strictly: only the last box, label or ####, or else the whole reply."""
    marks = list(filter(_is_mark, _CUE.finditer(text)))
    for statement, end in _statements(marks[-1:], text, finished):
        value = reader.stated(statement._replace(opens_working=True))
        if value is not None and not RETRACTION.search(text, end):
            _refuse_rivals(value, text, end, reader)
            return value, "stated"
    if finished and (value := reader.alone(text.strip().strip("*").rstrip(".*"))) is not None:
        return value, "replied"
    raise NoAnswer("strict extraction needs a marked answer, or a reply that is only the answer")


def _own_turn(text: str) -> str:
    """Cut off a question that the model made up and answered after its own turn."""
    answered = _NEXT_QUESTION.search(text) and _CUE.search(text)
    question = answered and _NEXT_QUESTION.search(text, answered.end())
    return text[: question.start()] if question else text


def _statements_from_last(text: str, finished: bool) -> Iterator[tuple[AnswerStatement, int]]:
    """Yield each statement and its start. Suppositions ("it would be 5 if…") come last."""
    cues = list(_CUE.finditer(text))[::-1]
    return _statements(sorted(cues[:_MAX_STATEMENTS], key=_is_supposition), text, finished)


def _statements(
    cues: list[re.Match[str]], text: str, finished: bool
) -> Iterator[tuple[AnswerStatement, int]]:
    for cue in cues:
        if cue["box"]:
            content = re.sub("[⟦⟧\n]", " ", cue["box"]).strip()
            yield AnswerStatement(content, content, opens_working=False), cue.end()
            continue
        lead_in = _LEAD_IN.match(text, cue.end())
        start = lead_in.end() if lead_in else cue.end()
        if statement := _statement(cue, text[start : start + _WINDOW], finished):
            yield statement, start


def _statement(cue: re.Match[str], window: str, finished: bool) -> AnswerStatement | None:
    # Of a sentence that was cut off, only a whole clause is safe to read.
    end = _SENTENCE_END.search(window) or (None if finished else _CLAUSE_END.search(window))
    if (end and end[0] == "?") or not (end or finished):
        return None
    sentence, rest = (window[: end.start()], window[end.start() :]) if end else (window, "")
    is_bare_label = _is_label(cue) and not re.search("(?i)final|最终", _up_to(cue, 6))
    goes_on = not finished or "=" in rest or bool(re.search(r"\w", rest.partition("\n\n")[0]))
    opens_working = is_bare_label and goes_on and not _is_field(cue.string, cue.end())
    return AnswerStatement(sentence, window, opens_working)


def _is_field(text: str, start: int) -> bool:
    """Say whether a value of a JSON object starts here."""
    return '":' in text[max(0, start - 5) : start]


def _is_supposition(cue: re.Match[str]) -> bool:
    clause = re.split(r"[.!?] |\n", _up_to(cue, 120))[-1]
    return not cue["box"] and bool(SUPPOSITION.search(clause))


def _up_to(cue: re.Match[str], characters_before: int) -> str:
    return cue.string[max(0, cue.start() - characters_before) : cue.end()]


def _refuse_rivals(value: Value, text: str, start: int, reader: AnswerReader[Value]) -> None:
    """Refuse an answer that is hedged by another, offered just after or listed just before it."""
    rivals = list(_find_offered(text[start : start + _WINDOW], reader))
    if above := _LINE_ABOVE.search(text, max(0, start - 60), start):
        rivals.append(reader.alone(above[1]))
    if any(rival is not None and not reader.same(value, rival) for rival in rivals):
        raise NoAnswer("it offers more than one answer")


def _find_offered(text: str, reader: AnswerReader[Value]) -> Iterator[Value | None]:
    for rival in RIVAL.finditer(text):
        words = next(filter(None, rival.groups()))
        yield reader.stated(AnswerStatement(words, words, opens_working=True))


def _unless_retracted(
    answer: tuple[Value, str], rest: str, finished: bool, reader: AnswerReader[Value]
) -> tuple[Value, str]:
    *before, after = RETRACTION.split(rest)
    if not finished and (before or DOUBT.search(rest)):
        raise NoAnswer("the model was still reconsidering its answer")
    if not before:
        return _after_doubt(answer, rest, reader)
    if (value := reader.concluded(after)) is None:
        raise NoAnswer("it takes its answer back and gives no other")
    return value, "corrected itself to"


def _after_doubt(
    answer: tuple[Value, str], rest: str, reader: AnswerReader[Value]
) -> tuple[Value, str]:
    """Return the answer after a "wait", which replaces the first unless it only checks it."""
    later = sentences(rest)
    if not any(DOUBT.match(sentence.lstrip("*( ").removeprefix("But ")) for sentence in later):
        return answer
    if NEW_CONCLUSION.match(later[-1]) or not CONFIRMATION.search(rest):
        value = reader.concluded(later[-1])
        if value is not None and not reader.same(answer[0], value):
            return value, "corrected itself to"
    return answer
