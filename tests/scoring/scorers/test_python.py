import pytest

from whybench.progress import Progress
from whybench.scoring.sandbox_opening import open_sandbox


@pytest.fixture
def run(graded):
    """These checkers are our own, so they need no walls."""
    sandbox = open_sandbox(Progress(), unconfined=True)

    def run(result, reply="Två <1> `x`", **fields):
        options = {"source": f"def check(reply, test):\n    return {result}", "most": 4}
        return graded("python", "a", reply, options=options, sandbox=sandbox, **fields)

    return run


@pytest.mark.parametrize(
    ("result", "score", "why"),
    [
        ("False", 0, "the checker gave 0"),
        ("1 / test['options']['most']", 0.25, "the checker gave 0.25"),
        ("test['target'] == ['a', 'b'], reply", 1, "Två <1> `x`"),
    ],
)
def test_a_checker_gives_a_bool_or_a_score_and_perhaps_a_reason(run, result, score, why):
    grade = run(result, other_targets=("b",))
    assert (grade.outcome, grade.score, grade.why) == ("scored", score, why)


@pytest.mark.parametrize(
    ("result", "why"),
    [("__import__('absent')", "absent"), ("20", "check gave 20, not a bool"), ("", "gave None")],
)
def test_a_broken_checker_is_not_the_fault_of_the_model(run, result, why):
    grade = run(result)
    assert (grade.outcome, grade.score) == ("ungraded", None)
    assert why in grade.why


@pytest.mark.parametrize(
    ("source", "problem"),
    [("", "options.file"), ("def check(:", "line 1"), ("def grade(): ...", "no function 'check'")],
)
def test_a_checker_that_could_not_run_is_refused(checked, source, problem):
    assert problem in checked("python", options={"source": source})
