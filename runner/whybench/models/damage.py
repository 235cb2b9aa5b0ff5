"""Opens a file of weights, and says in which way it is broken."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from whybench.errors import BadInput

LFS_POINTER = b"version https://git-lfs"


@contextmanager
def open_weights(path: Path) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            if file.read(len(LFS_POINTER)) == LFS_POINTER:
                raise BadInput(
                    f"{path} is a Git LFS pointer, not the file itself.",
                    "Run `git lfs pull` in its repository, or give the model's name on the hub.",
                )
            file.seek(0)
            yield file
    except OSError as error:
        raise BadInput(
            f"{path} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from error


def cut_off(path: Path, needed_bytes: int | None = None) -> BadInput:
    size = path.stat().st_size
    extent = (
        f"it has {size:,} of its {needed_bytes:,} bytes"
        if needed_bytes
        else f"it ends within its header, after {size:,} bytes"
    )
    return BadInput(f"{path} is cut off: {extent}.", "Delete it, and download it again.")


def damage_error(path: Path, why: str) -> BadInput:
    return BadInput(f"{path} is damaged: {why}.", "Delete it, and download it again.")
