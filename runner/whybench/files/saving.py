"""Writes files so that a crash leaves the old content or the new, and reads records back."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from whybench.errors import BadInput
from whybench.records.settings import Record

R = TypeVar("R", bound=Record)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` if the block ends normally."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_record(path: Path, record: Record) -> None:
    """Write a record as indented JSON. It is never made into text, which would copy a large one."""
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([record.__pydantic_serializer__.to_json(record, indent=1), b"\n"])


def nearest_existing(folder: Path) -> Path:
    return next(path for path in [folder, *folder.absolute().parents] if path.exists())


def check_writable(folder: Path, flag: str) -> None:
    """Check that a folder can be written to, now and not after an hour's download."""
    existing = nearest_existing(folder)
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        raise BadInput(
            f"Nothing can be saved in {folder}: {existing} is not a folder that you can write to.",
            f"Choose another place with {flag}.",
        )


def parse_versioned(kind: type[R], text: str | bytes, place: str, newest: int, remedy: str) -> R:
    """Give a record whose `format` key holds its version, refused with the reason if unreadable."""
    try:
        record = parse(kind, text, place, remedy)
    except BadInput:
        with suppress(ValueError, AttributeError, RecursionError):
            _refuse_newer(json.loads(text).get("format"), place, newest)
        raise
    _refuse_newer(getattr(record, "format", None), place, newest)
    return record


def _refuse_newer(version: object, place: str, newest: int) -> None:
    if isinstance(version, int) and version > newest:
        raise BadInput(
            f"{place} has format {version}, and this whybench reads up to {newest}.",
            "Update whybench.",
        )


def parse(kind: type[R], text: str | bytes, place: str, remedy: str) -> R:
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        detail = f"{key}: {first['msg']}" if key else first["msg"]
        raise BadInput(f"{place} is damaged ({detail}).", remedy) from error
