"""IFEval's 25 kinds of instruction (Zhou et al., 2023), under its names for them and their values.

Each takes a reply, and gives whether it is followed and what was found.
"""

import json
import re
from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import Field

from whybench.scoring.time_limit import run_limited
from whybench.units import count

Compliance = tuple[bool, str]
Relation = Literal["less than", "at least"]
Text = Annotated[str, Field(pattern=r"\S")]
Texts = Annotated[list[Text], Field(min_length=1)]
Amount = Annotated[int, Field(ge=0)]

LANGUAGE_LIMIT_S = 20.0
_LANGUAGES = """af ar bg bn ca cs cy da de el en es et fa fi fr gu he hi hr hu id it ja kn ko lt lv
    mk ml mr ne nl no pa pl pt ro ru sk sl so sq sv sw ta te th tl tr uk ur vi zh"""
Language = Annotated[str, Field(pattern=f"^({'|'.join(_LANGUAGES.split())})$")]
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Jr|vs))(?<!\b(?:Mrs|Inc|e\.g|i\.e|a\.m|p\.m))(?<!Prof)"
    r"(?<!^\d)(?<!^\d\d)(?<!\.)\.[\"'”’)\]*]*+(?=\s)|[!?][\"'”’)\]*]*+(?=\s)|[。！？]",
    re.MULTILINE,
)
_POSTSCRIPTS = {"P.S.": r"p\.\s?s\.", "P.P.S": r"p\.\s?p\.\s?s"}


def count_sentences(text: str) -> int:
    """Count sentences by their closing marks. IFEval has a trained model, Punkt, for this."""
    return sum(bool(re.search(r"\w", part)) for part in _SENTENCE_END.split(text))


def _compare(found: int, relation: str, wanted: int, noun: str) -> Compliance:
    holds = {"less than": found < wanted, "at least": found >= wanted, "exactly": found == wanted}
    return holds[relation], f"has {count(found, noun)}, and needs {relation} {wanted}"


def _has(found: object, what: str) -> Compliance:
    return bool(found), f"{'has' if found else 'lacks'} {what}"


def _is(holds: bool, what: str) -> Compliance:
    return holds, f"{'is' if holds else 'is not'} {what}"


def _keywords(text: str, keywords: Texts) -> Compliance:
    missing = [word for word in keywords if word.lower() not in text.lower()]
    return _has(not missing, ", ".join(map(repr, missing or keywords)))


def _keyword_frequency(
    text: str, keyword: Text, frequency: Amount, relation: Relation
) -> Compliance:
    found = text.lower().count(keyword.strip().lower())
    holds, why = _compare(found, relation, frequency, "time")
    return holds, why.replace("has", f"has {keyword!r}", 1)


def _forbidden_words(text: str, forbidden_words: Texts) -> Compliance:
    used = [word for word in forbidden_words if re.search(rf"(?i)\b{re.escape(word)}\b", text)]
    return not used, f"uses {', '.join(map(repr, used)) or 'no forbidden word'}"


def _letter_frequency(
    text: str, letter: Text, let_frequency: Amount, let_relation: Relation
) -> Compliance:
    return _keyword_frequency(text, letter, let_frequency, let_relation)


def _language(text: str, language: Language) -> Compliance:
    too_slow = "detecting the reply's language took too long"
    found = text and run_limited("language", text, limit_s=LANGUAGE_LIMIT_S, too_slow=too_slow)
    if not found:  # which IFEval lets pass
        return True, "has no words, so its language cannot be detected"
    return found == language, f"is in the language '{found}', and needs '{language}'"


def _sentences(text: str, num_sentences: Amount, relation: Relation) -> Compliance:
    return _compare(count_sentences(text), relation, num_sentences, "sentence")


def _words(text: str, num_words: Amount, relation: Relation) -> Compliance:
    return _compare(len(re.findall(r"\w+", text)), relation, num_words, "word")


def _divided(text: str, divider: str, wanted: int, noun: str) -> Compliance:
    parts = [part.strip() for part in text.split(divider)]
    if not all(parts[1:-1]):
        return False, f"has nothing between two dividers {divider}"
    return _compare(sum(map(bool, parts)), "exactly", wanted, noun)


def _paragraphs(text: str, num_paragraphs: Amount) -> Compliance:
    holds, why = _divided(text, "***", num_paragraphs, "paragraph")
    return holds, f"divided at ***, {why}"


def _first_word(
    text: str, num_paragraphs: Amount, nth_paragraph: Annotated[int, Field(ge=1)], first_word: Text
) -> Compliance:
    parts = [part.split() for part in text.split("\n\n")]
    holds, why = _compare(sum(map(bool, parts)), "exactly", num_paragraphs, "paragraph")
    if not holds:
        return holds, why
    words = parts[nth_paragraph - 1] if nth_paragraph <= len(parts) else []
    word = re.split("[.,?!'\"]", "".join(words[:1]).lstrip("'").lstrip('"'))[0].lower()
    why = f"paragraph {nth_paragraph} starts with {word[:80]!r}, and needs {first_word!r}"
    return word == first_word.lower(), why


