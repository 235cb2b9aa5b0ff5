"""Exact arithmetic on a variant's parameters. A formula is parsed and walked, and never run."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

from whybench.errors import suggest

MAX_LENGTH = 200  # characters, which bounds the nesting too
MAX_BITS = 256  # of any numerator or denominator

_ALLOWED = "Use numbers, parameters, + - * / // % **, comparisons, 'and', 'or' and {}."


class BadFormula(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause
        self.remedy = remedy


def evaluate(formula: str, values: Mapping[str, Fraction]) -> Fraction:
    """A comparison gives 1 or 0. Raises ZeroDivisionError, since other values may avoid that."""
    return _value(_parse(formula.strip()), values)


def format_fraction(value: Fraction) -> str:
    """Exactly: as a whole number, with up to six decimals, or else as a fraction."""
    if (millionths := value * 10**6).denominator > 1:
        return str(value)
    whole, decimals = divmod(abs(int(millionths)), 10**6)
    return f"{'-' * (value < 0)}{whole}.{decimals:06}".rstrip("0").removesuffix(".")


@lru_cache(maxsize=1024)
def _parse(formula: str) -> ast.expr:
    if len(formula) > MAX_LENGTH:
        raise BadFormula(f"a formula is over {MAX_LENGTH} characters", "Shorten it.")
    try:
        return ast.parse(formula, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _not_arithmetic(formula) from None


def _value(node: ast.expr, values: Mapping[str, Fraction]) -> Fraction:
    if _bits(exact := Fraction(_result(node, values))) > MAX_BITS:
        raise _too_large()
    return exact


def _result(node: ast.expr, values: Mapping[str, Fraction]) -> Any:
    of = partial(_value, values=values)
    match node:
        case ast.Constant(value=int() | float() as number) if number < math.inf:
            return repr(number + 0)  # so that 0.1 is a tenth
        case ast.Name(id=name):
            if name not in values:
                raise BadFormula(f"there is no numeric parameter '{name}'", suggest(name, values))
            return values[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -of(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](of(left), of(right))
        case ast.Compare(left=left, ops=ops) if all(type(op) in _OPERATORS for op in ops):
            pairs = zip(ops, pairwise(map(of, [left, *node.comparators])), strict=True)
            return all(_OPERATORS[type(op)](*pair) for op, pair in pairs)
        case ast.BoolOp(op=op, values=parts):
            return (all if isinstance(op, ast.And) else any)(map(of, parts))
        case ast.Call(func=ast.Name(id=name), args=[one], keywords=[]) if name in _OF_ONE:
            return _OF_ONE[name](of(one))
        case ast.Call(func=ast.Name(id=name), args=[_, _, *_], keywords=[]) if name in _OF_SEVERAL:
            return _OF_SEVERAL[name](map(of, node.args))
        case _:
            raise _not_arithmetic(ast.unparse(node))


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator > 1:
        raise BadFormula("a power is not a whole number", "Only exact arithmetic is done.")
    if abs(exponent) > MAX_BITS:
        raise _too_large()
    return base ** int(exponent)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _too_large() -> BadFormula:
    return BadFormula(f"a formula reaches a number of over {MAX_BITS} bits", "Use smaller ones.")


def _not_arithmetic(text: str) -> BadFormula:
    functions = ", ".join([*_OF_ONE, *_OF_SEVERAL])
    return BadFormula(f"{text!r} is not arithmetic", _ALLOWED.format(functions))


_OPERATORS: dict[type[ast.AST], Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OF_ONE: dict[str, Callable[[Fraction], Any]] = {"abs": abs, "floor": math.floor, "ceil": math.ceil}
_OF_SEVERAL: dict[str, Callable[..., Fraction]] = {"min": min, "max": max}
