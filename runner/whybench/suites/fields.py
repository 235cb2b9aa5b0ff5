"""Reads a test's keys, under the other names that people give them too, and a provenance."""

import re
from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from more_itertools import rstrip

from whybench.errors import suggest
from whybench.records.suite import Test
from whybench.suites.conversations import read_conversation, with_conversation
from whybench.suites.schema import MEASURES, Provenance, TestFields
from whybench.suites.value_types import (
    BadField,
    ChoiceList,
    is_blank,
    is_lettered,
    read_cell,
    validate,
)

TEST_KEYS = (*TestFields.model_fields, "messages", "ideal")
# Data files had columns of their own by these names before they were keys, and must load as then.
LATER_KEYS = ("system", "turns", "input_file", "messages", "ideal", "targets", "tags", "notes")
_EARLIER_KEYS = tuple(key for key in TEST_KEYS if key not in (*LATER_KEYS, "retired"))
_STANDS_IN_FOR = {"input_file": "input", "messages": "input", "ideal": "target"}
_SYNONYMS = {
    "question": "input",
    "prompt": "input",
    "problem": "input",
    "answer": "target",
    "expected": "target",
    "expected_answer": "target",
    "expected_output": "target",
    "correct_answer": "target",
    "maxtokens": "max_tokens",
    "system_prompt": "system",
}
# Leaving one of these out would ask the model a different question from the one meant.
_PROMPT_PARTS = {"context", "passage", "instruction", "instructions"}
_LOOKALIKES = {"checked", "tasks", "opinion", "tool"}
_OPTION = re.compile(r"(?:choice|option)_?([a-z]|\d{1,2})|([a-z])")


def read_fields(entry: Mapping[str, object], *, ignore_extras: bool) -> dict[str, Any]:
    """Return the fields that an entry sets, under whatever names it gives them."""
    fields: dict[str, object] = {}
    written_as: dict[str, str] = {}
    options: dict[str, object] = {}
    for written, value in entry.items():
        key = _key_meant(written, value)
        if ignore_extras and _is_category(key, value, entry):
            continue
        key = key if is_blank(value) else {"messages": "input", "ideal": "target"}.get(key, key)
        if key in written_as:
            cause = f"both '{written_as[key]}' and '{written}' give the {key}"
            raise BadField(written, cause, "Rename or remove one.")
        if key in TEST_KEYS:
            written_as[key], fields[key] = written, value
        elif ignore_extras and (label := option_label(key)):
            options[label] = value
        elif not (ignore_extras and is_safe_to_ignore(key)):
            remedy = suggest(key, TEST_KEYS)
            if value is None and not ignore_extras:
                remedy += " Within { }, put text that holds a comma in quotes."
            raise BadField(written, f"unknown key '{written}'", remedy)
    given = _validated(fields, written_as)
    if not given.get("choices") and (choices := _choices_from_columns(options)):
        given["choices"] = validate(ChoiceList, choices, "choices")
    return given


def _validated(fields: dict[str, object], written_as: dict[str, str]) -> dict[str, Any]:
    key = written_as.get("input", "")
    fields = {name: value for name, value in fields.items() if name not in ("messages", "ideal")}
    is_conversation = isinstance(fields.get("input"), list) or plain_key(key) == "messages"
    conversation = fields.pop("input") if is_conversation else None
    given: dict[str, Any] = validate(TestFields, fields, written=written_as).given()
    if is_blank(conversation):
        return given
    messages = read_conversation(
        conversation, key, is_from_evals=written_as.get("target") == "ideal"
    )
    return with_conversation(given, messages, key)


def ignored_columns(entry: Mapping[str, object], test: Test) -> list[str]:
    keys = {written: standard_key(written) for written in entry}
    return [
        written
        for written, key in keys.items()
        if _is_category(key, entry[written], entry)
        or not (key in TEST_KEYS or (test.choices and option_label(key)))
    ]


def _is_category(key: str, value: object, entry: Mapping[str, object]) -> bool:
    """Say whether a column is a data file's own, which only shares a name with one of our keys."""
    if usual := _STANDS_IN_FOR.get(key):
        filled = {standard_key(name) for name in entry if not is_blank(entry[name])}
        return {key, usual} <= filled
    if key == "turns":
        if isinstance(value, list):
            return any(isinstance(t, dict) and not {"input", "input_file"} & {*t} for t in value)
        return not (is_blank(value) or str(value).startswith("["))
    if key in ("tags", "notes"):
        try:
            validate(TestFields, {key: value})
        except BadField:
            return True
    if key == "variants":
        items = value if isinstance(value, list) else []
        is_cell = isinstance(value, str) and re.match(r"\s*(\[\s*\{|$)", value)
        return not (is_cell or any(isinstance(item, dict) for item in items))
    if key == "measure":
        return not is_blank(value) and str(value).strip().lower() not in MEASURES
    return key == "task" and isinstance(value, str) and not value.lstrip().startswith("{")


def _key_meant(written: str, value: object) -> str:
    """Return the key meant. Under `options`, a mapping is for the scorer, and a list is choices."""
    key = standard_key(written)
    if key != "options":
        return key
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = read_cell(value, written)
    is_for_scorer = is_blank(value) or (isinstance(value, dict) and not is_lettered(value))
    return key if is_for_scorer else "choices"


def _choices_from_columns(options: dict[str, object]) -> list[object]:
    """Return columns A, B, C…, of which a test with fewer options leaves the last ones empty."""
    labels = sorted(options, key=lambda label: label.zfill(2))
    if len(labels) < 2 or labels[0] not in ("a", "0", "1"):
        return []
    return list(rstrip((options[label] for label in labels), is_blank))


@lru_cache(maxsize=1024)
def plain_key(written: str) -> str:
    """Spell a key plainly: 'Max Tokens' is max_tokens."""
    return "_".join(written.casefold().replace("-", " ").split())


def standard_key(written: str) -> str:
    """Return our name for a key: 'Question' is input."""
    return _SYNONYMS.get(plain_key(written), plain_key(written))


def option_label(key: str) -> str | None:
    """Return the letter or number of a column that holds one option, like 'a' or 'choice_2'."""
    option = _OPTION.fullmatch(key)
    return (option[1] or option[2]) if option else None


@lru_cache
def is_safe_to_ignore(key: str) -> bool:
    """Say whether a key is a data file's own note or source, and not a misspelt one of ours."""
    if key in _LOOKALIKES:
        return True
    return key not in _PROMPT_PARTS and not get_close_matches(key, _EARLIER_KEYS, n=1, cutoff=0.8)


PROVENANCE_KEYS = tuple(Provenance.model_fields)


def read_provenance(heading: Mapping[str, object]) -> dict[str, Any]:
    if "private" in heading and is_blank(heading["private"]):
        raise BadField("private", "'private' has no value", "Write true or false.")
    found: Provenance = validate(Provenance, {key: heading.get(key) for key in PROVENANCE_KEYS})
    if found.date and not first_day(found.date):
        remedy = "Write it like 2024, 2024-03 or 2024-03-09."
        raise BadField("date", f"'date' is '{found.date}', which is no date in that form", remedy)
    return found.given()


def first_day(written: str) -> date | None:
    """Return the first day of a year, a month or a day."""
    if not re.fullmatch(r"\d{4}(-\d\d){0,2}", written):
        return None
    try:
        return date.fromisoformat(f"{written}-01-01"[:10])
    except ValueError:
        return None
