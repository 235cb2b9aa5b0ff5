"""From one entry of a suite file to the typed fields of a test."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from more_itertools import rstrip
from pydantic import field_validator

from whybench.errors import suggest
from whybench.records import Haystack, Task, Test
from whybench.suites.keys import MEASURES, TEST_KEYS, is_safe_to_ignore, option_label, standard_key
from whybench.suites.schema import (
    AS_LIST,
    BadField,
    CheckFields,
    ChoiceList,
    Fields,
    HaystackFields,
    Keyword,
    Label,
    OptionValues,
    PositiveCount,
    Prose,
    Stops,
    Target,
    TaskFields,
    ToolFields,
    Weight,
    YesOrNo,
    is_blank,
    is_lettered,
    read_cell,
    validate,
)
from whybench.suites.variants import MAX_VARIANTS, Variant


class TestFields(Fields):
    """What a suite may say of a test."""

    id: Label = ""
    input: Prose = ""
    target: Target = ""
    scorer: Keyword = ""
    choices: ChoiceList = ()
    dimension: Label = ""
    points: Weight = 1
    max_tokens: PositiveCount = 1
    stop: Stops = ()
    options: OptionValues = {}
    checks: Annotated[tuple[CheckFields, ...], AS_LIST] = ()
    tools: Annotated[tuple[ToolFields, ...], AS_LIST] = ()
    haystack: HaystackFields | None = None
    task: TaskFields | None = None
    measure: Keyword = ""
    variants: Annotated[tuple[Variant, ...], AS_LIST] = ()
    retired: YesOrNo = False

    @field_validator("tools", mode="before")
    @classmethod
    def _unwrapped(cls, tools: object) -> object:
        """Tools are often copied from a request, where each is {type: function, function: …}."""
        if not isinstance(tools := read_cell(tools, "tools"), list):
            return tools
        is_wrapped = [isinstance(t, dict) and t.keys() == {"type", "function"} for t in tools]
        return [
            t["function"] if wrapped else t for t, wrapped in zip(tools, is_wrapped, strict=True)
        ]

    def given(self) -> dict[str, Any]:
        """Return the fields that were set, as a `Test` holds them."""
        fields = super().given()
        if self.measure and self.measure not in MEASURES:
            cause = f"there is no measure '{self.measure}'"
            raise BadField("measure", cause, suggest(self.measure, MEASURES))
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise BadField("tools", "two tools have the same name", "Rename or remove one.")
        if len(self.variants) > MAX_VARIANTS:
            raise BadField("variants", f"it has over {MAX_VARIANTS} variants", "Remove some.")
        if self.haystack and {"share", "tokens"} <= self.haystack.model_fields_set:
            raise BadField("haystack", "'haystack' has both 'share' and 'tokens'", "Remove one.")
        built = {
            "tools": tuple(tool.model_dump() for tool in self.tools),
            "haystack": self.haystack and Haystack(**{"seed": 0, **self.haystack.given()}),
            "task": self.task and Task(**self.task.given()),
            "variants": [v.model_dump(mode="json", exclude_defaults=True) for v in self.variants],
        }
        return {name: built.get(name, value) for name, value in fields.items()}


def read_fields(entry: Mapping[str, object], *, ignore_extras: bool) -> dict[str, Any]:
    """Return the fields that an entry sets, under whatever names it gives them."""
    fields: dict[str, object] = {}
    written_as: dict[str, str] = {}
    options: dict[str, object] = {}
    for written, value in entry.items():
        key = _key_meant(written, value)
        if ignore_extras and _is_category(key, value):
            continue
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
    given: dict[str, Any] = validate(TestFields, fields, written=written_as).given()
    if not given.get("choices") and (choices := _choices_from_columns(options)):
        given["choices"] = validate(ChoiceList, choices, "choices")
    return given


def ignored_columns(entry: Mapping[str, object], test: Test) -> list[str]:
    keys = {written: standard_key(written) for written in entry}
    return [
        written
        for written, key in keys.items()
        if _is_category(key, entry[written])
        or not (key in TEST_KEYS or (test.choices and option_label(key)))
    ]


def _is_category(key: str, value: object) -> bool:
    """Many data files have a column of their own under one of these names."""
    if key == "variants":
        items = value if isinstance(value, list) else []
        is_cell = isinstance(value, str) and re.match(r"\s*(\[\s*\{|$)", value)
        return not (is_cell or any(isinstance(item, dict) for item in items))
    if key == "measure":
        return not is_blank(value) and str(value).strip().lower() not in MEASURES
    return key == "task" and isinstance(value, str) and not value.lstrip().startswith("{")


def _key_meant(written: str, value: object) -> str:
    """Under `options`, a mapping is for the scorer, and anything else lists the choices."""
    key = standard_key(written)
    if key != "options":
        return key
    if isinstance(value, str) and value.lstrip().startswith("{"):
        value = read_cell(value, written)
    is_for_scorer = is_blank(value) or (isinstance(value, dict) and not is_lettered(value))
    return key if is_for_scorer else "choices"


def _choices_from_columns(options: dict[str, object]) -> list[object]:
    """Columns A, B, C…, of which a test with fewer options leaves the last ones empty."""
    labels = sorted(options, key=lambda label: label.zfill(2))
    if len(labels) < 2 or labels[0] not in ("a", "0", "1"):
        return []
    return list(rstrip((options[label] for label in labels), is_blank))
