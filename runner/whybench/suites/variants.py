"""The variants that a test declares: other words, names or numbers, with the answer recomputed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from itertools import islice, pairwise, product
from typing import Any

from whybench.errors import suggest
from whybench.records.digest import digest
from whybench.records.suite import Test
from whybench.suites.schema import Variant
from whybench.suites.value_types import NUMBER, BadField, Invalid, as_fraction, is_numeric

KEY = "variants"
MAX_SLOTS = 100
TRIES = 200
_SLOT = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
MAX_LENGTH = 200  # characters, which bounds the nesting too
MAX_BITS = 256  # of any numerator or denominator
_ALLOWED = "Use numbers, parameters, + - * / // % **, comparisons, 'and', 'or' and {}."
_OF_ONE: dict[str, Callable[[Fraction], Any]] = {"abs": abs, "floor": math.floor, "ceil": math.ceil}
_OF_SEVERAL: dict[str, Callable[..., Fraction]] = {"min": min, "max": max}


def declared_variants(test: Test, seed: int) -> list[Test]:
    """Return a test for each variant that it declares, still under the test's id."""
    plain = test.but(variants=())
    try:
        return [
            _Template(plain, Variant.model_validate(variant)).drawn(seed, number)
            for number, variant in enumerate(test.variants)
        ]
    except Invalid as error:
        raise BadField(KEY, f"in '{KEY}', {error.cause}", error.remedy) from None


@dataclass(frozen=True)
class _Template:
    test: Test
    variant: Variant

    def drawn(self, seed: int, number: int) -> Test:
        """Draw the variant if possible with another answer so that memory is not right by luck."""
        self._check()
        made = (self._filled(values) for values in self._draws(seed, number))
        new = (test for test in made if test and test.shown_sha256 != self.test.shown_sha256)
        if not (first := next(new, None)):
            cause = "no values were found that meet 'where' and differ from the test itself"
            if not self.variant.parameters:
                cause = "a variant is the same as the test itself"
            raise Invalid(cause, "Change its input, or widen its parameters.")
        if first.target == self.test.target and _SLOT.search(self.variant.target or ""):
            return next((test for test in islice(new, 20) if test.target != first.target), first)
        return first

    def _check(self) -> None:
        test, variant = self.test, self.variant
        if test.haystack or test.task or test.measure:
            raise Invalid("only a scored test with an input can have variants", "Remove them.")
        if variant.target and test.checks and all(c.target != test.target for c in test.checks):
            raise Invalid("no check uses the target", "Give it as the test's own 'target'.")
        if variant.target and any(turn.target or turn.checks for turn in test.turns):
            cause = "a variant has a target of its own, which the later turns would not follow"
            raise Invalid(cause, "Only reword the input of a test with scored turns.")
        if variant.choices and not variant.target:
            raise Invalid("a variant has choices of its own but no target", "Give it one.")
        if not variant.parameters:
            return
        texts = [variant.input, *variant.choices, variant.target or ""]
        if not 0 < len(_SLOT.findall(" ".join(texts))) <= MAX_SLOTS:
            cause = f"the text has no parameter in it, or over {MAX_SLOTS}"
            raise Invalid(cause, "Put each in braces, like {price}.")
        # Where the variant is the test with other values, the test's own answer checks the formula.
        own = self._own_values()
        if own and variant.target and not test.choices and (again := self._filled(own)):
            answers = as_fraction(again.target), as_fraction(test.target)
            if again.input == test.input and None not in answers and answers[0] != answers[1]:
                cause = f"the test's own values give the target {again.target}, not {test.target}"
                raise Invalid(cause, "Correct the formula, or the test's target.")

    def _draws(self, seed: int, number: int) -> Iterator[dict[str, str]]:
        """Yield values to try. Those of seed 0 come last, as they were tried when it was loaded."""
        parameters = self.variant.parameters
        for source, attempt in product(dict.fromkeys([seed, 0]), range(TRIES if parameters else 1)):
            lot = [source, self.test.id, number, attempt]
            yield {name: _pick(pool, digest([*lot, name])) for name, pool in parameters.items()}

    def _filled(self, values: Mapping[str, str]) -> Test | None:
        """Fill in the values. None if they break the condition, or lead to a division by zero."""
        test, variant = self.test, self.variant
        numbers = {name: n for name, text in values.items() if (n := as_fraction(text)) is not None}

        def value(slot: re.Match[str]) -> str:
            if slot[1] is None:
                return slot[0][0]
            return values.get(slot[1].strip()) or format_fraction(evaluate(slot[1], numbers))

        def fill(text: str) -> str:
            return _SLOT.sub(value, text) if values else text

        try:
            if not evaluate(variant.where, numbers):
                return None
            target = fill(variant.target) if variant.target else test.target
            text, choices = fill(variant.input), tuple(map(fill, variant.choices))
        except ZeroDivisionError:
            return None
        if len(set(choices)) < len(choices):
            return None
        new: dict[str, Any] = {"target": target, "other_targets": ()} if variant.target else {}
        checks = (c.but(**new) if c.target == test.target else c for c in test.checks)
        return test.but(input=text, choices=choices or test.choices, checks=tuple(checks), **new)

    def _own_values(self) -> dict[str, str] | None:
        """Return the values that would turn the variant's input into the test's, if any would."""
        text, at, values = self.test.input, 0, {}
        pieces = _SLOT.split(self.variant.input)
        for before, slot in zip(pieces[::2], pieces[1::2], strict=False):
            if slot is None or not text.startswith(before, at):
                return None
            pool = self.variant.parameters.get(slot.strip(), "")
            words = map(re.escape, () if isinstance(pool, str) else sorted(pool, key=len)[::-1])
            pattern = re.compile("|".join([NUMBER, *words, r"\w+"]))
            if not (found := pattern.match(text, at + len(before))):
                return None
            values[slot.strip()], at = found[0], found.end()
        own = {name: values.get(name, "") for name in self.variant.parameters}
        numeric = (name for name, pool in self.variant.parameters.items() if is_numeric(pool))
        is_whole = all(own.values()) and all(as_fraction(own[name]) is not None for name in numeric)
        return own if is_whole else None


