"""Loads a suite from a file or the hub: its heading, its tests and its examples."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whybench.errors import BadInput, BadTest, suggest
from whybench.files.text import check_rows
from whybench.files.values import line_of, place
from whybench.progress import Progress
from whybench.records.suite import Suite, Test
from whybench.suites import hub
from whybench.suites.benchmarks import bfcl, layouts
from whybench.suites.benchmarks.layouts import BBH, BFCL, MMLU, WINOGRANDE, Layout
from whybench.suites.contents import make_suite
from whybench.suites.entries import HOW_TO_WRITE, Checker, read_tests
from whybench.suites.fields import PROVENANCE_KEYS, read_fields, read_provenance
from whybench.suites.folders import load_folder
from whybench.suites.formats import (
    is_test,
    is_yaml,
    read_document,
    refuse_other_tools,
    unpacked_name,
)
from whybench.suites.linked_files import LinkedFiles
from whybench.suites.making import TestMaker
from whybench.suites.mapping import FieldMapping, Row
from whybench.suites.named import load_from_folder
from whybench.suites.spreadsheets import USUAL_HEADER
from whybench.suites.value_types import BadField, read_label
from whybench.units import count, listed

_DEFAULT_KEYS = (
    *("scorer", "dimension", "points", "max_tokens", "stop", "options", "measure"),
    *("system", "tags"),
)
_CONTENT_KEYS = ("tests", "data", "fields", "template", "examples")
_SUITE_KEYS = (
    "name",
    "version",
    "description",
    "notes",
    *PROVENANCE_KEYS,
    *_CONTENT_KEYS,
    *_DEFAULT_KEYS,
)
_SPLITS = ("test", "train", "dev", "val", "validation")
_SHARD = re.compile(r"(\w+)-\d{5}-of-(\d{5})(-[0-9a-f]+)?")


@dataclass(frozen=True)
class _Rows:
    items: list[object]
    path: Path
    origin: hub.HubFile | None
    benchmark: Layout | None
    examples: list[object]  # which the same file holds


def load_suite(
    where: Path | str,
    *,
    scorer: str | None = None,
    check: Checker,
    progress: Progress | None = None,
) -> Suite:
    """Load a suite from a file, a folder or the hub (`hf:…`). `scorer` is for tests that name none.

    `check` raises BadTest for a test that cannot be used.
    """
    progress = progress or Progress()
    origin = hub.fetch(where, progress) if isinstance(where, str) else None
    path = origin.path if origin else Path(where)

    def load_file(path: Path, id_stem: str = "") -> tuple[Suite, set[Path]]:
        document = read_document(path, USUAL_HEADER)
        refuse_other_tools(document, path)
        layouts.refuse_unread(document, path)
        if layouts.unwrap(document):
            document = {"tests": document}
        if id_stem and is_test(document):  # in a folder, a file may be one test
            document = [document]
        heading = document if isinstance(document, dict) else {"tests": document}
        try:
            loader = _Loader(heading, path, origin, progress, scorer, id_stem)
            return loader.suite(check), loader.files.named
        except BadField as error:
            cause = f"{place(path, line_of(heading, error.key))}: {error.cause}."
            raise BadInput(cause, error.remedy) from None

    if not path.is_dir():
        return load_file(path)[0]
    return load_from_folder(path, scorer, check, progress) or load_folder(path, load_file)


@dataclass
class _Loader:
    _heading: Row
    _path: Path
    _origin: hub.HubFile | None
    _progress: Progress
    _scorer: str | None
    _id_stem: str  # of tests that have no id, in a folder

    def __post_init__(self) -> None:
        _check_keys(self._heading)
        self._mapping = FieldMapping(self._heading)
        self.files = LinkedFiles()
        written = {key: self._heading[key] for key in _DEFAULT_KEYS if key in self._heading}
        self._defaults: dict[str, Any] = {"scorer": self._scorer} if self._scorer else {}
        self._defaults |= read_fields(written, ignore_extras=False)

    def suite(self, check: Checker) -> Suite:
        name = read_label(self._heading.get("name") or "", "name")
        version = read_label(self._heading.get("version") or "", "version")
        provenance = read_provenance(self._heading)
        if "data" in self._heading:
            rows = self._pointed_at("data")
        else:
            rows = self._rows(self._heading.get("tests"), self._path, self._origin)
        entries = self._tests(rows, check)
        if not (tests := list(filter(None, entries))):
            raise BadInput(f"Every test in {rows.path} is retired.", "Add new ones.")
        self._tell_how_read(rows, entries)
        solved = self._example_rows(rows)
        examples = list(filter(None, self._tests(solved, _check_example))) if solved else []
        origins = [part.origin for part in (rows, solved) if part and part.origin]
        name = name or (_name_for(rows) if rows.path == self._path else _stem(self._path))
        source = " ".join(map(str, filter(None, [provenance.pop("source", None), *origins])))
        return make_suite(name, version or None, tests, examples, source or None).but(**provenance)

    def _example_rows(self, tests: _Rows) -> _Rows | None:
        written = self._heading.get("examples")
        if isinstance(written, str):
            return self._pointed_at("examples")
        if "examples" in self._heading:
            return self._rows(written, self._path, None, "examples") if written else None
        if tests.examples:
            return replace(tests, items=tests.examples)
        beside = layouts.mmlu_examples(tests.path.absolute()) if tests.benchmark is MMLU else []
        if path := next(filter(Path.is_file, beside), None):
            return self._rows(read_document(path, USUAL_HEADER), path, None, "examples")
        return None

    def _pointed_at(self, key: str) -> _Rows:
        name = self._heading[key]
        if not isinstance(name, str) or "\0" in name:
            remedy = "Give a file's path or hf:OWNER/NAME/FILE@COMMIT. A list goes under 'tests'."
            raise BadField(key, f"'{key}' does not name a file", remedy)
        origin = hub.fetch(name, self._progress) if name.startswith(hub.PREFIX) else None
        folder = None if self._origin else self._path.parent
        path = origin.path if origin else self.files.find(name, key, folder)
        return self._rows(read_document(path, self._mapping.header), path, origin, "rows")

    def _rows(
        self, items: object, path: Path, origin: hub.HubFile | None, what: str = "tests"
    ) -> _Rows:
        unwrapped = layouts.unwrap(items)
        items = unwrapped or items
        if not items or not isinstance(items, list):
            raise BadInput(
                f"{path} has no list of {what}.",
                f"{HOW_TO_WRITE}, one a row or in a list"
                + ("." if what == "rows" else f" under '{what}'."),
            )
        check_rows(len(items), path)
        if questions := bfcl.questions_for(items, path):
            return self._rows(read_document(questions, USUAL_HEADER), questions, origin, what)
        benchmark = BBH if unwrapped else self._layout(items, path)
        if benchmark is BFCL:
            bfcl.add_answers(items, path)
        items, examples = layouts.split_rows(benchmark, items)
        return _Rows(items, path, origin, benchmark, examples)

    def _layout(self, items: list[object], path: Path) -> Layout | None:
        """Return the benchmark's layout, unless the user has said how to read the rows."""
        layout = None if is_yaml(path) else layouts.recognise(items, path)
        if fields := self._mapping.fields:
            # No mapping can say that an answer counts from 1.
            is_in_order = fields.get("choices") == ["option1", "option2"]
            return layout if layout is WINOGRANDE and is_in_order else None
        return None if layout and layout.is_plain and "scorer" in self._defaults else layout

    def _tests(self, rows: _Rows, check: Checker) -> list[Test | None]:
        benchmark, mapping = rows.benchmark, self._mapping

        def convert(row: Row) -> Row:
            recognised = benchmark.entry(row) if benchmark else None
            return mapping.entry(row, recognised) if mapping else recognised or row

        usual: dict[str, Any] = benchmark.defaults if benchmark else {}

        def read_file(name: object, key: str) -> str:
            is_suites = key == "file" and name == self._defaults.get("options", {}).get("file")
            path, origin = (self._path, None) if is_suites else (rows.path, rows.origin)
            return self.files.text(None if origin or self._origin else path.parent, name, key)

        maker = TestMaker(usual | self._defaults, read_file)
        tests = read_tests(rows.items, rows.path, convert, maker, check, self._id_stem)
        if not benchmark or mapping:
            return tests
        return [
            test and benchmark.with_origin(test, row, at, rows.path)
            for at, (test, row) in enumerate(zip(tests, rows.items, strict=True))
        ]

    def _tell_how_read(self, rows: _Rows, tests: list[Test | None]) -> None:
        name = rows.path.name
        if retired := sum(test is None for test in tests):
            self._progress.note(f"Retired, and left out of {name}: {count(retired, 'test')}.")
        if (shard := _SHARD.fullmatch(_stem(rows.path))) and int(shard[2]) > 1:
            self._progress.warn(f"{name} is one of {int(shard[2])} parts. Only it was read.")
        if rows.benchmark:
            told = f"{name} is read in {rows.benchmark.name}'s layout. {rows.benchmark.caveat}"
            self._progress.note(told.strip())
            return
        left_out: dict[str, None] = {}
        for row, test in zip(rows.items, tests, strict=True):
            assert isinstance(row, dict)
            left_out |= dict.fromkeys(self._mapping.unused(row, test) if test else ())
        if left_out:
            self._progress.note(f"Not read from {name}: {listed(list(map(repr, left_out)))}.")


