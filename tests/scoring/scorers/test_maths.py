import pytest

from whybench.scoring.scorers import maths


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        (r"\frac{1}{2}", r"So $\boxed{0.5}$."),
        ("1024", "2^10"),
        ("2*sqrt(2)", r"The answer is $\sqrt{8}$."),
        (r"\frac{\pi}{2}", "Answer: pi/2\nThat is a right angle."),
        ("x^2+2x+1", r"\boxed{(x+1)^2}"),
        ("2, 3", r"\boxed{3} and \boxed{2}"),
        ("18", "The answer is 18 apples."),
    ],
)
def test_an_equivalent_expression_is_right(graded, target, reply):
    assert graded("math", target, reply).score == 1


@pytest.mark.parametrize(
    ("target", "reply"),
    [
        ("3", r"\boxed{2} or \boxed{3}"),
        ("2", r"\boxed{2}, or maybe 3"),
        ("2", "The answer is not $2$."),
        ("2", r"\boxed{2}. Wait, that's wrong."),
        ("4", "If $x=4$ we fail."),
        ("(1,2)", r"\boxed{(2,1)}"),
        ("1/3", "0.33"),
        ("0.0000001", "0.0000002"),
        ("7", r"\boxed{2 5}"),
    ],
)
def test_a_hedge_or_a_near_miss_is_not(graded, target, reply):
    assert graded("math", target, reply).score == 0


def test_strict_extraction_takes_no_formula_out_of_prose(graded):
    assert graded("math", "7", "Thus the sum is $7$.").score == 1
    assert graded("math", "7", "Thus the sum is $7$.", extraction="strict").outcome == "unparsed"


def test_an_answer_too_large_to_work_out_is_ungraded(graded, monkeypatch):
    monkeypatch.setattr(maths, "COMPARISON_LIMIT_S", 0.2)
    assert graded("math", "2", r"\boxed{9^{9^{9^{9}}}}").outcome == "ungraded"


def test_a_missing_extra_gives_its_install_command(checked, monkeypatch):
    monkeypatch.setattr(maths, "find_spec", lambda _: None)
    assert "whybench[math]" in checked("math", "2")
