"""From the entries of a file to tests, saying where in it anything is wrong."""

from collections.abc import Callable
from pathlib import Path

from whybench.errors import BadInput, BadTest
from whybench.files.values import line_of, place
from whybench.records.suite import Test
from whybench.suites.fields import read_fields, standard_key
from whybench.suites.formats import is_yaml
from whybench.suites.making import TestMaker
from whybench.suites.mapping import Row
from whybench.suites.value_types import BadField
from whybench.suites.variants import declared_variants

Checker = Callable[[Test], None]  # which raises BadTest

HOW_TO_WRITE = 'Write each test like {"input": "What is 2 + 2?", "target": "4"}'


def read_tests(
    rows: list[object],
    path: Path,
    convert: Callable[[Row], Row],
    maker: TestMaker,
    check: Checker,
    id_stem: str = "",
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
        usual_id = f"{id_stem}-{index + 1}" if id_stem else str(index + 1)
        usual_id = id_stem if id_stem and len(rows) == 1 else usual_id
        test_id = _written_id(row) or usual_id
        try:
            entry = convert(row)
            test_id = _written_id(entry) or usual_id
            fields = read_fields(entry, ignore_extras=ignore_extras)
            is_retired = fields.pop("retired", False)
            fields = {"id": test_id, **fields}
            if fields["id"] in first_lines:
                cause = f"the test on line {first_lines[fields['id']]} has the same id"
                raise BadField("id", cause, "Give each test its own id.")
            test = None if is_retired else maker.test(fields)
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
        for variant in declared_variants(test, seed=0) if test.variants else ():
            check(variant)
    except BadTest as error:
        raise BadField("", where + error.cause.removesuffix("."), error.remedy) from None


def _written_id(entry: dict[str, object]) -> str | None:
    value = next((value for key, value in entry.items() if standard_key(key) == "id"), None)
    return value.strip() if isinstance(value, str) else None
