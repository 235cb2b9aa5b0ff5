"""A round's folder, for reading and for writing."""

import fcntl
import hashlib
import json
import os
import re
import shlex
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Protocol, TypeVar

from pydantic import JsonValue

from whybench.errors import BadInput, WhybenchWarning
from whybench.files.saving import parse, parse_versioned, write_record
from whybench.records.fingerprint import Fingerprint
from whybench.records.round import (
    FORMAT_VERSION,
    RUN_AGAIN,
    Arm,
    LoadedRound,
    Outcome,
    Pass,
    Round,
    Trial,
)
from whybench.records.settings import Record
from whybench.store.journal import Journal, whole_lines
from whybench.units import listed

R = TypeVar("R", bound=Record)
ROUND_FILE = "round.json"
TRIALS_FILE = "trials.jsonl"
TELEMETRY_FILE = "telemetry.jsonl"
EVENTS_FILE = "events.jsonl"
MOVES_FILE = "moves.jsonl"
BATCHES_FILE = "batches.jsonl"
RESTORE = "Restore the round from a copy."
SEAL_FILE = "seal.json"
ID_TIME = "%Y-%m-%d-%H%M"
SEALED = ("round.json", "*.jsonl", "logs/*.log")  # reports can be made again, and are left out


class Move(Record):
    """An arm started again on another host of a fleet. It replaces the arm in round.json."""

    arm: Arm
    after_line: int  # of the trials. The arm's lines up to this one are set aside


class Batch(Record):
    """Passes that a sequential round added to those in round.json."""

    passes: tuple[Pass, ...]


@dataclass(frozen=True)
class SavedRound:
    folder: Path
    record: Round  # with all its batches, and each arm as it was last moved

    @classmethod
    def open(cls, folder: Path) -> "SavedRound":
        path = folder / ROUND_FILE
        try:
            content = path.read_bytes()
        except OSError as error:
            raise BadInput(f"{path} cannot be read: {error.strerror}.", RESTORE) from error
        record = parse_versioned(Round, content, str(path), FORMAT_VERSION, RESTORE)
        return cls(folder, record).updated()

    def updated(self) -> "SavedRound":
        """Return the round with the passes that were added, and the arms that moved, since."""
        moves = _last_moves(self.folder)
        arms = (moves[arm.name].arm if arm.name in moves else arm for arm in self.record.arms)
        added = (p for batch in _read(Batch, self.folder / BATCHES_FILE) for p in batch.passes)
        passes = {planned.number: planned for planned in (*self.record.passes, *added)}
        record = self.record.but(arms=tuple(arms), passes=tuple(passes.values()))
        return SavedRound(self.folder, record)

    def load(self) -> LoadedRound:
        running = is_running(
            self.folder
        )  # first, or a round that ends meanwhile would seem partial
        damaged: list[int] = []
        return LoadedRound(
            str(self.folder),
            self.record,
            self.trials(damaged),
            damaged_lines=damaged,
            running=running,
            sealed=is_sealed(self.folder),
            stopped=self.was_stopped(),
            altered=self.altered(),
            retaken=self._retaken_fingerprints(),
        )

    def trials(self, damaged: list[int] | None = None) -> list[Trial]:
        """Return the trials that count. Where a trial has several lines, that is the last."""
        return list({trial.key: trial for trial in self.trial_lines(damaged)}.values())

    def stream_trials(self) -> Iterator[Trial]:
        """Yield the same trials as `trials`, without holding them all."""
        last = {trial.key: at for at, trial in enumerate(self.trial_lines())}
        return (trial for at, trial in enumerate(self.trial_lines()) if last.get(trial.key) == at)

    def trial_lines(self, damaged: list[int] | None = None) -> Iterator[Trial]:
        """Yield every line, superseded ones too, but none from a host that their arm has left.

        A damaged line is left out. Until the round has been resumed since, it is warned of, and its
        number is added to `damaged`.
        """
        path, moves = self.folder / TRIALS_FILE, _last_moves(self.folder)
        arms, tests = {arm.name for arm in self.record.arms}, self.record.tests_by_key()
        unread = []
        for number, line in whole_lines(path):
            try:
                trial = Trial.model_validate_json(line)
            except ValueError:
                trial = None
            if not (trial and trial.arm in arms and trial.test_key in tests):
                unread.append(number)
            elif trial.arm not in moves or number > moves[trial.arm].after_line:
                yield trial
        if unread := self._not_made_up_for(unread):
            lines = f"line{'s' * bool(unread[1:])} {listed([*map(str, unread)])}"
            warnings.warn(f"{path} is damaged at {lines}. The rest is used.", WhybenchWarning, 1)
        if damaged is not None:
            damaged += unread

    def damaged_lines(self) -> list[int]:
        damaged: list[int] = []
        deque(self.trial_lines(damaged), maxlen=0)
        return damaged

    def _not_made_up_for(self, lines: list[int]) -> list[int]:
        events = self._objects(EVENTS_FILE) if lines else ()
        known = {number for event in events for number in event.get("damaged_lines", ())}
        return [number for number in lines if number not in known]

    def trials_left(self, outcome: Outcome) -> list[Trial]:
        """Return the trials that their scorer left at this outcome, without holding the others."""
        left: dict[tuple[int, str, str], Trial] = {}
        for trial in self.trial_lines():
            left.pop(trial.key, None)
            if trial.by_scorer.outcome == outcome:
                left[trial.key] = trial
        return list(left.values())

    def finished_positions(self) -> dict[int, set[int]]:
        """Return the positions of each pass that need not be run again."""
        done: dict[int, set[int]] = defaultdict(set)
        for trial in self.trial_lines():
            if trial.position:
                positions = done[trial.pass_number]
                (positions.discard if trial.outcome in RUN_AGAIN else positions.add)(trial.position)
        return done

    @property
    def quoted_folder(self) -> str:
        return shlex.quote(str(self.folder))

    def events(self) -> list[dict[str, Any]]:
        return list(self._objects(EVENTS_FILE))

    def samples(self) -> Iterator[dict[str, Any]]:
        return self._objects(TELEMETRY_FILE)

    def was_stopped(self) -> bool:
        """Say whether it stopped cleanly at its deadline."""
        return [event.get("event") for event in self.events()[-1:]] == ["round-stopped"]

    def altered(self) -> list[str]:
        """Give the files that were changed behind whybench's back. Resuming does not clear them."""
        earlier = [name for event in self.events() for name in event.get("altered", ())]
        return sorted({*earlier, *altered_files(self.folder)})

    def _retaken_fingerprints(self) -> dict[str, list[Fingerprint]]:
        retaken: dict[str, list[Fingerprint]] = defaultdict(list)
        for event in self._objects(EVENTS_FILE):
            arm = str(event.get("arm"))
            if event.get("event") == "arm-moved":
                retaken.pop(arm, None)
            elif event.get("event") == "fingerprint":
                with suppress(ValueError):  # as for any damaged event
                    retaken[arm].append(Fingerprint.model_validate(event.get("fingerprint")))
        return retaken

    def _objects(self, name: str) -> Iterator[dict[str, Any]]:
        for _, line in whole_lines(self.folder / name):
            with suppress(ValueError):  # the seal tells of damage, and no score rests on these
                if isinstance(parsed := json.loads(line), dict):
                    yield parsed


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


