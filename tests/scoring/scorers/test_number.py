import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.records import suite as suite_records
from whybench.scoring.grader import grade


@pytest.mark.parametrize(
    ("reply", "target"),
    [
        (r"\boxed{12{,}400}", "12400"),
        ("$12,400.00", "12400"),
        ("The answer is 12 400.", "12,400"),
        (r"\boxed{-\frac{1}{2}}", "-0.5"),
        (r"\boxed{2\frac{1}{2}}", "2.5"),
        ("It takes 2½ hours.", "5/2"),
        ("It costs 1.5 million dollars.", "1500000"),
        (r"About $6.02 \times 10^{23}$ atoms", "6.02e23"),
        ("There are two hundred and twenty-one.", "221"),
        ("The chance is 25%.", "0.25"),
        ("The answer is 3/4 or 0.75.", "0.75"),
        ("Three coffees cost $7.50, so the change from $10 is $2.50.", "2.5"),
        ("So Tom has 14 apples left after giving away 6.", "14"),
        ("18 eggs\n\nExplanation: 3 boxes of 6 each.", "18"),
        ("Answer: 16 - 3 = 13 eggs remain. Then 13 * 2 = 26.", "26"),
        ("**Answer:** She makes $18 a day.\n\nThis assumes 9 eggs.", "18"),
        ("#### 1. Multiply\n3*6=18\n#### 2. Add\n18+2=20", "20"),
        ("The answer is 18.\n\nQuestion: What is 2+3?\nAnswer: 5", "18"),
        ("The answer is 18. If she ate two more, the answer would be 14.", "18"),
        ("The answer is 18. Wait, that's wrong. It is 20.", "20"),
        ("The answer is not 18, it is 20.", "20"),
        ("17 + 25 = 42. Let me know if you have 1 more question.", "42"),
    ],
)
def test_the_number_that_is_meant_is_read(graded, reply, target):
    assert graded("number", target, reply).score == 1


@pytest.mark.parametrize(
    "reply",
    [
        "Answer: 318",
        "18.5",
        "-18",
        "3:18",
        "2^18",
        r"\boxed{18\pi}",
        r"\boxed{\frac{x}{18}}",
        "18x",
    ],
)
def test_the_targets_digits_within_something_else_are_wrong(graded, reply):
    assert graded("number", "18", reply).score == 0


@pytest.mark.parametrize(
    "reply",
    [
        r"\boxed{16} or \boxed{18}",
        "Between 16 and 18.",
        "Answer: 18, 19, 20",
        "The answer is 18. Or maybe 19.",
        "The answer is 18 + 4",
        "The answer is not 18.",
        "Is it 18? No one knows.",
    ],
)
def test_a_reply_that_commits_to_no_number_is_unparsed(graded, reply):
    assert graded("number", "18", reply).outcome == "unparsed"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("6 x 3 is 18, but wait", "stalled"),
        ("The answer is 18", "stalled"),
        ("The answer is 18.", "stalled"),
        ("Answer: She has 18 eggs. Then she", "stalled"),
        ("The answer is 18. Wait, let me", "stalled"),
        ("The answer is 18. The answer is 18. The answer is 1", "scored"),
        ("The answer is 18 because 3 boxes", "scored"),
        (r"\boxed{18}", "scored"),
    ],
)
def test_a_cut_off_reply_counts_only_with_a_clear_answer(graded, reply, outcome):
    grade = graded("number", "18", reply, finished=False)
    assert (grade.outcome, grade.score) == (outcome, outcome == "scored")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.decimals(-(10**9), 10**9, places=2),
    st.sampled_from(["{}", "#### {:,}", "She has {:,} left.", r"$\boxed{{{}}}$", "Answer: **{}**"]),
)
def test_any_number_equals_itself_and_not_its_neighbour(graded, value, form):
    assert graded("number", str(value), form.format(value)).score == 1
    assert graded("number", str(value + 1), form.format(value)).score == 0


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("It was changed to 18 on 3 May 2019.", 1),
        ("The answer is 18 more than that.", 0),
        ("The answer is 18e1000", 0),
    ],
)
def test_a_date_and_a_difference_are_not_the_answer(reply, score):
    test = suite_records.Test(id="1", input="?", target="18", scorer="number")
    assert grade(test, reply, finished=True).score == score
