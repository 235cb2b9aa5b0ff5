"""Writing files so that a crash leaves either the old content or the new, and reading them back."""

import json
import os
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from whybench.errors import BadInput
from whybench.settings import Record

R = TypeVar("R", bound=Record)


def write_whole(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def parse_versioned(kind: type[R], text: str | bytes, place: str, newest: int, remedy: str) -> R:
    """A record whose `format` key holds its version, refused with the reason if unreadable."""
    try:
        version = json.loads(text).get("format")
    except (ValueError, AttributeError, RecursionError):
        version = None
    if isinstance(version, int) and version > newest:
        raise BadInput(
            f"{place} has format {version}, and this whybench reads up to {newest}.",
            "Update whybench.",
        )
    return parse(kind, text, place, remedy)


def parse(kind: type[R], text: str | bytes, place: str, remedy: str) -> R:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        detail = f"{key}: {first['msg']}" if key else first["msg"]
        raise BadInput(f"{place} is damaged ({detail}).", remedy) from error


def check_writable(folder: Path, flag: str) -> None:
    """Fail now, not after an hour's download."""
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise BadInput(
            f"Nothing can be saved in {folder}: {existing} is not a folder that you can write to.",
            f"Choose another place with {flag}.",
        )
