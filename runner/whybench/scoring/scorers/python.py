"""The `python` scorer: the suite's own function grades the reply, in a sandbox."""

import ast
import json
import re
import warnings
from functools import lru_cache

from pydantic import BaseModel

from whybench.errors import BadTest
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import NoAnswer, NoGrade, ScoredReply, read_options

_HOW = "Give options.file, a Python file with `def check(reply: str, test: dict)`."
# All that leaves the sandbox is why a program stopped, so the grade leaves as an exception.
_CALL = """
def _grade(reply, test):
    result = check(reply, test)
    is_pair = isinstance(result, (tuple, list)) and len(result) == 2
    score, why = result if is_pair else (result, "")
    if not (hasattr(score, "__float__") and 0 <= score <= 1):
        raise TypeError(f"check gave {{result!r:.80}}, not a bool or a score from 0 to 1")
    raise type("_Graded", (Exception,), {{}})(f"<{{float(score)}}> {{why or ''}}")
_grade(*__import__("json").loads({arguments!r}))
"""
_GRADED = re.compile(r"_Graded\b.*?<([\d.e-]+)> ?(.*)")


class PythonOptions(BaseModel):
    source: str = ""  # which loading a suite reads from options.file


def python(test: Test, reply: ScoredReply, sandbox: Sandbox | None = None) -> Grade:
    """Return the score that the suite's `check` gives. If that fails, the model is not at fault."""
    _check_source(source := read_options(test, PythonOptions, or_warn=True).source)
    if not reply.finished or not reply.text.strip():
        raise NoAnswer("only a finished reply goes to the checker")
    if sandbox is None:
        raise NoGrade("the checker has yet to run")
    shown = {
        "id": test.id,
        "input": test.input,
        "target": test.targets if test.other_targets else test.target,
        "choices": test.choices,
        "options": {key: value for key, value in test.options.items() if key != "source"},
    }
    call = _CALL.format(arguments=json.dumps([reply.text, shown]))
    ending = sandbox.run({"checker": source, "call": call}) or ""
    if not (graded := _GRADED.match(ending)):
        raise NoGrade(f"the checker failed: {re.sub(' in the call, at `.*?`:', ':', ending)}")
    score = float(graded[1])
    why = graded[2] or f"the checker gave {score:g}"
    return Grade(outcome="scored", score=score, answer=reply.text.strip()[:200], why=why)


@lru_cache(maxsize=16)
def _check_source(source: str) -> None:
    """Parse the checker, which runs none of it."""
    if not source.strip():
        raise BadTest("the scorer 'python' has no checker.", _HOW)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = f"the checker is not valid Python: {str(error).replace('<unknown>, ', '')}."
        raise BadTest(cause, "Correct it.") from None
    names = (getattr(node, "name", None) or getattr(node, "id", None) for node in ast.walk(tree))
    if "check" not in names:
        raise BadTest("the checker has no function 'check'.", _HOW)
