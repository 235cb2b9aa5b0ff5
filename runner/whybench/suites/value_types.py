"""The types of a suite's values. Every value arrives as text, as it was written."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
)

from whybench.errors import BadInput
from whybench.files.json_files import parse_json_values
from whybench.files.values import infer_types

MAX_COUNT = 10_000_000
MAX_PRINTED_LIST = 100_000  # characters; Python's parser takes hundreds of bytes for each
NUMBER = r"-?\d{1,30}(?:\.\d{1,30})?"
_EXACT = re.compile(rf"{NUMBER}|-?\d{{1,30}}/[1-9]\d{{0,29}}")


class BadField(Exception):
    """What is wrong with an entry. The caller knows the file and the test, and adds them."""

    def __init__(self, key: str, cause: str, remedy: str) -> None:
        self.key = key
        self.cause = cause
        self.remedy = remedy


class Invalid(ValueError):
    """What a validator found wrong. `{key}` in the cause stands for the name of the field."""

    def __init__(self, cause: str, remedy: str) -> None:
        self.cause = cause
        self.remedy = remedy


def validate(kind: Any, value: object, key: str = "", written: Mapping[str, str] = {}) -> Any:
    """Return a value as this type, or raise BadField. `written` has the user's names for keys."""
    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as errors:
        error = errors.errors()[0]
    names = [key] * bool(key) + [name for name in error["loc"] if isinstance(name, str)]
    names[0] = written.get(names[0], names[0])
    if isinstance(found := error.get("ctx", {}).get("error"), Invalid):
        cause, remedy = found.cause.replace("{key}", names[-1]), found.remedy
    elif error["type"] == "missing":
        raise BadField(names[0], f"'{names[-1]}' is missing in '{names[-2]}'", "Add it.")
    else:
        cause, remedy = f"'{names[-1]}' cannot be {error['input']!r}", f"{error['msg']}."
    raise BadField(names[0], "".join(f"in '{name}', " for name in names[:-1]) + cause, remedy)


def read_prose(value: object, key: str) -> str:
    return str(validate(Prose, value, key))


def read_label(value: object, key: str) -> str:
    return read_prose(value, key).strip()


def read_mapping(value: object, key: str) -> dict[str, object]:
    return dict(validate(Dictionary, value, key))


def read_cell(value: object, key: str) -> Any:
    return validate(TableCell, value, key)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def is_lettered(options: Mapping[str, object]) -> bool:
    return len(options) > 1 and "".join(options).lower() == ascii_lowercase[: len(options)]


def is_numeric(pool: str | Sequence[str]) -> bool:
    return isinstance(pool, str) or all(as_fraction(item) is not None for item in pool)


def as_fraction(text: str) -> Fraction | None:
    return Fraction(text) if _EXACT.fullmatch(text) else None


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _text(value: object) -> str:
    if not isinstance(value, str):
        kinds = {list: "a list", dict: "a mapping"}
        found = next((name for kind, name in kinds.items() if isinstance(value, kind)), "empty")
        remedy = "Give one piece of text, in quotes if it holds brackets or a colon."
        raise Invalid(f"expected text in '{{key}}', but it is {found}", remedy)
    if not value.isascii() and re.search("[\ud800-\udfff]", value):
        remedy = "Complete or remove the \\ud… escape."
        raise Invalid("'{key}' holds half of a Unicode character", remedy)
    return str(value)


def _number(value: object) -> float:
    try:
        # It reads the digits of any script, as pydantic does not, but not a full-width point.
        return float(_text(value).replace("\uff0e", "."))
    except ValueError:
        raise Invalid(f"'{{key}}' is '{value}', not a number", "Write it like 20 or 2.5.") from None


def _whole_number(value: object) -> float:
    # A spreadsheet may write 512.0, but 1.000 is a thousand in much of the world.
    if not (number := _number(value)).is_integer() or str(value).endswith(".000"):
        raise Invalid(f"'{{key}}' is '{value}', not a whole number", "Write it like 2048.")
    return number


def _json_in_cell(value: object) -> object:
    """Parse a table's cell, which holds a list or a mapping as JSON text."""
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "["))):
        return value
    try:
        first, *others = parse_json_values(value, Path("'{key}'"))
    except BadInput as error:
        raise Invalid(f"in {error.cause.removesuffix('.')}", error.remedy) from None
    return [first, *others] if others else first


