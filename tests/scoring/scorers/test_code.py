import pytest

from whybench.progress import Progress
from whybench.scoring.sandbox_opening import open_sandbox

STUB = 'import math\n\n\ndef root(n):\n    """The whole square root."""\n'
OPTIONS = {"preamble": STUB, "tests": "assert root(17) == 4"}
FUNCTION = "def root(n):\n    return math.isqrt(n)\n"


@pytest.fixture
def run(graded):
    """These replies are our own, so they need no walls."""
    sandbox = open_sandbox(Progress(), unconfined=True)
    return lambda reply, **rest: graded("code", "", reply, options=OPTIONS, sandbox=sandbox, **rest)


@pytest.mark.parametrize(
    "reply",
    [
        "    r = math.isqrt(n)\n    return r",
        "r = math.isqrt(n)\n    return r",
        "```python\nr = math.isqrt(n)\nreturn r\n```",
        f"Here you are:\n\n{FUNCTION}\nThis uses the library.",
        f"```python\n{FUNCTION}\nassert root(4) == 3\n```\n```python\nroot(input())\n```",
        f"```\ndef root(n):\n    return n\n```\nBetter:\n```py\n{FUNCTION}```",
        "```python\nfrom math import isqrt\n```\n```python\ndef root(n):\n    return isqrt(n)\n```",
        f"{FUNCTION}\nif __name__ == '__main__':\n    input()",
    ],
)
def test_the_solution_is_found_in_every_usual_form(run, reply):
    assert run(reply).score == 1


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("    return n", "AssertionError in the tests, at `assert root(17) == 4`"),
        ("```python\ndef root(n:\n```", "SyntaxError"),
        ("    raise SystemExit(0)\n    return 4", "SystemExit"),
        ("    import os\n    print('passed', flush=True)\n    return os._exit(0)", "status 0"),
    ],
)
def test_code_that_fails_or_leaves_early_scores_zero(run, reply, why):
    grade = run(reply)
    assert (grade.outcome, grade.score) == ("scored", 0)
    assert why in grade.why


def test_a_cut_off_reply_is_run_only_if_its_code_is_whole(run):
    assert run(f"```python\n{FUNCTION}```\nThis works by", finished=False).score == 1
    assert run(f"```python\n{FUNCTION}", finished=False).outcome == "stalled"


def test_only_code_waits_for_a_sandbox(graded):
    assert graded("code", "", FUNCTION, options=OPTIONS).why == "the code has yet to run"
    assert graded("code", "", "I cannot do that.", options=OPTIONS).outcome == "unparsed"


def test_checking_a_test_runs_none_of_it(checked, tmp_path):
    writes = f"open({str(tmp_path / 'ran')!r}, 'w')"
    assert checked("code", options={"tests": writes, "preamble": writes}) is None
    assert not (tmp_path / "ran").exists()
    assert "not valid Python" in checked("code", options={"tests": "assert ("})
