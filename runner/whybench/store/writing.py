"""Creates a round's folder, and appends to it."""

import fcntl
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Protocol

from pydantic import JsonValue

from whybench.files.saving import write_record
from whybench.records.round import (
    FORMAT_VERSION,
    Arm,
    Pass,
    Round,
    Trial,
)
from whybench.store.journal import Journal, whole_lines
from whybench.store.rounds import (
    BATCHES_FILE,
    EVENTS_FILE,
    MOVES_FILE,
    ROUND_FILE,
    TELEMETRY_FILE,
    TRIALS_FILE,
    Batch,
    Move,
    SavedRound,
)
from whybench.store.seal import SEAL_FILE, altered_files, seal


class Lines(Protocol):
    """A journal, or the way to one on another host."""

    def append(self, line: str) -> None: ...


@dataclass(frozen=True)
class RoundWriter:
    logs: Path
    _trials: Lines
    _telemetry: Lines
    _events: Lines

    def trial(self, trial: Trial) -> None:
        self._trials.append(trial.model_dump_json())

    def sample(self, sample: dict[str, JsonValue]) -> None:
        self._telemetry.append(json.dumps(sample))

    def event(self, event: str, **details: JsonValue) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self._events.append(json.dumps({"time": now, "event": event, **details}))


def create_round(results: Path, record: Round) -> SavedRound:
    """Return a new folder named after the record's id which gets a number if that name is taken."""
    results.mkdir(parents=True, exist_ok=True)
    for attempt in count(1):
        folder = results / (record.id if attempt == 1 else f"{record.id}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    record = record.but(id=folder.name, format=FORMAT_VERSION)  # a rescored one may have been older
    write_record(folder / ROUND_FILE, record)
    return SavedRound(folder, record)


@contextmanager
def writing(saved: SavedRound) -> Iterator[RoundWriter]:
    """Yield a writer for a round, and seal the round if the block ends as it should."""
    with (saved.folder / ROUND_FILE).open("rb") as round_file:
        fcntl.flock(round_file, fcntl.LOCK_EX)
        altered: list[JsonValue] = list(altered_files(saved.folder))
        logs = saved.folder / "logs"
        logs.mkdir(exist_ok=True)
        with ExitStack() as stack:
            journals = [
                stack.enter_context(closing(Journal(saved.folder / name)))
                for name in (TRIALS_FILE, TELEMETRY_FILE, EVENTS_FILE)
            ]
            writer = RoundWriter(logs, *journals)
            (saved.folder / SEAL_FILE).unlink(missing_ok=True)
            if altered:
                writer.event("seal-broken", altered=altered)
            if damaged := saved.damaged_lines():
                writer.event("lines-left-out", damaged_lines=[*damaged])
            yield writer
        seal(saved.folder)


def move_arms(saved: SavedRound, arms: Sequence[Arm]) -> SavedRound:
    """Replace these arms, which then have no trials. Call it within `writing`."""
    trials = saved.folder / TRIALS_FILE
    last = max((number for number, _ in whole_lines(trials)), default=0)
    with trials.open("rb") as file:
        os.fsync(file.fileno())  # or after a power cut, new trials could take those lines' numbers
    with closing(Journal(saved.folder / MOVES_FILE)) as journal:
        for arm in arms:
            journal.append(Move(arm=arm, after_line=last).model_dump_json())
    return saved.updated()


def add_passes(saved: SavedRound, passes: Sequence[Pass]) -> SavedRound:
    """Append a batch, as one line, so that a kill leaves all or none. Call it within `writing`."""
    with closing(Journal(saved.folder / BATCHES_FILE)) as journal:
        journal.append(Batch(passes=passes).model_dump_json())
    return saved.updated()
