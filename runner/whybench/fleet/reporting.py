"""A worker's reports and its answer, sent and heard as lines of JSON."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO, Literal

from whybench.engines.client.api_key import ApiKey
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.progress import Progress, RoundProgress
from whybench.records.round import Trial
from whybench.store.writing import RoundWriter

ReportKind = Literal[
    "trial", "sample", "event", "log", "note", "warn", "standing", "answer", "error"
]
INTERVAL_S = 1  # between standings, and between looks at the logs
LOG_PIECE_BYTES = 1 << 18
BYTEWISE = "latin-1"  # carries any bytes through JSON
ERRORS = {kind.exit_code: kind for kind in (BadInput, Untrusted)}


class Reporter(Progress):
    """On a worker, in place of the terminal and of the round's folder."""

    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self._lock = threading.Lock()
        self._stood_at = -float("inf")

    def send(self, kind: ReportKind, text: str) -> None:
        with self._lock:
            self._output.write(f"{kind} {text}\n".encode())
            self._output.flush()

    def fail(self, error: WhybenchError) -> None:
        self.send("error", json.dumps([error.exit_code, error.cause, error.remedy]))

    def note(self, message: str) -> None:
        self.send("note", json.dumps(message))

    def warn(self, message: str) -> None:
        self.send("warn", json.dumps(message))

    def stand(self, standing: RoundProgress | None) -> None:
        if standing and time.monotonic() - self._stood_at >= INTERVAL_S:
            self._stood_at = time.monotonic()
            self.send("standing", json.dumps(asdict(standing)))

    @contextmanager
    def step(self, label: str, total_bytes: int | None = None) -> Iterator[Callable[[int], None]]:
        self.note(f"{label} …")
        yield lambda _: None

    @contextmanager
    def writing(self, logs: Path) -> Iterator[RoundWriter]:
        """Yield a writer that sends to the coordinator, as is done with the logs under `logs`."""
        sent: dict[Path, int] = {}
        closing = threading.Event()

        def follow() -> None:
            is_last = False
            while not is_last:
                is_last = closing.wait(INTERVAL_S)
                with suppress(BrokenPipeError):  # the worker has gone, and so will we
                    self._send_logs(logs, sent, is_last)

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield RoundWriter(logs, *(_Channel(self, k) for k in ("trial", "sample", "event")))
        finally:
            closing.set()
            follower.join()

    def _send_logs(self, logs: Path, sent: dict[Path, int], is_last: bool) -> None:
        """Send the logs in whole lines, so that an API key is never split, and is masked."""
        key = ApiKey.read()
        for path in [p for p in logs.glob("*.log") if p.stat().st_size > sent.get(p, 0)]:
            with path.open("rb") as file:
                file.seek(sent.get(path, 0))
                while piece := file.read(LOG_PIECE_BYTES):
                    piece += file.readline(LOG_PIECE_BYTES)
                    if not (is_last or piece.endswith(b"\n") or len(piece) > LOG_PIECE_BYTES):
                        break
                    self.send("log", json.dumps([path.name, key.masked(piece.decode(BYTEWISE))]))
                    sent[path] = file.tell()


@dataclass(frozen=True)
class _Channel:
    reporter: Reporter
    kind: ReportKind

    def append(self, line: str) -> None:
        self.reporter.send(self.kind, line)


@dataclass
class Listener:
    """On the coordinator, for one job of one worker."""

    name: str
    progress: Progress
    writer: RoundWriter | None = None
    on_trial: Callable[[Trial], None] = lambda _: None
    standing: RoundProgress | None = None
    answer: bytes | None = None

    def hear(self, line: bytes) -> None:
        """Raise the worker's error as its own."""
        kind, _, text = line.partition(b" ")
        match kind:
            case b"answer":
                self.answer = text
            case b"error":
                code, cause, remedy = json.loads(text)
                raise ERRORS.get(code, WhybenchError)(f"On {self.name}: {cause}", remedy)
            case b"note":
                self.progress.note(f"{self.name}: {json.loads(text)}")
            case b"warn":
                self.progress.warn(f"{self.name}: {json.loads(text)}")
            case b"standing":
                self.standing = RoundProgress(**json.loads(text))
            case _:
                self._record(kind, text)

    def _record(self, kind: bytes, text: bytes) -> None:
        assert self.writer, "only a run has anything to record"
        match kind:
            case b"trial":
                self.writer.trial(trial := Trial.model_validate_json(text))
                self.on_trial(trial)
            case b"sample":
                self.writer.sample({**json.loads(text), "host": self.name})
            case b"event":
                self.writer.event(**json.loads(text), host=self.name)
            case b"log":
                name, piece = json.loads(text)
                with (self.writer.logs / Path(name).name).open("ab") as log:
                    log.write(piece.encode(BYTEWISE))
