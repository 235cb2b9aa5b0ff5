"""A folder of suite files, as one suite."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.text import check_rows
from whybench.records.suite import Suite
from whybench.suites.contents import make_suite
from whybench.suites.formats import is_yaml, suffix_of, unpacked_name

MAX_FILES = 10_000
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")
_PASSED_OVER = (".", "_", "~$", "frozen-suites")  # "~$" starts a spreadsheet's lock file
# From a file, and the stem of the ids of tests that have none, to a suite and the files it names.
FileLoader = Callable[[Path, str], tuple[Suite, set[Path]]]


def load_folder(folder: Path, load: FileLoader) -> Suite:
    """Join the files in the order of their paths. One that another names is no part of its own."""
    files: list[Path] = []
    for path in _suite_files(folder):
        files.append(path)
        if len(files) > MAX_FILES:
            raise BadInput(
                f"{folder} has over {MAX_FILES:,} suite files.", "Give one of its subfolders."
            )
    parts: dict[Path, Suite] = {}
    errors: dict[Path, BadInput] = {}
    named: set[Path] = set()
    for path in sorted(files, key=lambda path: not is_yaml(path)):  # those name most others
        if path.resolve() not in named:
            stem = "-".join([*path.relative_to(folder).parent.parts, unpacked_name(path).stem])
            try:
                parts[path], linked = load(path, stem)
                named |= linked - {path.resolve()}
            except BadInput as error:
                errors[path] = error
    for path in errors:
        if path.resolve() not in named:
            raise errors[path]
    if not (own := {path: parts[path] for path in sorted(parts) if path.resolve() not in named}):
        raise BadInput(
            f"The folder {folder} holds no suite file.",
            f"Put your tests in files that end in one of {', '.join(_SUFFIXES)}.",
        )
    return _joined(folder, own)


def _suite_files(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith(_PASSED_OVER))
        if "round.json" in files:  # a saved round
            folders.clear()
            continue
        paths = (Path(root, name) for name in sorted(files) if not name.startswith(_PASSED_OVER))
        yield from (path for path in paths if suffix_of(path) in _SUFFIXES)


def _joined(folder: Path, parts: dict[Path, Suite]) -> Suite:
    homes: dict[str, Path] = {}
    for path, part in parts.items():
        for test in part.tests:
            if (home := homes.setdefault(test.id, path)) != path:
                cause = f"Both {home} and {path} have a test '{test.id}'."
                raise BadInput(cause, "Give each test of a folder its own id.")
    check_rows(len(homes), folder)
    if len(solved := [path for path, part in parts.items() if part.examples]) > 1:
        raise BadInput(
            f"Both {solved[0]} and {solved[1]} have examples, and a folder is one suite.",
            "Keep the examples in one file, or give each file with a --suite of its own.",
        )
    suites = list(parts.values())
    tests = [test for part in suites for test in part.tests]
    examples = parts[solved[0]].examples if solved else ()
    source = " ".join(dict.fromkeys(filter(None, (part.source for part in suites))))
    return make_suite(folder.resolve().name, None, tests, examples, source or None).but(
        private=any(part.private for part in suites),
        canary=next(filter(None, (part.canary for part in suites)), None),
        date=min(part.date or "" for part in suites) or None,
    )
