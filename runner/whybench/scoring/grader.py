"""Grades a reply by its test's scorers, fresh or stored. To add a scorer, name it in SCORERS."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from string import ascii_uppercase
from typing import Literal

from whybench.chat.lm_eval import task_for
from whybench.chat.prompts import as_shown, right_letter
from whybench.errors import BadTest, Interrupted, suggest
from whybench.records.round import Grade, Trial
from whybench.records.settings import Protocol, Settings
from whybench.records.suite import UNSCORED, Message, Test, ToolCall
from whybench.scoring import lm_eval
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import NoAnswer, NoGrade, ScoredReply, Scorer, option_names
from whybench.scoring.scorers.answer import answer as text_answer
from whybench.scoring.scorers.choice import choice
from whybench.scoring.scorers.code import CodeOptions, code
from whybench.scoring.scorers.constraints import ConstraintOptions, constraints
from whybench.scoring.scorers.json_value import JsonOptions, json_value
from whybench.scoring.scorers.judge import Judge, JudgeOptions, judge_reply
from whybench.scoring.scorers.maths import maths
from whybench.scoring.scorers.number import NumberOptions, number
from whybench.scoring.scorers.python import python
from whybench.scoring.scorers.text import SearchOptions, contains, exact, is_negated, recall, regex
from whybench.scoring.scorers.tool_call import CallOptions, tool_call
from whybench.units import count

SCORERS: dict[str, Scorer] = {
    "exact": exact,
    "contains": contains,
    "regex": regex,
    "answer": text_answer,
    "number": number,
    "choice": choice,
    "json": json_value,
    "math": maths,
    "tool_call": tool_call,
    "code": code,
    "judge": judge_reply,
    "recall": recall,
    "constraints": constraints,
    "python": python,
}
# What each scorer reads. Any other option draws a warning.
OPTIONS: dict[str, list[str]] = {
    "contains": option_names(SearchOptions),
    "regex": option_names(SearchOptions),
    "number": option_names(NumberOptions),
    "choice": ["labels"],
    "json": option_names(JsonOptions),
    "tool_call": option_names(CallOptions),
    "code": option_names(CodeOptions),
    "judge": option_names(JudgeOptions),
    "constraints": option_names(ConstraintOptions),
}
_SEE_ALL_TARGETS = ("judge", "python", "constraints")  # the others are tried with each


def needs_judge(test: Test) -> bool:
    return "judge" in test.scorers


def needs_sandbox(test: Test) -> bool:
    return not test.scorers.isdisjoint(["code", "python"])


def check_test(test: Test) -> None:
    """Raise BadTest if the test cannot be scored."""
    if test.task or (test.haystack and not test.target):
        return  # its world grades it, or its target has yet to be generated
    if test.measure in ("speed", "likelihood"):
        return  # nothing grades it
    for turn_number, turn in enumerate(test.by_turn(), start=1):
        if test.turns and turn.scorer == UNSCORED:
            continue
        for place, part in enumerate(turn.by_check(), start=1):
            try:
                _try_scorer(part)
                for target in part.other_targets:
                    _try_scorer(part.but(target=target))
            except BadTest as error:
                where = f"turn {turn_number}: " if test.turns else ""
                error.cause = where + f"check {place}: " * bool(turn.checks) + error.cause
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
        "python": partial(python, sandbox=sandbox),
    }
    grades = [_by_any_target(part, reply, scorers) for part in test.by_check()]
    if not test.checks:
        return grades[0]
    named = enumerate(test.checks, start=1)
    return _weigh(grades, "check", [(f"check {at} ({c.scorer})", c.weight) for at, c in named])


def _by_any_target(test: Test, reply: ScoredReply, scorers: Mapping[str, Scorer]) -> Grade:
    """Grade by the target that settles it: any that is met or, if they are forbidden, found."""
    if not test.other_targets or test.scorer in _SEE_ALL_TARGETS:
        return _run_scorer(test, reply, scorers)
    grades = [_run_scorer(test.but(target=target), reply, scorers) for target in test.targets]
    settling = ("scored", 0 if is_negated(test) else 1)
    settled = [one for one in grades if (one.outcome, one.score) == settling]
    if first := settled or [one for one in grades if one.outcome != "scored"]:
        return first[0]
    return grades[0].but(why="; ".join(list(dict.fromkeys(one.why for one in grades))[:5]))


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


def _weigh(grades: list[Grade], noun: str, parts: Sequence[tuple[str, float]]) -> Grade:
    """Return the weighted mean of grades, given the name and the weight of each."""
    checks = tuple(grades)
    if pending := next((one for one in grades if one.score is None), None):
        return pending.but(checks=checks)
    read = [one for one in grades if one.outcome == "scored"]
    if not read:
        return grades[0].but(checks=checks)
    names, weights = zip(*parts, strict=True)
    earned = sum(weight * (one.score or 0) for weight, one in zip(weights, grades, strict=True))
    failed = [f"{n}: {one.why}" for n, one in zip(names, grades, strict=True) if one.score != 1]
    passed = f"passes {len(grades) - len(failed)} of {count(len(grades), noun)}"
    return Grade(
        outcome="scored",
        score=earned / sum(weights),
        answer=next((one.answer for one in read if one.answer), None),
        why="; falls short on ".join([passed, *failed]),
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
        if task := task_for(test, self.protocol):
            reply = ScoredReply(answer, finished, strict=self.protocol.extraction == "strict")
            scorer = partial(lm_eval.written, task, sandbox=self.sandbox)
            return _run_scorer(test, reply, {test.scorer: scorer})
        return self._mark_shown(as_shown(test, self.protocol), answer, calls, finished)

    def mark_turns(self, test: Test, conversation: Sequence[Message]) -> Grade:
        """Grade a conversation that ends with the test's turns. Each scored turn weighs alike."""
        turns = as_shown(test, self.protocol).by_turn()
        said = conversation[-2 * len(turns) :]
        grades, parts = [], []
        for at, turn in enumerate(turns):
            if turn.scorer != UNSCORED:
                reply, so_far = said[2 * at + 1], turn.but(earlier=(*turn.earlier, *said[: 2 * at]))
                grades.append(
                    self._mark_shown(so_far, reply.content, reply.calls, not reply.cut_off)
                )
                parts.append((f"turn {at + 1}", 1))
        return _weigh(grades, "turn", parts).but(answer=grades[-1].answer)

    def _mark_shown(
        self, test: Test, answer: str, calls: Sequence[ToolCall], finished: bool
    ) -> Grade:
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
        if task := task_for(test, self.protocol):
            return lm_eval.likeliest(task, test, logprobs)
        means = [fmean(tokens) for tokens in logprobs]
        if means.count(best := max(means)) > 1:
            return Grade(
                outcome="unparsed", score=0, answer=None, why="two options are equally likely"
            )
        letter = ascii_uppercase[means.index(best)]
        shown = as_shown(test, self.protocol)
        right = [right_letter(shown.but(target=target)) for target in shown.targets]
        why = f"{letter} is the likeliest option (mean logprob {best:.3f}); "
        why += f"the right one is {' or '.join(right)}"
        return Grade(outcome="scored", score=float(letter in right), answer=letter, why=why)

    def mark_again(self, test: Test, trial: Trial) -> Trial:
        """Grade a stored trial. One without a readable reply, or that its world graded, stays.

        So does a person's grade, with the scorer's new one beside it.
        """
        if trial.scorer_grade:
            return trial.but(scorer_grade=self.mark_again(test, trial.by_scorer).grade)
        if not trial.has_reply or trial.stop_reason == "unparsed" or test.task:
            return trial
        if trial.logprobs:
            return trial.but(**dict(self.mark_likeliest(test, trial.logprobs)))
        if test.turns:  # which an edited table no longer holds apart
            return trial.but(**dict(self.mark_turns(test, trial.turns))) if trial.turns else trial
        # Where another tool does not say that a reply was cut off, it is taken as whole.
        finished = trial.stop_reason in ("stop", None)
        return trial.but(**dict(self.mark(test, trial.reply, trial.calls, finished=finished)))


def regrade(test: Test, settings: Settings, protocol: Protocol, trial: Trial) -> float | None:
    """Return a stored reply's score by this test's scorer, or None if that needs a judge."""
    return Grader(settings, protocol).mark_again(test, trial.by_scorer).score
