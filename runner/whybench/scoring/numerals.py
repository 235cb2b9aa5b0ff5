"""Rewrites the numbers of other languages as English writes them: 1.234,5 and 7万5000."""

import re
from decimal import Decimal

from whybench.scoring.languages import DECIMAL_COMMA_WORDS

_SEPARATED = re.compile(r"(?<![\d.,])\d{1,30}+(?:[.,]\d{1,30}+){1,9}+")
_FOREIGN_WORD = re.compile(DECIMAL_COMMA_WORDS, re.IGNORECASE)
_ENGLISH_WORD = re.compile(r"\b(?:the|is|are|of|and|answer|she|he|to)\b", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d\d[1-9]")  # no one ends three decimals with a zero
_DECIMAL = re.compile(r"\d+[.,]\d+")

_HAN_DIGITS = str.maketrans("〇零一二两兩三四五六七八九", "0012223456789")
_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8}
_POWERS |= {"백": 2, "천": 3, "만": 4, "억": 8}
_POWER = rf"(?!千[克米瓦卡焦帕赫字]|百分|만큼)[{''.join(_POWERS)}]"  # 千克 is a kilogram
_AMOUNT = r"\d{1,12}+(?:,\d{3}){0,3}+(?:\.\d{1,9})?+"
_MYRIADS = re.compile(
    rf"(?<![\d.])(?:{_AMOUNT} ?(?:{_POWER}){{1,3}}(?: (?=\d{{1,4}}{_POWER}))?){{1,6}}\d{{0,4}}"
)
# Elsewhere they are as often parts of words: 一共 is "in all".
_STATED_IN_HAN = re.compile(
    r"((?:答案|答え|答)\**[是为為は:：][* ]{0,3})([〇零一二两兩三四五六七八九十百千万萬亿億]{1,20})"
    r"(?=[\W个個元人天岁歲只本次]|です|$)"
)
_SCALES = {
    r"mil|tausend|mila|тыс(?:яч[аи]?)?|हज़ार|हजार|ribu|nghìn": 3,
    r"lakhs?|लाख": 5,
    r"million(?:en|s)|mill(?:ón|ones)|milh(?:ão|ões)|milion[ei]|млн|миллион(?:а|ов)?|juta|triệu": 6,
    r"crores?|करोड़": 7,
    r"milliard(?:e|en|s)?|miliard[oi]|млрд|миллиард(?:а|ов)?": 9,
}
_SCALED = re.compile(
    rf"(?<![\d.])({_AMOUNT}) (?:{'|'.join(f'({words})' for words in _SCALES)})(?!\w)", re.IGNORECASE
)


def in_english_digits(text: str) -> str:
    text = _with_decimal_points(text.replace("{,}", ",").replace("\u066b", "."))
    text = _SCALED.sub(_scaled, text)
    if text.isascii():
        return text
    text = _STATED_IN_HAN.sub(lambda found: found[1] + _sum_of_powers(found[2]), text)
    return _MYRIADS.sub(lambda found: _sum_of_powers(found[0]), text)


def _with_decimal_points(text: str) -> str:
    """Read separators by the reply's language, and by how its other numbers use them."""
    numbers = _SEPARATED.findall(text)
    if not numbers or len(_FOREIGN_WORD.findall(text)) <= len(_ENGLISH_WORD.findall(text)):
        return text
    marks = {_decimal_mark(number) for number in numbers} - {None}

    def rewrite(found: re.Match[str]) -> str:
        number = found[0]
        mark = _decimal_mark(number)
        if _EITHER_WAY.fullmatch(number):
            if len(marks) != 1:  # it is then read as a hedge
                return f"{re.sub('[.,]', '', number)} or {number.replace(',', '.')}"
            (mark,) = marks
        return number.translate(str.maketrans(".,", ",.")) if mark == "," else number

    return _SEPARATED.sub(rewrite, text)


def _decimal_mark(number: str) -> str | None:
    """Return the decimal mark of the style that a number is written in, if it shows one."""
    if _EITHER_WAY.fullmatch(number):
        return None
    if grouped := _GROUPED.fullmatch(number):
        return "," if grouped[1] == "." else "."
    return ("," if "," in number else ".") if _DECIMAL.fullmatch(number) else None


def _scaled(found: re.Match[str]) -> str:
    power = list(_SCALES.values())[(found.lastindex or 2) - 2]
    return f"{Decimal(found[1].replace(',', '')).scaleb(power):f}"


def _sum_of_powers(written: str) -> str:
    total = group = amount = Decimal(0)
    power = 0
    pieces = re.findall(r"[\d.]+|\S", written.translate(_HAN_DIGITS).replace(",", ""))
    for piece in pieces:
        if piece not in _POWERS:
            amount = Decimal(piece)
        elif (power := _POWERS[piece]) < 4:
            group, amount = group + (amount or 1) * 10**power, Decimal(0)
        else:
            total += ((group + amount) or 1) * 10**power
            group = amount = Decimal(0)
    if power and len(pieces[-1]) == 1:  # 一万五 is 15,000, and 一万零五 is 10,005
        amount *= 10 ** (power - 1)
    return f"{(total + group + amount).normalize():f}"
