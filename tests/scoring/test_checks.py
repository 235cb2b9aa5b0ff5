import pytest

from whybench.records import suite as suite_records
from whybench.records.suite import Check, Haystack, Task
from whybench.scoring.grader import needs_judge, needs_sandbox

CHECKS = (Check(scorer="number", target="18", weight=3), Check(scorer="contains", target="eggs"))
JUDGED = Check(scorer="judge", options={"rubric": "Polite."})


@pytest.mark.parametrize(("reply", "score"), [("18 eggs", 1), ("18", 0.75), ("Some eggs", 0.25)])
def test_checks_are_weighed_and_each_grade_is_kept(graded, reply, score):
    grade = graded("checks", "", reply, checks=CHECKS)
    assert (grade.outcome, grade.score, len(grade.checks)) == ("scored", score, 2)


def test_one_ungraded_check_leaves_the_whole_ungraded(graded):
    grade = graded("checks", "", "18 eggs", checks=(*CHECKS, JUDGED))
    assert (grade.outcome, grade.score) == ("ungraded", None)
    assert [check.score for check in grade.checks] == [1, 1, None]


@pytest.mark.parametrize(("finished", "outcome"), [(True, "unparsed"), (False, "stalled")])
def test_an_empty_reply_needs_no_judge(graded, finished, outcome):
    assert graded("checks", "", "", finished=finished, checks=(*CHECKS, JUDGED)).outcome == outcome


def test_what_a_check_needs_is_needed_by_its_test():
    test = suite_records.Test(
        id="a", input="?", target="", scorer="checks", checks=(*CHECKS, JUDGED)
    )
    assert (needs_judge(test), needs_sandbox(test)) == (True, False)


def test_a_bad_check_is_named_by_its_place(checked):
    assert checked("checks", checks=CHECKS) is None
    assert "check 3: the target" in checked("checks", checks=(*CHECKS, Check(scorer="number")))
    assert "needs the key 'checks'" in checked("checks")


def test_tasks_and_haystacks_need_no_target_yet(checked):
    assert checked("task", task=Task(world="any")) is None
    assert checked("number", haystack=Haystack(kind="any", seed=1, share=0.5)) is None


@pytest.mark.parametrize(
    ("scorer", "target", "reply", "counts"),
    [
        ("number", "18", "**$18**.", True),
        ("number", "18", "3 x 6.\nAnswer: 18 eggs", True),
        ("number", "18", "3 x 6.\n#### 18", True),
        ("number", "18", r"So \boxed{18}.", True),
        ("number", "18", "The answer is 18.", False),
        ("number", "18", "She has 18 eggs.", False),
        ("number", "18", "Answer: 18\nNo wait, it is 20.", False),
        ("choice", "B", "(B)", True),
        ("choice", "B", "B. Mars", True),
        ("choice", "B", "It is red.\nAnswer: B", True),
        ("choice", "B", "I would pick B.", False),
        ("choice", "B", "A B", False),
        ("json", "[1]", "```json\n[1]\n```", True),
        ("json", "[1]", "Here it is: [1]", False),
    ],
)
def test_strict_extraction_takes_only_a_marked_or_whole_answer(
    graded, scorer, target, reply, counts
):
    grade = graded(scorer, target, reply, choices=("Venus", "Mars"), extraction="strict")
    assert (grade.outcome, grade.score) == (("scored", 1) if counts else ("unparsed", 0))


def test_the_reason_says_which_check_failed_and_on_what(graded):
    checks = [Check(scorer="regex", target=pattern) for pattern in ("^18", r"\.$", "eggs")]
    assert graded("checks", "", "18 eggs", checks=checks).why == (
        r"passes 2 of 3 checks; falls short on check 2 (regex): nothing matches '\.$' in '18 eggs'"
    )
    assert graded("checks", "", "18 eggs.", checks=checks).why == "passes 3 of 3 checks"
