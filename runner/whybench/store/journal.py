"""An append-only file of JSON lines."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SYNC_INTERVAL_S = 0.5
BLOCK_BYTES = 1 << 16


class Journal:
    """Each line is with the kernel when `append` returns, and on the disk within a second."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b", buffering=0)
        self._size = self._end_of_last_line()
        self._file.truncate(self._size)
        self._lock = threading.Lock()
        self._unsynced = False
        self._closing = threading.Event()
        self._syncer = threading.Thread(target=self._sync_until_closed, daemon=True)
        self._syncer.start()

    def append(self, line: str) -> None:
        """Append all of a line, or where the disk is full, none of it."""
        data = line.encode() + b"\n"
        with self._lock:
            try:
                written = 0
                while written < len(data):
                    written += self._file.write(data[written:])
            except OSError:
                self._file.truncate(self._size)
                raise
            self._size += len(data)
            self._unsynced = True

    def close(self) -> None:
        self._closing.set()
        self._syncer.join()
        self._file.close()

    def _end_of_last_line(self) -> int:
        end = self._file.seek(0, os.SEEK_END)
        while end:
            start = max(0, end - BLOCK_BYTES)
            if (at := os.pread(self._file.fileno(), end - start, start).rfind(b"\n")) >= 0:
                return start + at + 1
            end = start
        return 0

    def _sync_until_closed(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_INTERVAL_S)
            if self._unsynced:
                self._unsynced = False
                with suppress(OSError):  # a failing disk is for the next `append` to report
                    os.fsync(self._file.fileno())


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield numbered lines, less those that a crash tore or a power cut filled with zeros."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.endswith(b"\n") and line.strip() and b"\0" not in line:
                yield number, line