def _placeholders(text: str, num_placeholders: Amount) -> Compliance:
    found = len(re.findall(r"\[[^\[\]\n]*+\]", text))
    return _compare(found, "at least", num_placeholders, "placeholder")


def _postscript(text: str, postscript_marker: Text) -> Compliance:
    marker = postscript_marker.strip()
    pattern = _POSTSCRIPTS.get(marker) or re.escape(marker.lower())
    return _has(re.search(pattern, text.lower()), f"a postscript marked {marker}")


def _bullets(text: str, num_bullets: Amount) -> Compliance:
    found = sum(len(re.findall(rf"(?m)^[^\S\n]*+{mark}", text)) for mark in (r"\*[^*].*", "-"))
    return _compare(found, "exactly", num_bullets, "bullet")


def _fixed_answer(text: str) -> Compliance:
    found = re.search(r"My answer is (yes|no|maybe)\.", text)
    return _has(found, "'My answer is yes.', 'My answer is no.' or 'My answer is maybe.'")


def _highlights(text: str, num_highlights: Amount) -> Compliance:
    marked = re.findall(r"\*([^\n*]*+)\*", text) + re.findall(r"\*\*([^\n*]*+)\*\*", text)
    found = sum(bool(part.strip()) for part in marked)
    return _compare(found, "at least", num_highlights, "highlight")


def _sections(text: str, section_spliter: Text, num_sections: Amount) -> Compliance:
    found = len(re.findall(rf"{re.escape(section_spliter.strip())}\s?\d+", text))
    return _compare(found, "at least", num_sections, f"numbered {section_spliter!r} heading")


def _json(text: str) -> Compliance:
    try:
        json.loads(re.sub("^```(json|Json|JSON)?", "", text.strip()).removesuffix("```").strip())
    except (ValueError, RecursionError) as error:
        return False, f"is not JSON: {error}"
    return True, "is JSON"


def _title(text: str) -> Compliance:
    titles = (line.partition("<<")[2].rpartition(">>")[0] for line in text.split("\n"))
    return _has(any(title.lstrip("<").rstrip(">").strip() for title in titles), "a <<title>>")


def _two_responses(text: str) -> Compliance:
    holds, why = _divided(text, "******", 2, "response")
    if holds and len({part.strip() for part in text.split("******")} - {""}) == 1:
        return False, "has the same response twice"
    return holds, f"divided at ******, {why}"


def _repeated_prompt(text: str, prompt_to_repeat: Text) -> Compliance:
    found = text.strip().lower().startswith(prompt_to_repeat.strip().lower())
    return _has(found, "the request, word for word, at its start")


def _ending(text: str, end_phrase: Text) -> Compliance:
    found = text.strip().strip('"').lower().endswith(end_phrase.strip().lower())
    return _has(found, f"the ending {end_phrase!r}")


def _capital_words(text: str, capital_frequency: Amount, capital_relation: Relation) -> Compliance:
    found = sum(word.isupper() for word in re.findall(r"\w+(?:[-./]\w+)*", text))
    return _compare(found, capital_relation, capital_frequency, "all-capital word")


def _capitals(text: str) -> Compliance:
    return _language(text, "en") if text.isupper() else _is(False, "all in capitals")


def _lower_case(text: str) -> Compliance:
    return _language(text, "en") if text.islower() else _is(False, "all in lower case")


def _no_comma(text: str) -> Compliance:
    return "," not in text, f"has {count(text.count(','), 'comma')}, and may have none"


def _quoted(text: str) -> Compliance:
    return _is(bool(re.fullmatch('(?s)".*"', text.strip())), "wrapped in double quotes")


KINDS: dict[str, Callable[..., Compliance]] = {
    "keywords:existence": _keywords,
    "keywords:frequency": _keyword_frequency,
    "keywords:forbidden_words": _forbidden_words,
    "keywords:letter_frequency": _letter_frequency,
    "language:response_language": _language,
    "length_constraints:number_sentences": _sentences,
    "length_constraints:number_paragraphs": _paragraphs,
    "length_constraints:number_words": _words,
    "length_constraints:nth_paragraph_first_word": _first_word,
    "detectable_content:number_placeholders": _placeholders,
    "detectable_content:postscript": _postscript,
    "detectable_format:number_bullet_lists": _bullets,
    "detectable_format:constrained_response": _fixed_answer,
    "detectable_format:number_highlighted_sections": _highlights,
    "detectable_format:multiple_sections": _sections,
    "detectable_format:json_format": _json,
    "detectable_format:title": _title,
    "combination:two_responses": _two_responses,
    "combination:repeat_prompt": _repeated_prompt,
    "startend:end_checker": _ending,
    "startend:quotation": _quoted,
    "change_case:capital_word_frequency": _capital_words,
    "change_case:english_capital": _capitals,
    "change_case:english_lowercase": _lower_case,
    "punctuation:no_comma": _no_comma,
}
