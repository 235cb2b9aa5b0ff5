from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.suites.value_types import Invalid
from whybench.suites.variants import evaluate, format_fraction


@pytest.mark.parametrize(
    ("formula", "written"),
    [
        ("0.1 + 0.2", "0.3"),
        ("a / 3", "7/3"),
        ("-a / 2", "-3.5"),
        ("a * 10 // 7 + a % 4 - 2 ** -1", "12.5"),
        ("max(a, 100) - min(1, 2, a) + abs(-1) + floor(1.9) - ceil(0.1)", "100"),
        ("1 < a <= 7 and (a != 7 or a > 6)", "1"),
        ("a - 7", "0"),
    ],
)
def test_arithmetic_is_exact(formula, written):
    assert format_fraction(evaluate(formula, {"a": Fraction(7)})) == written


@pytest.mark.parametrize(
    "formula",
    [
        *("open('f')", "a.real", "[a]", "'a' * 3", "b", "a if a else a", "a +", "", "1j", "1e999"),
        *("9 ** 9 ** 9", "(2 ** 200) ** 200", "a ** 0.5", "1+" * 200 + "1", "max(a)", "a << 1"),
    ],
)
def test_anything_else_is_refused(formula):
    with pytest.raises(Invalid):
        evaluate(formula, {"a": Fraction(7)})


@settings(max_examples=60, derandomize=True)
@given(st.fractions())
def test_a_number_is_spelt_without_loss(value):
    assert Fraction(format_fraction(value)) == value
