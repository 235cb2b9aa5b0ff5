"""Unpacks a downloaded archive, and lets nothing in it lead out of its folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zlib
from pathlib import Path

from whybench.errors import Untrusted, WhybenchError

DAMAGED = (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, KeyError)


def unpack(archive: Path, folder: Path) -> None:
    """Unpack a tar archive, keeping exec bits and the symlinks that stay inside `folder`.

    tarfile's own filter does this only from Python 3.11.4.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        root, links = folder.resolve(), []
        with tarfile.open(archive) as tar:
            for entry in tar:
                if entry.issym():
                    links.append((entry.name, entry.linkname))
                elif entry.isfile() or entry.islnk() or entry.isdir():
                    _write(tar, entry, _inside(root, entry.name, archive))
        _link(links, root, archive)
    except DAMAGED as error:
        raise WhybenchError(
            f"{archive} is not a whole tar archive.", "Delete it, then try again."
        ) from error
    except OSError as error:
        raise WhybenchError(
            f"Could not unpack {archive}: {error.strerror or error}.",
            "Check that the disk has room, delete the archive, then try again.",
        ) from error


def _write(tar: tarfile.TarFile, entry: tarfile.TarInfo, path: Path) -> None:
    if (content := tar.extractfile(entry)) is None:
        path.mkdir(parents=True, exist_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with content, path.open("wb") as file:
        shutil.copyfileobj(content, file)
    path.chmod(0o755 if entry.mode & stat.S_IXUSR else 0o644)


def _link(links: list[tuple[str, str]], root: Path, archive: Path) -> None:
    """Make the links after all files, and check them together: one can redirect another."""
    made = []
    try:
        for name, target in links:
            path = _inside(root, str(Path(name).parent), archive) / Path(name).name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            path.symlink_to(target)
            made.append(path)
        for path in made:
            _inside(root, str(path.relative_to(root)), archive)
    except (Untrusted, OSError):
        for path in made:
            path.unlink(missing_ok=True)
        raise


def _inside(root: Path, name: str, archive: Path) -> Path:
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root):
        raise Untrusted(
            f"{archive} holds '{name}', which leads outside the folder that it is unpacked into.",
            "Do not use this archive.",
        )
    return path
