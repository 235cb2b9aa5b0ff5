"""Reduces the LaTeX and typography in a reply to plain text.

Two marks survive, because they point at the answer: **bold**, and ⟦a box⟧.
"""

import re
import unicodedata

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
HYPHENS = str.maketrans(dict.fromkeys("\u2010\u2011\u2012–−", "-"))
_CHARACTERS = (
    _FULL_WIDTH
    | HYPHENS
    | str.maketrans({"\u2044": "/", "’": "'", "`": "", "\u066c": ",", "\u066a": "%", "،": ","})
    # These hold their own space.
    | str.maketrans({"，": ", ", "；": "; ", "！": "! ", "？": "? ", "（": " ("})
)
ANSWER_OPENS = r"<answer>|<\|begin_of_box\|>"
ANSWER_CLOSES = r"</answer>|<\|end_of_box\|>"

_BRACED = r"\{((?:[^{}]|\{[^{}]{0,100}+\}){0,200}+)\}"
_MARKUP = re.compile(r"[^ -~]|[\\<>~_`$]|\+/-|  |\d[ ']\d")  # most options have none
# A pattern that opens with a character, and only then looks behind, is searched far faster.
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"<<[^<>\n]{0,200}>>", ""),  # GSM8K's calculator notes
        (r"~~[^~\n]{1,200}~~", ""),  # struck out
        (r"__(?<!\w__)(?=\S)([^_\n]{1,80})__(?!\w)", r"**\1**"),
        (r"(?<=\d)(?:\{,\}|,\\!|\\,|[\u00a0\u2009\u202f'])(?=\d{3}(?!\d))", ","),
        (r" (?<=\d )(?<!\d{4} )(?=\d{3}(?![\w/-]))", ","),  # 12 000
        (r"\\(?:text[a-z]{0,4}|math[a-z]{2}|mbox) ?" + _BRACED, r" \1 "),
        (r"\\(?<=\d\\)(?=[dt]?frac)", r" \\"),  # a mixed number
        (r"\\[dt]?frac ?\{(-?[\d.,]{1,40})\} ?\{([\d.,]{1,40})\}", r"\1/\2"),
        (r"\\[dt]?frac ?(\d)(\d)", r"\1/\2"),
        (r"\\[dt]?frac ?" + _BRACED + " ?" + _BRACED, r"(\1)/(\2)"),
        (r"\\(?:boxed|fbox) ?" + _BRACED, r"⟦\1⟧"),
        (ANSWER_OPENS, "⟦"),
        (ANSWER_CLOSES, "⟧"),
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
        (r"[^\S\n](?:[^\S\n]+|(?<! ))", " "),
        (r" ?\n ?", "\n"),
    )
]


def plain(text: str) -> str:
    if not _MARKUP.search(text):
        return text.lstrip()
    text = re.sub(r"(?<=\d)，(?=0\d\d)", ",", text)
    text = re.sub("[¼-¾⅐-⅞]", lambda glyph: " " + unicodedata.normalize("NFKC", glyph[0]), text)
    text = text.translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.lstrip()
