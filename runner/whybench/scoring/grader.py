"""Grades a reply by its test's scorers, fresh or stored. To add a scorer, name it in SCORERS."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from string import ascii_uppercase
from typing import Literal

from whybench.chat.prompts import as_shown, right_letter
from whybench.errors import BadTest, Interrupted, suggest
from whybench.records.round import Grade, Test, ToolCall, Trial
from whybench.records.settings import Protocol, Settings
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import NoAnswer, NoGrade, ScoredReply, Scorer
from whybench.scoring.scorers.choice import choice
from whybench.scoring.scorers.code import code
from whybench.scoring.scorers.json_value import json_value
from whybench.scoring.scorers.judge import Judge, judge_reply
from whybench.scoring.scorers.maths import maths
from whybench.scoring.scorers.number import number
from whybench.scoring.scorers.text import contains, exact, recall, regex
from whybench.scoring.scorers.tool_call import tool_call

SCORERS: dict[str, Scorer] = {
    "exact": exact,
    "contains": contains,
    "regex": regex,
    "number": number,
    "choice": choice,
    "json": json_value,
    "math": maths,
    "tool_call": tool_call,
    "code": code,
    "judge": judge_reply,
    "recall": recall,
}


def needs_judge(test: Test) -> bool:
    return "judge" in test.scorers


def needs_sandbox(test: Test) -> bool:
    return "code" in test.scorers


def check_test(test: Test) -> None:
    """Raise BadTest if the test cannot be scored."""
    if test.task or (test.haystack and not test.target):
        return  # its world grades it, or its target has yet to be generated
    if test.measure in ("speed", "likelihood"):
        return  # nothing grades it
    for place, part in enumerate(_parts(test), start=1):
        try:
            _try_scorer(part)
        except BadTest as error:
            error.cause = f"check {place}: {error.cause}" if test.checks else error.cause
            raise


def grade(
    test: Test,
    answer: str,
    *,
    finished: bool,
    calls: Sequence[ToolCall] = (),
    extraction: Literal["lenient", "strict"] = "lenient",
    judge: Judge | None = None,
    sandbox: Sandbox | None = None,
) -> Grade:
    """Grade a reply whose reasoning has been removed. `finished` is False if it was cut off.

    It is `ungraded` if it needs a judge or a sandbox that is not given.
    """
    whole = ScoredReply(answer, finished, tuple(calls), extraction == "strict")
    reply = _up_to_stop(whole, test.stop)
    scorers = SCORERS | {
        "judge": partial(judge_reply, judge=judge),
        "code": partial(code, sandbox=sandbox),
    }
    grades = [_run_scorer(part, reply, scorers) for part in _parts(test)]
    return _weigh(test, grades) if test.checks else grades[0]


def _parts(test: Test) -> list[Test]:
    """Return the test once for each of its checks, as if that were its only scorer."""
    return [
        test.but(**check.model_dump(exclude={"weight"}), checks=()) for check in test.checks
    ] or [test]


def _try_scorer(test: Test) -> None:
    if (name := test.scorer) in ("checks", "task"):
        remedy = "Add it, or use another scorer."
        raise BadTest(f"the scorer {name!r} needs the key {name!r}.", remedy)
    if name not in SCORERS:
        raise BadTest(f"there is no scorer {name!r}.", suggest(name.lower(), SCORERS))
    with suppress(NoAnswer):
        SCORERS[name](test, ScoredReply("", finished=True))


def _run_scorer(test: Test, reply: ScoredReply, scorers: Mapping[str, Scorer]) -> Grade:
    try:
        return scorers[test.scorer](test, reply)
    except NoAnswer as reason:
        why = str(reason) if reply.text.strip() or reply.calls else "the answer is empty"
        if reply.finished:
            return Grade(outcome="unparsed", score=0, answer=None, why=why)
        return Grade(outcome="stalled", score=0, answer=None, why=f"cut off, and {why}")
    except NoGrade as reason:
        return Grade(outcome="ungraded", score=None, answer=None, why=str(reason))
    except Interrupted:
        raise
    except Exception as error:  # a scorer's failure must neither end a round nor count as a zero
        why = f"the {test.scorer} scorer failed: {type(error).__name__}: {error}"
        return Grade(outcome="ungraded", score=None, answer=None, why=why)


def _weigh(test: Test, grades: list[Grade]) -> Grade:
    checks = tuple(grades)
    if pending := next((one for one in grades if one.score is None), None):
        return pending.but(checks=checks)
    read = [one for one in grades if one.outcome == "scored"]
    if not read:
        return grades[0].but(checks=checks)
    pairs = list(zip(test.checks, grades, strict=True))
    earned = sum(check.weight * (one.score or 0) for check, one in pairs)
    return Grade(
        outcome="scored",
        score=earned / sum(check.weight for check in test.checks),
        answer=next((one.answer for one in read if one.answer), None),
        why="; ".join(f"{check.scorer}: {one.why}" for check, one in pairs),
        checks=checks,
    )


def _up_to_stop(reply: ScoredReply, stops: tuple[str, ...]) -> ScoredReply:
    whole = reply.text.replace("\r\n", "\n")
    text = whole.lstrip()
    # The first line keeps its indentation, which is part of a function's body.
    indentation = whole[: len(whole) - len(text)].rpartition("\n")[2]
    if cuts := [text.index(stop) for stop in stops if stop in text]:
        return reply._replace(text=indentation + text[: min(cuts)], finished=True)
    return reply._replace(text=indentation + text)


@dataclass(frozen=True)
class Grader:
    """Without its judge or its sandbox, a test that needs one comes out `ungraded`."""

    settings: Settings
    protocol: Protocol
    judge: Judge | None = None
    sandbox: Sandbox | None = None

    def mark(self, test: Test, answer: str, calls: Sequence[ToolCall], *, finished: bool) -> Grade:
        if test.measure in ("speed", "likelihood"):
            return Grade(outcome="scored", score=None, answer=None, why=f"measures {test.measure}")
        test = as_shown(test, self.protocol)
        # Stop strings are kept from a server where they could fire inside the reasoning.
        test = test.but(stop=(*test.stop, *self.settings.stop)) if self.settings.stop else test
        return grade(
            test,
            answer,
            finished=finished,
            calls=calls,
            extraction=self.protocol.extraction,
            judge=self.judge,
            sandbox=self.sandbox,
        )

    def mark_likeliest(self, test: Test, logprobs: Sequence[Sequence[float]]) -> Grade:
        """Grade by each option's mean over its tokens, so that a long option is not punished."""
        if test.measure:
            return self.mark(test, "", (), finished=True)
        means = [fmean(tokens) for tokens in logprobs]
        if means.count(best := max(means)) > 1:
            return Grade(outcome="unparsed", score=0, answer=None, why="two options are as likely")
        letter = ascii_uppercase[means.index(best)]
        right = right_letter(as_shown(test, self.protocol))
        why = f"the likeliest option, at {best:.3f} a token; the right one is {right}"
        return Grade(outcome="scored", score=float(letter == right), answer=letter, why=why)

    def mark_again(self, test: Test, trial: Trial) -> Trial:
        """Grade a stored trial. One without a readable reply, or that its world graded, stays."""
        if not trial.has_reply or trial.stop_reason == "unparsed" or test.task:
            return trial
        if trial.logprobs:
            return trial.but(**dict(self.mark_likeliest(test, trial.logprobs)))
        # Where another tool does not say that a reply was cut off, it is taken as whole.
        finished = trial.stop_reason in ("stop", None)
        return trial.but(**dict(self.mark(test, trial.reply, trial.calls, finished=finished)))


def regrade(test: Test, settings: Settings, protocol: Protocol, trial: Trial) -> float | None:
    """Return a stored reply's score by this test's scorer, or None if that needs a judge."""
    return Grader(settings, protocol).mark_again(test, trial).score
