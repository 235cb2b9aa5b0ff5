"""From the entries of a file to tests, saying where in it anything is wrong."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from whybench.errors import BadInput, BadTest
from whybench.files.values import line_of, place
from whybench.records.round import Check, Test
from whybench.suites.fields import read_fields, standard_key
from whybench.suites.formats import is_yaml
from whybench.suites.mapping import Row
from whybench.suites.schema import BadField
from whybench.suites.variants import declared_variants

Checker = Callable[[Test], None]  # which raises BadTest

HOW_TO_WRITE = 'Write each test like {"input": "What is 2 + 2?", "target": "4"}'

# Whether any other scorer can do without one is left to `check`.
_NEED_A_TARGET = ("exact", "contains", "regex", "number", "choice", "likelihood")


def read_tests(
    rows: list[object],
    path: Path,
    convert: Callable[[Row], Row],
    defaults: dict[str, Any],
    check: Checker,
) -> list[Test | None]:
    """Read rows, which `convert` puts under our keys. A retired test is None, and keeps its id."""
    ignore_extras = not is_yaml(path)  # a data file has columns of its own
    tests: list[Test | None] = []
    first_lines: dict[str, int | None] = {}
    for index, row in enumerate(rows):
        line = line_of(rows, index)
        if not isinstance(row, dict) or not row:
            cause = f"{place(path, line)}: entry {index + 1} is no test."
            raise BadInput(cause, f"{HOW_TO_WRITE}.")
        line = line or line_of(row, next(iter(row)))
        test_id = _written_id(row) or str(index + 1)
        try:
            entry = convert(row)
            test_id = _written_id(entry) or str(index + 1)
            fields = read_fields(entry, ignore_extras=ignore_extras)
            is_retired = fields.pop("retired", False)
            fields = {"id": test_id, **fields}
            if fields["id"] in first_lines:
                cause = f"the test on line {first_lines[fields['id']]} has the same id"
                raise BadField("id", cause, "Give each test its own id.")
            test = None if is_retired else _make_test(fields, defaults)
            if test:
                _check_with_variants(test, check)
        except BadField as error:
            where = place(path, line_of(row, error.key) or line)
            raise BadInput(f"{where}, test {test_id!r}: {error.cause}.", error.remedy) from None
        first_lines[fields["id"]] = line
        tests.append(test)
    return tests


def _check_with_variants(test: Test, check: Checker) -> None:
    where = ""
    try:
        check(test)
        where = "in 'variants', "
        for variant in declared_variants(test, seed=0):
            check(variant)
    except BadTest as error:
        raise BadField("", where + error.cause.removesuffix("."), error.remedy) from None


def _written_id(entry: dict[str, object]) -> str | None:
    value = next((value for key, value in entry.items() if standard_key(key) == "id"), None)
    return value.strip() if isinstance(value, str) else None


def _make_test(own: dict[str, Any], defaults: dict[str, Any]) -> Test:
    scorer = _scorer(own, defaults)
    if scorer != "likelihood" and isinstance(own.get("target"), str):
        own = own | {"target": own["target"].lstrip()}
    fields = {**defaults, **own, "scorer": scorer}
    fields["options"] = _with_defaults(own.get("options", {}), fields["scorer"], defaults)
    if isinstance(own.get("target"), dict):
        if fields["scorer"] not in ("json", "tool_call"):
            cause = "expected text in 'target', but it is a mapping"
            raise BadField("target", cause, "Give one piece of text, or use the json scorer.")
        fields["target"] = json.dumps(own["target"], ensure_ascii=False)
    fields["checks"] = tuple(
        Check(
            scorer=check.scorer,
            target=check.target or own.get("target", ""),
            weight=check.weight,
            options=_with_defaults(check.options, check.scorer, defaults),
        )
        for check in own.get("checks", ())
    )
    if "haystack" not in own and "task" not in own:
        for key in ("input", "target") if fields["scorer"] in _NEED_A_TARGET else ("input",):
            if key not in own:
                remedy = "Give it one (in YAML, in quotes if it starts with #), or remove it."
                raise BadField(key, f"it has no {key}", remedy)
    return Test(**{"input": "", "target": "", **fields})


def _scorer(own: dict[str, Any], defaults: dict[str, Any]) -> str:
    if measure := own.get("measure") or defaults.get("measure"):
        for key in ("scorer", "checks", "task", "choices"):
            if own.get(key):
                cause = f"it measures {measure} in place of a score, but has '{key}'"
                raise BadField(key, cause, f"Remove '{key}', or 'measure'.")
        return str(measure)
    for key in ("task", "checks"):
        if own.get(key):
            if own.get("scorer", key) != key:
                raise BadField("scorer", f"it has both '{key}' and a scorer", "Remove the scorer.")
            return key
    usual = "choice" if own.get("choices") else "exact"
    return str(own.get("scorer") or defaults.get("scorer") or usual)


def _with_defaults(
    options: dict[str, Any], scorer: str, defaults: dict[str, Any]
) -> dict[str, Any]:
    """Add the suite's options, which are for the suite's scorer if it names one."""
    applies = scorer not in ("checks", "task") and defaults.get("scorer", scorer) == scorer
    return {**defaults.get("options", {}), **options} if applies else options