def _pick(pool: str | Sequence[str], lot: str) -> str:
    if not isinstance(pool, str):
        return pool[int(lot, 16) % len(pool)]
    low, high = map(int, pool.split(".."))
    return str(low + int(lot, 16) % (high - low + 1))


def evaluate(formula: str, values: Mapping[str, Fraction]) -> Fraction:
    """Evaluate a formula. A comparison gives 1 or 0. ZeroDivisionError is left to the caller."""
    return _value(_parse(formula.strip()), values)


def format_fraction(value: Fraction) -> str:
    """Write a number exactly: whole, with up to six decimals, or else as a fraction."""
    if (millionths := value * 10**6).denominator > 1:
        return str(value)
    whole, decimals = divmod(abs(int(millionths)), 10**6)
    return f"{'-' * (value < 0)}{whole}.{decimals:06}".rstrip("0").removesuffix(".")


@lru_cache(maxsize=1024)
def _parse(formula: str) -> ast.expr:
    if len(formula) > MAX_LENGTH:
        raise Invalid(f"a formula is over {MAX_LENGTH} characters", "Shorten it.")
    try:
        return ast.parse(formula, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise _not_arithmetic(formula) from None


def _value(node: ast.expr, values: Mapping[str, Fraction]) -> Fraction:
    exact = Fraction(_result(node, values))
    if max(exact.numerator.bit_length(), exact.denominator.bit_length()) > MAX_BITS:
        raise _too_large()
    return exact


def _result(node: ast.expr, values: Mapping[str, Fraction]) -> Any:
    of = partial(_value, values=values)
    match node:
        case ast.Constant(value=int() | float() as number) if number < math.inf:
            return repr(number + 0)  # so that 0.1 is a tenth
        case ast.Name(id=name):
            if name not in values:
                raise Invalid(f"there is no numeric parameter '{name}'", suggest(name, values))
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
        raise Invalid("a power is not a whole number", "Only exact arithmetic is done.")
    if abs(exponent) > MAX_BITS:
        raise _too_large()
    return base ** int(exponent)


def _too_large() -> Invalid:
    return Invalid(f"a formula reaches a number of over {MAX_BITS} bits", "Use smaller ones.")


def _not_arithmetic(text: str) -> Invalid:
    functions = ", ".join([*_OF_ONE, *_OF_SEVERAL])
    return Invalid(f"{text!r} is not arithmetic", _ALLOWED.format(functions))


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
