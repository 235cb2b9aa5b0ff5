"""Copies of sealed rounds in a store. Nothing that is there is overwritten or believed.

A copy is a folder with the round's files and a manifest, which is written last. A round that was
resumed after it was archived gets a further copy, ID+2.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field, ValidationError

from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.exchange.remote import BLOCK_BYTES, Remote
from whybench.files.saving import parse_versioned
from whybench.records.settings import Record
from whybench.store.rounds import ROUND_FILE, TRIALS_FILE, SavedRound
from whybench.store.seal import SEAL_FILE, altered_files, is_sealed
from whybench.units import format_bytes, listed

MANIFEST = "archive.json"
MANIFEST_FORMAT = 1
MAX_MANIFEST_BYTES = 20_000_000
MAX_COPIES = 1000
NAME = r"[^./\\\x00-\x1f][^/\\\x00-\x1f]*"  # so never hidden, absolute or above its folder
CORE = (ROUND_FILE, TRIALS_FILE)
DISCARD = "If you still have the round, remove that copy from the store and archive it again."
CopyOutcome = Literal["archived", "verified", "restored", "present"]


class File(Record):
    size_bytes: Annotated[int, Field(ge=0)]
    sha256: str


class Manifest(Record):
    format: int = MANIFEST_FORMAT
    id: Annotated[str, Field(pattern=rf"^{NAME}$")]
    name: str | None
    kind: str
    created: AwareDatetime
    files: dict[Annotated[str, Field(pattern=rf"^{NAME}(/{NAME})?$")], File]


def archive(saved: SavedRound, remote: Remote) -> CopyOutcome:
    ours = _manifest_of(saved)
    copies = list(_copies(remote, ours.id))
    for folder, theirs in copies:
        if theirs.files.get(SEAL_FILE) == ours.files[SEAL_FILE]:
            _verify(remote, folder, theirs)
            return "verified"
    if copies and not all(_grew(saved.folder / n, copies[-1][1].files.get(n)) for n in CORE):
        raise _taken(remote, ours.id)
    folder = _folder(ours.id, len(copies) + 1)
    # An interrupted copy holds the starts of our files. Anything else is somebody's.
    found = {
        name: _store_file(remote, f"{folder}/{name}", file) for name, file in ours.files.items()
    }
    if any(f and not _grew(saved.folder / n, f) for n, f in found.items() if n != "report.html"):
        raise _taken(remote, folder)
    for name, file in ours.files.items():
        if found[name] != file:
            remote.put(f"{folder}/{name}", saved.folder / name)
    _verify(remote, folder, ours)
    remote.put(f"{folder}/{MANIFEST}", ours.model_dump_json(indent=1).encode())
    return "archived"


def newest_copy(remote: Remote, id: str) -> tuple[str, Manifest] | None:
    return next(reversed(list(_copies(remote, id))), None)


def restore(remote: Remote, folder: str, manifest: Manifest, results: Path) -> CopyOutcome:
    """Fetch a round, which appears whole and verified, or not at all."""
    target = results / manifest.id
    if target.exists() or target.is_symlink():
        intact = is_sealed(target) and not altered_files(target)
        if intact and _describe(_blocks(target / SEAL_FILE)) == manifest.files.get(SEAL_FILE):
            return "present"
        raise Untrusted(
            f"{target} is there already, and differs from the archive's copy.",
            "Move it away, or restore into another folder with --results.",
        )
    results.mkdir(parents=True, exist_ok=True)
    needed = sum(file.size_bytes for file in manifest.files.values())
    if needed > shutil.disk_usage(results).free:
        raise WhybenchError(f"{manifest.id} needs {format_bytes(needed)}.", "Free some space.")
    with tempfile.TemporaryDirectory(dir=results, prefix=".restoring-") as scratch:
        draft = Path(scratch, manifest.id)
        (draft / "logs").mkdir(parents=True)
        for name, file in manifest.files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            with (draft / name).open("xb") as local:
                if _store_file(remote, f"{folder}/{name}", file, local.write) != file:
                    raise _damage_error(remote, folder, [name])
        if lacking := [name for name in (ROUND_FILE, SEAL_FILE) if not (draft / name).is_file()]:
            raise _damage_error(remote, folder, lacking)
        if altered := altered_files(draft):
            raise _damage_error(remote, folder, altered)
        if SavedRound.open(draft).record.id != manifest.id:
            raise _damage_error(remote, folder, [ROUND_FILE])
        draft.rename(target)
    return "restored"


def _manifest_of(saved: SavedRound) -> Manifest:
    record = saved.record
    if not is_sealed(saved.folder):
        raise BadInput(
            f"{record.id} has not ended: it is running, or was interrupted.",
            f"Let it end, or finish it: whybench resume {saved.quoted_folder}",
        )
    paths = [*saved.folder.glob("[!.]*"), *saved.folder.glob("[!.]*/[!.]*")]
    files = {
        path.relative_to(saved.folder).as_posix(): _describe(_blocks(path))
        for path in sorted(paths)
        if path.is_file() and not path.is_symlink() and path.name != MANIFEST
    }
    # After the hashing, so that a file which changed meanwhile is caught.
    if altered := saved.altered() or [n for n in (*CORE, SEAL_FILE) if n not in files]:
        raise Untrusted(
            f"{record.id} was altered after it was sealed: {listed(altered)}.",
            "Restore it from a copy.",
        )
    try:
        return Manifest(
            id=record.id, name=record.name, kind=record.kind, created=record.created, files=files
        )
    except ValidationError as error:
        raise BadInput(
            f"{record.id} cannot be archived with {error.errors()[0]['input']!r} in it.",
            "A name in an archive cannot have a backslash or a control character. Rename it.",
        ) from None


def _copies(remote: Remote, id: str) -> Iterator[tuple[str, Manifest]]:
    for folder in (_folder(id, number) for number in range(1, MAX_COPIES)):
        try:
            text = b"".join(remote.blocks(f"{folder}/{MANIFEST}", MAX_MANIFEST_BYTES))
        except FileNotFoundError:
            return
        place = f"{remote.url}/{folder}/{MANIFEST}"
        try:
            manifest = parse_versioned(Manifest, text, place, MANIFEST_FORMAT, DISCARD)
        except BadInput as error:
            raise Untrusted(error.cause, error.remedy) from None
        if manifest.id != id:
            raise _damage_error(remote, folder, [MANIFEST])
        yield folder, manifest


def _folder(id: str, number: int) -> str:
    return id if number == 1 else f"{id}+{number}"


def _verify(remote: Remote, folder: str, manifest: Manifest) -> None:
    files = manifest.files.items()
    if bad := [
        name for name, file in files if _store_file(remote, f"{folder}/{name}", file) != file
    ]:
        raise _damage_error(remote, folder, bad)


def _store_file(
    remote: Remote, name: str, expected: File, keep: Callable[[bytes], object] = len
) -> File | None:
    with suppress(FileNotFoundError):
        return _describe(remote.blocks(name, expected.size_bytes), keep)
    return None


def _grew(path: Path, earlier: File | None) -> bool:
    """Say whether the file begins with all that the earlier one held."""
    return earlier is not None and _describe(_blocks(path, earlier.size_bytes)) == earlier


def _blocks(path: Path, most: int = 1 << 62) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(min(most, BLOCK_BYTES)):
            most -= len(block)
            yield block


def _describe(blocks: Iterator[bytes], keep: Callable[[bytes], object] = len) -> File:
    sha256, size = hashlib.sha256(), 0
    for block in blocks:
        keep(block)
        sha256.update(block)
        size += len(block)
    return File(size_bytes=size, sha256=sha256.hexdigest())


def _taken(remote: Remote, folder: str) -> Untrusted:
    return Untrusted(
        f"{remote.url}/{folder} holds a different round, which was left as it is.",
        "Archive this one at another URL.",
    )


def _damage_error(remote: Remote, folder: str, names: list[str]) -> Untrusted:
    return Untrusted(
        f"The copy at {remote.url}/{folder} is damaged, in {listed(names)}.",
        DISCARD,
    )
