"""Loads a whole benchmark of the catalogue, from the hub or from its authors' folder."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.yaml_files import read_yaml
from whybench.progress import Progress
from whybench.records.round import Record
from whybench.records.suite import Suite, Test
from whybench.suites import hub
from whybench.suites.benchmarks.layouts import BBH, LAYOUTS, Layout, recognise, split_rows, unwrap
from whybench.suites.contents import make_suite
from whybench.suites.entries import Checker, read_tests
from whybench.suites.fields import read_fields
from whybench.suites.formats import is_yaml, read_document
from whybench.suites.making import TestMaker
from whybench.suites.spreadsheets import USUAL_HEADER
from whybench.units import listed

_SOURCE = re.compile(r"hf:([^/ ]+/[^/ ]+)/\S+@([0-9a-f]{40})")


class Benchmark(Record):
    """An entry of catalogue.yaml, which explains the keys."""

    layout: str
    credit: str
    tests: tuple[str, ...]
    examples: tuple[str, ...] = ()
    most_examples: int | None = None
    folders: tuple[tuple[str, ...], ...] = ()
    defaults: dict[str, object] = {}
    private: bool = False

    @property
    def reader(self) -> Layout:
        return next(layout for layout in LAYOUTS if layout.name == self.layout)


@cache
def catalogue() -> dict[str, Benchmark]:
    entries = read_yaml(Path(__file__).with_name("catalogue.yaml"))
    assert isinstance(entries, dict)
    return {str(name): Benchmark.model_validate(entry) for name, entry in entries.items()}


def load_from_hub(
    name: str, pins: Mapping[str, str], scorer: str | None, check: Checker, progress: Progress
) -> Suite:
    """Fetch a benchmark. A repository that has no commit in `pins` is taken at its newest."""
    benchmark, commits, sources = catalogue()[name], dict(pins), []

    def fetch(patterns: Sequence[str]) -> list[Path]:
        paths = []
        for repo, pattern in map(_split, patterns):
            asked = hub.HubFile(repo, pattern, commits.get(repo, "main"))
            files = hub.fetch_matching(asked, progress)
            commits[repo] = files[0].revision
            sources.append(str(replace(asked, revision=commits[repo])))
            paths += [file.path for file in files]
        return paths

    suite = _load(name, fetch(benchmark.tests), fetch(benchmark.examples), scorer, check)
    return suite.but(source=" ".join(sources))


def commits_of(suite: Suite) -> dict[str, str]:
    """Return the commit of each repository that a benchmark was fetched from by its name."""
    return dict(_SOURCE.findall(suite.source or ""))


def load_from_folder(
    folder: Path, scorer: str | None, check: Checker, progress: Progress
) -> Suite | None:
    """Load a benchmark's own folder, or a copy of its repository on the hub. Else return None.

    Read as any other folder, its training split would be among the tests.
    """
    if any(is_yaml(path) and path.stem != "eval" for path in folder.glob("[!.]*")):
        return None  # it holds the user's own suites. A repository on the hub may have an eval.yaml
    for name, benchmark in catalogue().items():
        copied = [_split(pattern)[1] for pattern in (*benchmark.tests[:1], *benchmark.examples)]
        for patterns in (*benchmark.folders, *[copied] * (not benchmark.tests[1:])):
            tests, examples, *_ = [*(sorted(folder.glob(each)) for each in patterns), []]
            if tests and _is_in_layout(tests[0], benchmark.reader):
                read = listed([str(path.relative_to(folder)) for path in tests], most=2)
                progress.note(f"{folder} is read as {name}, with the tests of {read}.")
                return _load(name, tests, examples, scorer, check)
    return None


def _split(pattern: str) -> tuple[str, str]:
    owner, name, files = pattern.split("/", 2)
    return f"{owner}/{name}", files


def _is_in_layout(path: Path, layout: Layout) -> bool:
    with suppress(BadInput):  # which the reader of folders will report
        document = read_document(path, USUAL_HEADER)
        if unwrap(document):
            return layout is BBH
        return isinstance(document, list) and recognise(document, path) is layout
    return False


def _load(
    name: str, tests: list[Path], examples: list[Path], scorer: str | None, check: Checker
) -> Suite:
    benchmark = catalogue()[name]
    layout = benchmark.reader
    defaults = layout.defaults | read_fields(benchmark.defaults, ignore_extras=False)
    if scorer and scorer != defaults["scorer"]:
        defaults |= {"scorer": scorer, "options": {}}
    maker = TestMaker(defaults, read_file=lambda name, key: "")  # no layout names a file

    def read(paths: list[Path], *, are_examples: bool) -> list[Test]:
        found = []
        for path in paths:
            document = read_document(path, USUAL_HEADER)
            if not (rows := unwrap(document) or document) or not isinstance(rows, list):
                remedy = "Fetch the file again, or take it out of the folder."
                raise BadInput(f"{path} has no rows in {layout.name}'s layout.", remedy)
            rows, solved = split_rows(layout, rows)
            rows = (solved or rows)[: benchmark.most_examples] if are_examples else rows
            stem = (layout.subject_of(path) or path.stem) if paths[1:] else ""
            own = read_tests(rows, path, layout.entry, maker, _any if are_examples else check, stem)
            pairs = enumerate(zip(own, rows, strict=True))
            found += [layout.with_origin(test, row, at, path) for at, (test, row) in pairs if test]
        return found

    asked = read(tests, are_examples=False)
    for test_id, times in Counter(test.id for test in asked).most_common(1):
        if times > 1:
            raise BadInput(f"Two files of {name} have a test '{test_id}'.", "Name one of them.")
    suite = make_suite(name, None, asked, list(map(_worked, read(examples, are_examples=True))))
    return suite.but(credit=benchmark.credit, private=benchmark.private)


def _any(example: Test) -> None:
    """Accept an example, which is shown and never scored."""


def _worked(example: Test) -> Test:
    """Show a sum's working, since a bare number teaches the model to answer without any."""
    working = example.published and example.published.cells.get("solution")
    return example.but(target=working) if working and example.scorer == "number" else example
