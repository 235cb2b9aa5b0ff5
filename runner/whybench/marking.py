"""Grading what a model said, in the same way when it is fresh and when it is stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from string import ascii_uppercase

from whybench.prompts import as_shown, right_letter
from whybench.records import Grade, Test, ToolCall, Trial
from whybench.scoring.grading import grade
from whybench.scoring.judge import Judge
from whybench.scoring.sandbox import Sandbox
from whybench.settings import Protocol, Settings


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
        """By the mean over each option's tokens, so that a long option is not punished."""
        if test.measure:
            return self.mark(test, "", (), finished=True)
        means = [fmean(tokens) for tokens in logprobs]
        if means.count(best := max(means)) > 1:
            return Grade(outcome="unparsed", score=0, answer=None, why="two options are as likely")
        letter, right = (
            ascii_uppercase[means.index(best)],
            right_letter(as_shown(test, self.protocol)),
        )
        why = f"the likeliest option, at {best:.3f} a token; the right one is {right}"
        return Grade(outcome="scored", score=float(letter == right), answer=letter, why=why)

    def mark_again(self, test: Test, trial: Trial) -> Trial:
        """A trial without a readable reply stays as it is, as does one that its world graded."""
        if not trial.has_reply or trial.stop_reason == "unparsed" or test.task:
            return trial
        if trial.logprobs:
            return trial.but(**dict(self.mark_likeliest(test, trial.logprobs)))
        marked = self.mark(test, trial.reply, trial.calls, finished=trial.stop_reason == "stop")
        return trial.but(**dict(marked))


def regrade(test: Test, settings: Settings, protocol: Protocol, trial: Trial) -> float | None:
    """Return a stored reply's score by this test's scorer, or None if that needs a judge."""
    # Where another tool does not say that a reply was cut off, it is taken as whole.
    whole = trial.but(stop_reason=trial.stop_reason or "stop")
    return Grader(settings, protocol).mark_again(test, whole).score