def _check_keys(heading: Row) -> None:
    for key in heading:
        if key not in _SUITE_KEYS:
            remedy = "List the tests under 'tests'." if is_test(heading) else None
            raise BadField(key, f"unknown key '{key}'", remedy or suggest(key, _SUITE_KEYS))
    if "data" in heading and "tests" in heading:
        raise BadField("data", "the suite has both 'tests' and 'data'", "Remove one.")


def _check_example(example: Test) -> None:
    """Check an example. Its target is only shown, so it may be a whole worked solution."""
    if example.turns:
        raise BadTest("an example cannot have turns.", "Give its input as a conversation.")
    if not (example.input and (example.target or example.options.get("calls"))):
        remedy = "Give it the reply that the model should see."
        raise BadTest("an example needs an input and a target.", remedy)


def _stem(path: Path) -> str:
    return unpacked_name(path).stem


def _name_for(rows: _Rows) -> str:
    """Return the file's name unless that is only a split's as in gsm8k/main/test-00000-of-00001."""
    stem = _stem(rows.path)
    shard = _SHARD.fullmatch(stem)
    family = rows.benchmark and rows.benchmark.name.lower()
    if rows.origin and (shard or stem in _SPLITS):
        split = shard[1] if shard and int(shard[2]) == 1 else stem
        return "-".join([Path(rows.origin.repo).name, *Path(rows.origin.name).parent.parts, split])
    return f"{family}-{stem}" if family and (shard or stem in _SPLITS) else stem