def as_mapping(value: object) -> dict[str, object]:
    if not isinstance(mapping := _json_in_cell(value), dict):
        raise Invalid("expected a mapping in '{key}'", 'Write it like {"name": "value"}.')
    return mapping


def as_list(value: object) -> list[object]:
    if not isinstance(items := _json_in_cell(value), list):
        raise Invalid("expected a list in '{key}'", "Put it in [ ], even if there is one.")
    return items


def _printed_list(cell: str) -> list[object] | None:
    """Read a list within one cell: in JSON, or as pandas prints one. Released suites have both."""
    as_json = json.JSONDecoder(parse_int=str, parse_float=str).decode
    for parse in (as_json, ast.literal_eval) if len(cell) <= MAX_PRINTED_LIST else (as_json,):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if cell.startswith("[") and isinstance(items := parse(cell), list):
                return items
    return None


def _options(value: object) -> dict[str, Any]:
    options = {str(name): infer_types(item) for name, item in as_mapping(value).items()}
    _text(json.dumps(options, ensure_ascii=False))  # for its check of Unicode
    return options


def _stops(value: object) -> list[object]:
    if isinstance(value, str):
        value = _printed_list(value) or [value]
    if "" in (stops := value if isinstance(value, list) else [value]):
        raise Invalid("an empty stop would cut every answer to nothing", "Remove it.")
    return stops


def _choices(value: object) -> list[object]:
    if isinstance(value, str) and value.startswith('{"'):
        value = _json_in_cell(value)
    if isinstance(value, str):
        value = _printed_list(value) or value.strip().split("|" if "|" in value else "\n")
    if isinstance(value, dict) and is_lettered(value):
        value = list(value.values())
    if not isinstance(value, list) or len(value) == 1 or len(value) > len(ascii_lowercase):
        remedy = 'Write them as ["Venus", "Mars"] or as Venus|Mars.'
        raise Invalid("'{key}' is not a list of 2 to 26 options", remedy)
    for letter, option in zip(ascii_lowercase, value, strict=False):
        if is_blank(option):
            raise Invalid(f"option {letter.upper()} is empty", "Fill it in or remove it.")
    return value


def _target(value: object) -> object:
    """Read a target. A leading space is kept, for a test of this exact text's likelihood."""
    if isinstance(value, dict | list):
        _options({"target": value})  # for its check of Unicode; the scorer decides what it means
        return value
    return _text(value).rstrip()


def _listed(value: object, separators: str) -> list[object]:
    """Read a list, which a table's cell holds as JSON or with separators."""
    if isinstance(value, str):
        value = [] if value == "[]" else _printed_list(value) or re.split(separators, value)
    return [item for item in as_list(value) if not is_blank(item)]


Prose = Annotated[str, BeforeValidator(_text)]
Label = Annotated[Prose, AfterValidator(str.strip)]
Keyword = Annotated[Label, AfterValidator(str.lower)]
YesOrNo = Annotated[bool, BeforeValidator(lambda value: _text(value).strip())]
WholeNumber = Annotated[int, BeforeValidator(_whole_number)]
PositiveCount = Annotated[WholeNumber, Field(ge=1, le=MAX_COUNT)]
Seed = Annotated[WholeNumber, Field(ge=0, le=2**32)]
RealNumber = Annotated[float, BeforeValidator(_number), Field(allow_inf_nan=False)]
Weight = Annotated[RealNumber, Field(gt=0, le=1e9)]
TableCell = Annotated[Any, PlainValidator(_json_in_cell)]
Dictionary = Annotated[Any, PlainValidator(as_mapping)]
OptionValues = Annotated[dict[str, Any], PlainValidator(_options)]
Target = Annotated[Any, PlainValidator(_target)]
Targets = Annotated[list[Label], BeforeValidator(lambda value: _listed(value, r"\|"))]
Tags = Annotated[tuple[Label, ...], BeforeValidator(lambda value: _listed(value, "[,;|]"))]
Stops = Annotated[tuple[Prose, ...], BeforeValidator(_stops)]
ChoiceList = Annotated[tuple[Label, ...], BeforeValidator(_choices)]
