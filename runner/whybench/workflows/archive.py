"""`whybench archive`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from whybench.errors import BadInput, Untrusted
from whybench.exchange.archive import NAME, CopyOutcome, Manifest, archive, newest_copy, restore
from whybench.exchange.remote import Remote
from whybench.files.saving import check_writable
from whybench.progress import Progress
from whybench.records.settings import Record
from whybench.store.catalog import LATEST, find_whole_round, listed_rounds, open_rounds
from whybench.store.seal import is_sealed
from whybench.units import listed

ALL = "all"


class Copied(Record):
    id: str
    outcome: str
    why: str | None = None  # it was skipped or refused


class Archived(Record):
    url: str
    rounds: tuple[Copied, ...]


def archive_rounds(results: Path, reference: str, url: str, progress: Progress) -> Archived:
    if reference != ALL:
        saved, remote = find_whole_round(results, reference, progress), Remote(url)
        copied = Copied(id=saved.record.id, outcome=archive(saved, remote))
        return Archived(url=remote.url, rounds=[copied])
    if not (rounds := listed_rounds(results, progress)):
        raise BadInput(f"There are no rounds in {results}.", "Name their folder with --results.")
    remote = Remote(url)
    done = [
        _one_of_many(saved.record.id, partial(archive, saved, remote), progress)
        if is_sealed(saved.folder)
        else Copied(id=saved.record.id, outcome="skipped", why="It is running, or was interrupted.")
        for saved in open_rounds(rounds)
    ]
    return Archived(url=remote.url, rounds=done)


def restore_rounds(results: Path, reference: str, url: str, progress: Progress) -> Archived:
    check_writable(results, "--results")
    remote = Remote(url)
    if reference != ALL:
        folder, manifest = _find(remote, reference, progress)
        copied = Copied(id=manifest.id, outcome=restore(remote, folder, manifest, results))
        return Archived(url=remote.url, rounds=[copied])

    def fetch(id: str) -> CopyOutcome | None:
        copy = newest_copy(remote, id)
        return copy and restore(remote, *copy, results)

    done = [_one_of_many(id, partial(fetch, id), progress) for id in _ids(remote)]
    if all(copied.outcome == "skipped" for copied in done):
        raise BadInput(f"There are no rounds at {remote.url}.", "Check the URL.")
    return Archived(url=remote.url, rounds=done)


def _one_of_many(id: str, copy: Callable[[], CopyOutcome | None], progress: Progress) -> Copied:
    """Copy one round. A bad one does not hold up the others, but a store that is down does."""
    try:
        with progress.step(id):
            outcome = copy()
    except (BadInput, Untrusted) as error:
        return Copied(id=id, outcome="refused", why=f"{error.cause} {error.remedy}")
    if outcome is None:
        return Copied(id=id, outcome="skipped", why="It is not a finished copy of a round.")
    return Copied(id=id, outcome=outcome)


def _ids(remote: Remote) -> list[str]:
    return [name for name in remote.folders() if re.fullmatch(NAME, name) and "+" not in name]


def _find(remote: Remote, reference: str, progress: Progress) -> tuple[str, Manifest]:
    if re.fullmatch(NAME, reference) and (copy := newest_copy(remote, reference)):
        return copy
    copies: list[tuple[str, Manifest]] = []
    for id in _ids(remote):
        try:
            copies += filter(None, [newest_copy(remote, id)])
        except Untrusted as error:
            progress.warn(f"Left out: {error.cause}")
    copies.sort(key=lambda copy: copy[1].created, reverse=True)
    if latest := LATEST.fullmatch(reference):
        found = [copy for copy in copies if copy[1].kind == "run"][int(latest[1] or 0) :][:1]
    else:
        named = [copy for copy in copies if copy[1].name == reference][:1]
        found = named or [copy for copy in copies if copy[1].id.startswith(reference)]
    if len(found) != 1:
        there = listed([manifest.id for _, manifest in found or copies] or ["none"])
        raise BadInput(
            f"'{reference}' names {len(found) or 'no'} rounds at {remote.url}.",
            f"Give an id. The newest there: {there}.",
        )
    return found[0]
