"""Opening a suite by the name that the user gave; listing and freezing suites."""

import os
from pathlib import Path

from whybench.agents.loop import check_task
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.files.lookup import bundled_files, find_file
from whybench.plan.options import DEFAULT_LOCK
from whybench.progress import Progress
from whybench.records.suite import Suite, Test
from whybench.scoring.grader import check_test, needs_sandbox
from whybench.scoring.pitfalls import failed_references, misfits_in, mistakes_in, references_of
from whybench.scoring.sandbox_opening import open_sandbox
from whybench.store import frozen_suites
from whybench.store.lockfile import read_lock
from whybench.suites.contents import changes
from whybench.suites.haystacks import check_haystack
from whybench.suites.hub import PREFIX as HUB_PREFIX
from whybench.suites.load import load_suite
from whybench.suites.named import catalogue, load_from_hub

MAX_CHANGES_SHOWN = 8
MAX_REFERENCES_RUN = 25  # each starts a sandbox


def open_suite(
    name: str, scorer: str | None, progress: Progress, lock: Path | None = DEFAULT_LOCK
) -> Suite:
    """Open a file, a folder, a bundled suite, a benchmark, NAME@VERSION, or a file on the hub.

    A benchmark is fetched at the commit that `lock` pins, and else at its newest.
    """
    if is_benchmark(name):
        pins = read_lock(lock).datasets if lock else {}
        suite = load_from_hub(name.lower(), pins, scorer, _check, progress)
    else:
        suite = _open(name, scorer, progress)
    for mistake in mistakes_in(suite):
        progress.warn(f"{suite.name}: {mistake}")
    return suite


def is_benchmark(name: str) -> bool:
    """Say whether a name is a public benchmark's. The user's own file or folder goes first."""
    return name.lower() in catalogue() and not Path(name).exists()


def check_suite(name: str, scorer: str | None, progress: Progress) -> Suite:
    """Open a suite, and warn of whatever would spoil its score. Code runs only in the sandbox."""
    suite = open_suite(name, scorer, progress)
    references, sandbox = references_of(suite), None
    if total := sum(map(needs_sandbox, references)):
        references.sort(key=needs_sandbox)
        try:
            sandbox = open_sandbox(progress, unconfined=False)
        except BadInput as error:
            progress.warn(f"The checkers were not tried on their targets. {error.cause}")
        tried = min(total, MAX_REFERENCES_RUN) if sandbox else 0
        references = references[: len(references) - total + tried]
        if 0 < tried < total:
            progress.note(f"The first {tried} of {total:,} targets are tried on their checkers.")
    for pitfall in (*misfits_in(suite), *failed_references(references, sandbox)):
        progress.warn(f"{suite.name}: {pitfall}")
    return suite


def _open(name: str, scorer: str | None, progress: Progress) -> Suite:
    is_file = os.path.isfile(os.path.expanduser(name))  # noqa: PTH111, PTH113 (these never raise)
    if "@" in name and not is_file and not name.startswith(HUB_PREFIX):
        return _open_version(name, progress)
    try:
        where = name if name.startswith(HUB_PREFIX) and not is_file else find_file(name, "suites")
    except BadInput as error:
        error.remedy += f" Or name a benchmark: {', '.join(catalogue())}."
        raise
    suite = load_suite(where, scorer=scorer, check=_check, progress=progress)
    beside = [where.resolve().parent] if isinstance(where, Path) else []
    for label, path in frozen_suites.snapshots(Path.cwd(), *beside) if suite.version else ():
        if label == frozen_suites.label(suite):
            _check_unchanged(suite, name, path)
    return suite


def freeze_suite(name: str, scorer: str | None, progress: Progress) -> tuple[Suite, Path, bool]:
    """Return the suite as frozen, its snapshot, and whether that is new."""
    suite = open_suite(name, scorer, progress)
    versions = _frozen_versions(suite.name)
    for version, path in versions.items():
        if suite.version in (None, version) and not changes(
            frozen_suites.read_snapshot(path), suite
        ):
            return suite.but(version=version), path, False
    if suite.version is None:
        numbers = [int(version) for version in versions if version.isdecimal()]
        suite = suite.but(version=str(max(numbers, default=0) + 1))
    return suite, frozen_suites.write_snapshot(suite, Path.cwd()), True


def list_suites(progress: Progress) -> list[tuple[str, str, Suite]]:
    """List the bundled and frozen suites: what to give --suite, which of the two it is, and it."""
    found = [
        (name, "bundled", load_suite(path, check=lambda _: None))
        for name, path in bundled_files("suites").items()
    ]
    for label, path in _frozen_here().items():
        try:
            found.append((label, "frozen", frozen_suites.read_snapshot(path)))
        except WhybenchError as error:
            progress.warn(error.cause)
    return found


def _check(test: Test) -> None:
    check_task(test)
    check_haystack(test)
    check_test(test)


def _frozen_here() -> dict[str, Path]:
    nearest: dict[str, Path] = {}
    for label, path in frozen_suites.snapshots(Path.cwd()):
        nearest.setdefault(label, path)
    return nearest


def _frozen_versions(name: str) -> dict[str, Path]:
    mine = {label: path for label, path in _frozen_here().items() if label.startswith(f"{name}@")}
    return {label.removeprefix(f"{name}@"): path for label, path in mine.items()}


def _open_version(label: str, progress: Progress) -> Suite:
    if path := _frozen_here().get(label):
        return frozen_suites.read_snapshot(path)
    name, _, version = label.rpartition("@")
    versions = list(_frozen_versions(name))
    if name in bundled_files("suites"):
        bundled = load_suite(bundled_files("suites")[name], check=_check, progress=progress)
        if bundled.version == version:
            return bundled
        versions += filter(None, [bundled.version])
    raise BadInput(
        f"There is no file '{label}', and no such suite in {frozen_suites.FOLDER}/ here or above.",
        f"The versions of {name} are: {', '.join(versions)}."
        if versions
        else "`whybench suite list` shows the frozen suites, and `whybench suite freeze` adds one.",
    )


def _check_unchanged(suite: Suite, name: str, snapshot: Path) -> None:
    if found := changes(frozen_suites.read_snapshot(snapshot), suite):
        shown = found[:MAX_CHANGES_SHOWN]
        more = [f"and {hidden:,} more"] if (hidden := len(found) - len(shown)) else []
        cause = f"{name} says that it is {frozen_suites.label(suite)}, but differs from {snapshot}:"
        raise Untrusted(
            "\n  ".join([cause, *shown, *more]),
            "To keep the change, give the suite a new version. "
            f"For the frozen one, use --suite {frozen_suites.label(suite)}.",
        )