def _last_moves(folder: Path) -> dict[str, Move]:
    """Return each arm's last move."""
    return {move.arm.name: move for move in _read(Move, folder / MOVES_FILE)}


def _read(kind: type[R], path: Path) -> Iterator[R]:
    return (parse(kind, line, f"{path}, line {at},", RESTORE) for at, line in whole_lines(path))


def round_id(created: datetime, label: str) -> str:
    words = re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", label.lower().removesuffix(".gguf"))
    return "-".join([created.strftime(ID_TIME), *words])[:80].rstrip("-.")


class Seal(Record):
    sha256: dict[str, str]


def seal(folder: Path) -> None:
    write_record(folder / SEAL_FILE, Seal(sha256=_hashes(folder)))


def is_running(folder: Path) -> bool:
    """Say whether a writer holds the round's lock, which the kernel drops however it ends."""
    with (folder / ROUND_FILE).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def is_sealed(folder: Path) -> bool:
    return (folder / SEAL_FILE).exists()


def altered_files(folder: Path) -> list[str]:
    """Return those changed, added or removed since the round was sealed, if it was."""
    if not is_sealed(folder):
        return []
    try:
        sealed = parse(Seal, (folder / SEAL_FILE).read_bytes(), SEAL_FILE, "").sha256
    except BadInput:
        return [SEAL_FILE]
    found = _hashes(folder)
    return [name for name in sealed | found if sealed.get(name) != found.get(name)]


def _hashes(folder: Path) -> dict[str, str]:
    hashes = {}
    for path in (path for pattern in SEALED for path in sorted(folder.glob(pattern))):
        if not path.name.startswith("."):  # such as the ._ files that a Mac leaves in a copy
            with path.open("rb") as file:
                name = path.relative_to(folder).as_posix()
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashes
