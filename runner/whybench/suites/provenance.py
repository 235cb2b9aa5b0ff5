"""Where a suite comes from, since when, and who may see it."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import Field

from whybench.suites.columns import Row
from whybench.suites.schema import BadField, Fields, Label, YesOrNo, is_blank, validate


class Provenance(Fields):
    source: Label = ""
    date: Label = ""
    private: YesOrNo = False
    canary: Annotated[Label, Field(min_length=12, max_length=500)] = ""


PROVENANCE_KEYS = tuple(Provenance.model_fields)


def read_provenance(heading: Row) -> dict[str, Any]:
    if "private" in heading and is_blank(heading["private"]):
        raise BadField("private", "'private' has no value", "Write true or false.")
    found: Provenance = validate(Provenance, {key: heading.get(key) for key in PROVENANCE_KEYS})
    if found.date and not first_day(found.date):
        remedy = "Write it like 2024, 2024-03 or 2024-03-09."
        raise BadField("date", f"'date' is '{found.date}', which is no date in that form", remedy)
    return found.given()


def first_day(written: str) -> date | None:
    """Of a year, a month or a day."""
    if not re.fullmatch(r"\d{4}(-\d\d){0,2}", written):
        return None
    try:
        return date.fromisoformat(f"{written}-01-01"[:10])
    except ValueError:
        return None
