"""A round's folder, and how it is read."""

import fcntl
import json
import re
import shlex
import warnings
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

from whybench.errors import BadInput, WhybenchWarning
from whybench.files.saving import parse, parse_versioned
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
from whybench.store.journal import whole_lines
from whybench.store.seal import altered_files, is_sealed
from whybench.units import listed

R = TypeVar("R", bound=Record)
ROUND_FILE = "round.json"
TRIALS_FILE = "trials.jsonl"
TELEMETRY_FILE = "telemetry.jsonl"
EVENTS_FILE = "events.jsonl"
MOVES_FILE = "moves.jsonl"
BATCHES_FILE = "batches.jsonl"
RESTORE = "Restore the round from a copy."
ID_TIME = "%Y-%m-%d-%H%M"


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
        running = is_running(self.folder)  # first, or one that ends meanwhile would seem partial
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


def _last_moves(folder: Path) -> dict[str, Move]:
    """Return each arm's last move."""
    return {move.arm.name: move for move in _read(Move, folder / MOVES_FILE)}


def _read(kind: type[R], path: Path) -> Iterator[R]:
    return (parse(kind, line, f"{path}, line {at},", RESTORE) for at, line in whole_lines(path))


def round_id(created: datetime, label: str) -> str:
    words = re.findall(r"[a-z0-9]+(?:\.[0-9]+)*", label.lower().removesuffix(".gguf"))
    return "-".join([created.strftime(ID_TIME), *words])[:80].rstrip("-.")


def is_running(folder: Path) -> bool:
    """Say whether a writer holds the round's lock, which the kernel drops however it ends."""
    with (folder / ROUND_FILE).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
