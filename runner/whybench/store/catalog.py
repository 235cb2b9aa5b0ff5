"""Finding saved rounds by the names that users give them."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, get_args

from pydantic_core import from_json

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.arm_labels import arms_matching
from whybench.records.outline import Outline
from whybench.records.round import Kind, LoadedRound, Round
from whybench.store.index import RECORD_FILES, open_index
from whybench.store.rounds import ID_TIME, ROUND_FILE, TRIALS_FILE, SavedRound, round_id
from whybench.store.running import RunningJob, running_jobs

LATEST = re.compile(r"latest(?:~(\d+))?")
HEAD_BYTES = 4096  # of a round.json, which begins with its id, name, kind and time


@dataclass(frozen=True)
class ListedRound:
    """A saved round that has not been opened, since its tests may be many."""

    folder: Path
    outline: Outline

    @classmethod
    def of(cls, saved: SavedRound) -> "ListedRound":
        return cls(saved.folder, Outline.of(saved.record))

    def load(self) -> LoadedRound:
        return SavedRound.open(self.folder).load()


@dataclass(frozen=True)
class _Entry:
    """A round's place in the catalog. A damaged round keeps it, so that no older one stands in."""

    id: str
    name: str | None
    kind: str
    created: datetime
    listed: ListedRound | BadInput  # or why it cannot be opened

    def open(self) -> SavedRound:
        if isinstance(self.listed, BadInput):
            remedy = f"{self.listed.remedy} To go on without it, move its folder away."
            raise BadInput(self.listed.cause, remedy)
        return SavedRound.open(self.listed.folder)

    def is_called(self, name: str) -> bool:
        if isinstance(self.listed, BadInput) and self.name is None:  # its id was made from its name
            label = re.escape(round_id(self.created, name).split("-", 4)[-1])
            return bool(re.fullmatch(rf"[\d-]{{15}}-{label}(-\d+)?", self.id)) or name == self.id
        return name in (self.name, self.id)


def listed_rounds(results: Path, progress: Progress, but: Path | None = None) -> list[ListedRound]:
    """List the rounds, oldest first. One damaged round does not hide the others."""
    entries = _entries(results, progress, but)
    return [entry.listed for entry in entries if isinstance(entry.listed, ListedRound)]


def open_rounds(rounds: Iterable[ListedRound]) -> Iterator[SavedRound]:
    """Open one round at a time, and leave out any that has gone since it was listed."""
    for listed in rounds:
        with suppress(BadInput):
            yield SavedRound.open(listed.folder)


def _entries(results: Path, progress: Progress, but: Path | None = None) -> list[_Entry]:
    entries = []
    files = (path for name in (ROUND_FILE, TRIALS_FILE) for path in results.glob(f"*/{name}"))
    with open_index() as index:
        for folder in dict.fromkeys(path.parent for path in files if path.parent != but):
            try:
                own = index.get(folder, Outline, lambda s: Outline.of(s.record), RECORD_FILES)
            except BadInput as error:
                progress.warn(f"Left out: {error.cause}")
                entries.append(_damaged_entry(folder, error))
            else:
                listed = ListedRound(folder, own)
                entries.append(_Entry(own.id, own.name, own.kind, own.created, listed))
    return sorted(entries, key=lambda entry: entry.created)


def _damaged_entry(folder: Path, error: BadInput) -> _Entry:
    """Place a round by what is left of its record. In doubt it is a run, and as new as can be."""
    head: dict[str, Any] = {}
    with suppress(OSError, ValueError, TypeError), (folder / ROUND_FILE).open("rb") as file:
        head = dict(from_json(file.read(HEAD_BYTES), allow_partial=True))
    name = head["name"] if isinstance(head.get("name"), str) else None
    created = datetime.fromtimestamp(folder.stat().st_mtime, UTC)
    with suppress(ValueError):
        minute = datetime.strptime(folder.name[:15], ID_TIME).astimezone()
        created = min(created, minute + timedelta(minutes=1))
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        created = datetime.fromisoformat(head["created"]).astimezone()
    kind = head["kind"] if head.get("kind") in get_args(Kind) else "run"
    return _Entry(folder.name, name, kind, created, error)


def load_readable(
    rounds: Iterable[SavedRound | ListedRound], progress: Progress
) -> Iterator[LoadedRound]:
    """Load one round at a time, and leave out those that are damaged."""
    for saved in rounds:
        with unless_damaged(progress):
            yield saved.load()


@contextmanager
def unless_damaged(progress: Progress) -> Iterator[None]:
    """Leave out a round that cannot be read, with a warning."""
    try:
        yield
    except (BadInput, OSError) as error:
        progress.warn(f"Left out: {error.cause if isinstance(error, BadInput) else error}")


def find_round(results: Path, reference: str, progress: Progress) -> tuple[SavedRound, str | None]:
    """Return the round that `ROUND` or `ROUND:ARM` names, and the arm if one is named."""
    # Folders and arms' names may both hold colons, so every split is tried.
    splits = [(reference, None)] + [
        (reference[: colon.start()], reference[colon.end() :])
        for colon in re.finditer(":", reference)
    ]
    preparing = _being_prepared(results, [name for name, _ in splits])
    for name, arm in splits:
        if saved := _find_by_name(results, name, progress):
            if preparing:
                progress.warn(f"This is {saved.record.id}. A newer round is still being prepared.")
            return saved, None if arm is None else _find_arm(saved.record, arm)
    if preparing:
        step = preparing.describe_step()
        raise BadInput(
            f"The round '{reference}' is still being prepared, and has no results yet."
            + f" Now: {step}." * bool(step),
            "`whybench status` shows how far it is.",
        )
    raise BadInput(
        f"There is no round '{reference}' in {results}.",
        "`whybench list` names the saved rounds, and --results DIR looks in another folder.",
    )


def _being_prepared(results: Path, names: Sequence[str]) -> RunningJob | None:
    """Return the job that is about to save a round under one of these names."""
    for job in running_jobs():
        is_new = job.command == "round" and not job.round and job.pid != os.getpid()
        is_meant = any(n == "latest" or (n and (job.name or "").startswith(n)) for n in names)
        if is_new and is_meant and job.results == str(results.resolve()):
            return job
    return None


def _find_arm(record: Round, text: str) -> str:
    names = [arm.name for arm in record.arms]
    matches = arms_matching(names, text)
    if len(matches) == 1:
        return matches[0]
    cause = f"has {len(matches)} arms that match" if matches else "has no arm"
    raise BadInput(f"Round {record.id} {cause} '{text}'.", how_to_pick(record, matches or names))


def how_to_pick(record: Round, arms: Iterable[str]) -> str:
    """Say how to pick one of these arms, for an error's remedy."""
    numbers = {arm.name: number for number, arm in enumerate(record.arms, 1)}
    choices = "; ".join(f"{numbers[name]} {record.label_of(name)}" for name in arms)
    return f"Give its number or a part of its name, as in {record.id}:ARM. It has: {choices}."


def find_whole_round(results: Path, reference: str, progress: Progress) -> SavedRound:
    saved, arm = find_round(results, reference, progress)
    if arm:
        raise BadInput("This command takes a whole round.", f"Leave out ':{arm}'.")
    return saved


def _find_by_name(results: Path, name: str, progress: Progress) -> SavedRound | None:
    if not name:
        return None
    for folder in (Path(name).expanduser(), results / name):
        if (folder / ROUND_FILE).is_file():
            return SavedRound.open(folder)
    newest_first = _entries(results, progress)[::-1]
    if latest := LATEST.fullmatch(name):
        matches = [entry for entry in newest_first if entry.kind == "run"][int(latest[1] or 0) :]
    elif not (matches := [entry for entry in newest_first if entry.is_called(name)]):
        matches = [
            entry
            for entry in newest_first
            if entry.id.startswith(name) or (entry.name or "").startswith(name)
        ]
        if len(matches) > 1:
            shown = ", ".join(entry.id for entry in matches[:5])
            cause = f"'{name}' matches {len(matches)} rounds: {shown}."
            raise BadInput(cause, "Give more of the id.")
    return matches[0].open() if matches else None
