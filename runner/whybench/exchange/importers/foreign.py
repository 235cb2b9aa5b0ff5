"""Reads another tool's values, loosely and within limits."""

import json
import math
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, ConfigDict, Field, ValidationError, model_validator

from whybench.errors import BadInput
from whybench.files.values import infer_types, line_of, place
from whybench.progress import Progress
from whybench.units import whole_characters

GRADE_WORDS = {
    **dict.fromkeys(("c", "true", "yes", "pass", "passed", "correct", "right"), 1.0),
    **dict.fromkeys(("i", "n", "false", "no", "fail", "failed", "incorrect", "wrong"), 0.0),
    "p": 0.5,  # Inspect's "partial"
}
ROUNDING = 1e-4


class Foreign(BaseModel):
    """The keys that we read. Tools add others, and write null for what they lack."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, content: object) -> object:
        if isinstance(content, dict):
            return {key: value for key, value in content.items() if value is not None}
        return content


F = TypeVar("F", bound=Foreign)


def nested(*keys: str, default: object = None) -> Any:
    """Declare a field of a `Foreign` by the keys that lead to it. With `...` it is required."""
    return Field(default, validation_alias=AliasPath(*keys))


def plain(value: object) -> Any:
    """Return the value with its numbers typed, and its text fit to be saved."""
    return json.loads(whole_characters(json.dumps(infer_types(value), ensure_ascii=False)))


def read_as(kind: type[F], content: object, where: Path | str) -> F:
    try:
        if isinstance(content, bytes):
            return kind.model_validate_json(content)
        return kind.model_validate(plain(content))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise BadInput(
            f"{where} is not in its tool's format ({key or 'the content'}: {first['msg']}).",
            "Check that the file is whole and unedited.",
        ) from None


def read_each(kind: type[F], rows: list[object], path: Path) -> list[F]:
    return [read_as(kind, row, place(path, line_of(rows, at))) for at, row in enumerate(rows)]


def as_share(value: object) -> float | None:
    """Read a grade from 0 to 1. None if it is not one."""
    if isinstance(value, str):
        text = value.strip().lower()
        if text in GRADE_WORDS:
            return GRADE_WORDS[text]
        value = as_number(text)
        if value is not None and text.endswith("%"):
            value /= 100
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def as_number(text: str) -> float | None:
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def check_against(stated: object, ours: float, what: str, progress: Progress) -> None:
    if isinstance(stated, int | float) and abs(stated - ours) > ROUNDING:
        progress.warn(
            f"The log gives {stated:.4g} for {what}, but the mean of its samples is {ours:.4g}, "
            "which is what counts here. Samples are missing, or its metric is not a mean."
        )
