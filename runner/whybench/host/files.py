"""The kernel's small files."""

import contextlib
import os
import weakref
from pathlib import Path

from whybench.host.readings import Unavailable

MAX_BYTES = 16384


class KeptFile:
    """Opened once, since opening costs more than reading."""

    def __init__(self, path: Path) -> None:
        try:
            self._descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise Unavailable(f"{path}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._descriptor)

    def read(self) -> bytes:
        return os.pread(self._descriptor, MAX_BYTES, 0)


def number_after(key: bytes, text: bytes) -> int:
    start = text.index(key) + len(key)
    return int(text[start : start + 40].split(maxsplit=1)[0])


def text_of(file: Path) -> str:
    """Empty if it cannot be read."""
    with contextlib.suppress(OSError):
        return file.read_text(errors="replace").strip()
    return ""
