"""Reduces the LaTeX and typography in a reply to plain text.

Two marks survive, because they point at the answer: **bold**, and ⟦a box⟧.
"""

import re
import unicodedata

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_CHARACTERS = _FULL_WIDTH | str.maketrans({"−": "-", "–": "-", "\u2044": "/", "’": "'", "`": ""})

_BRACED = r"\{((?:[^{}]|\{[^{}]{0,100}+\}){0,200}+)\}"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{0,200}>>", ""),  # GSM8K's calculator notes
        (r"~~[^~\n]{1,200}~~", ""),  # struck out
        (r"(?<!\w)__(?=\S)([^_\n]{1,80})__(?!\w)", r"**\1**"),
        (r"(?<=\d)(?:\{,\}|,\\!|\\,|[\u00a0\u2009\u202f'])(?=\d{3}(?!\d))", ","),
        (r"(?<=\d)(?<!\d{4}) (?=\d{3}(?![\w/-]))", ","),  # 12 000
        (r"\\(?:text[a-z]{0,4}|math[a-z]{2}|mbox) ?" + _BRACED, r" \1 "),
        (r"(?<=\d)(?=\\[dt]?frac)", " "),  # a mixed number
        (r"\\[dt]?frac ?\{(-?[\d.,]{1,40})\} ?\{([\d.,]{1,40})\}", r"\1/\2"),
        (r"\\[dt]?frac ?(\d)(\d)", r"\1/\2"),
        (r"\\[dt]?frac ?" + _BRACED + " ?" + _BRACED, r"(\1)/(\2)"),
        (r"\\(?:boxed|fbox) ?" + _BRACED, r"⟦\1⟧"),
        (r"<answer>|<\|begin_of_box\|>", "⟦"),
        (r"</answer>|<\|end_of_box\|>", "⟧"),
        (r"\\(?:times|cdot)", "×"),
        (r"\\div", "÷"),
        (r"\\approx", "≈"),
        (r"\\sqrt", "√"),
        (r"\\pm\b|\+/-", "±"),
        (r"\\leq?\b|<=", "≤"),
        (r"\\geq?\b|>=", "≥"),
        (r"\\pi\b", "π"),
        (r"\^\{?\\circ\}?", "°"),
        (r"\\%", "%"),
        (r"\\(?:left|right|q?quad|[][(),;:! ])", " "),
        (r"\\?[$€£¥₹]", ""),
        (r"[^\S\n]+", " "),
        (r" ?\n ?", "\n"),
    )
]


def plain(text: str) -> str:
    text = re.sub("[¼-¾⅐-⅞]", lambda glyph: " " + unicodedata.normalize("NFKC", glyph[0]), text)
    text = text.translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.lstrip()
