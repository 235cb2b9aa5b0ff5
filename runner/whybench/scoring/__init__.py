"""Scoring: reads the answer out of a reply and compares it with the test's target."""

from whybench.scoring.grader import SCORERS, check_test, grade, needs_judge, needs_sandbox
from whybench.scoring.sandbox import Sandbox, open_sandbox
from whybench.scoring.scorers.judge import Judge

__all__ = [
    "SCORERS",
    "Judge",
    "Sandbox",
    "check_test",
    "grade",
    "needs_judge",
    "needs_sandbox",
    "open_sandbox",
]
