"""Finds the numbers in an English text, in digits or in words, and gives their values."""

import re
from fractions import Fraction
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * tens for tens, word in enumerate(_TENS.split(), start=2)
}
_SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_WORD, _SCALE, _TEN = "|".join(_WORDS), "|".join(_SCALES), _TENS.replace(" ", "|")
_BELOW_100 = rf"(?:(?:{_TEN})[- ])?(?:{_WORD})\b"
_DECIMAL = r"(?:\d{1,3}(?:,\d{3}(?!\d))++|\d++)(?:\.\d++)?|\.\d++"
_NUMERAL = re.compile(
    rf"""
    (?P<sign> (?<![a-z\d)%])- | \bnegative[ ] | (?:^|(?<=\bis[ ]))minus[ ] )?
    (?:
        (?<![a-z\d^_{{]) (?<!\^-) (?<![a-z\d]\.)
        (?P<operator> √[{{(]? | /\( | ±[ ]? )?
        (?: (?P<whole>\d{{1,9}}) [ ] (?:and[ ](?=[1-7]/[2-8]\b))? (?=\d{{1,3}}/\d) )?
        (?P<digits> {_DECIMAL} )
        (?: [ ]?/[ ]? (?P<denominator> {_DECIMAL} ) )?
        (?: (?:e|[ ]?[×x*][ ]?10\^[{{(]?) (?P<exponent>[-+]?\d{{1,3}}) (?!\d) [}})]? )?
        (?: [ ] (?P<scale>{_SCALE}) \b )?
        (?P<rest> (?:[:/.,]\d++)++ | e[-+]?\d++ | !(?=[ ]?[=×*/])
                | [ ]?[π√^²³] | \)/\( | (?-i:[abknxyzKM])\b(?![ ]?\d)
                | [ ](?:squared|cubed|factorial|and[ ]a[ ]half)\b(?<!squared(?=[ ][a-z])) )?
      | \b (?P<words> (?:{_BELOW_100}|a(?=[ ](?:{_SCALE})\b))
                      (?:[ ](?:{_SCALE})\b (?:[ ](?:and[ ])?{_BELOW_100})?){{0,8}} )
        (?P<part> [- ](?:half|halves|thirds?|quarters?|fourths?|fifths?|and[ ]a[ ]half)\b )?
    )
    (?P<percent> [ ]?% | [ ]per[ ]?cent\b )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MAX_LENGTH = 500


class Numeral(NamedTuple):
    text: str
    value: Fraction | None  # None for what only starts like a number: 3:30, 2^8, 4π, 3x, 1/0
    start: int
    end: int
    in_words: bool
    is_percentage: bool

    def equals(self, other: "Numeral", tolerance: Fraction = Fraction(0)) -> bool:
        """Compare with a target. 25% is both 25 and 0.25, since a question may ask for either."""
        if self.value is None or other.value is None:
            return False
        converted = self.value / 100**self.is_percentage * 100**other.is_percentage
        return bool(min(abs(self.value - other.value), abs(converted - other.value)) <= tolerance)


def find_numerals(text: str) -> list[Numeral]:
    return [
        Numeral(
            found[0], _value(found), *found.span(), bool(found["words"]), bool(found["percent"])
        )
        for found in _NUMERAL.finditer(text)
    ]


def _value(found: re.Match[str]) -> Fraction | None:
    if found["operator"] or found["rest"] or found["part"] or len(found[0]) > _MAX_LENGTH:
        return None
    sign = -1 if found["sign"] else 1
    if found["words"]:
        return Fraction(sign * _value_of_words(found["words"]))
    if found[0].isascii() and found[0].isdecimal():  # most are, and fractions are slow
        return Fraction(int(found[0]))
    whole, digits, denominator = (
        Fraction((found[name] or default).replace(",", ""))
        for name, default in (("whole", "0"), ("digits", "0"), ("denominator", "1"))
    )
    if not denominator:
        return None
    scale = _SCALES.get((found["scale"] or "").casefold(), 1)
    return (
        sign * (whole + digits / denominator) * scale * Fraction(10) ** int(found["exponent"] or 0)
    )


def _value_of_words(words: str) -> int:
    total = group = 0
    for word in re.split("[- ]", words.casefold()):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group += _WORDS.get(word, word == "a")
    return total + group
