"""Fetch a file over HTTP, and unpack an archive."""

import hashlib
import lzma
import os
import shutil
import stat
import tarfile
import zlib
from pathlib import Path

import httpx

from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.files.saving import replacing
from whybench.progress import Progress

TIMEOUT = httpx.Timeout(180, connect=15)
DAMAGED = (tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, KeyError)


def download(url: str, destination: Path, progress: Progress, sha256: str | None = None) -> str:
    """Save a file and return its hash. `destination` appears whole and verified, or not at all."""
    try:
        with replacing(destination) as draft:
            found = _stream(url, draft, f"Downloading {destination.name}", progress)
            if sha256 is not None and found != sha256.lower():
                raise Untrusted(
                    f"{url} is not the file that was pinned.\n"
                    f"  pinned SHA-256: {sha256}\n  found:          {found}",
                    "Try again. If it differs again, it was replaced at its source or on the way.",
                )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise WhybenchError(
            f"Could not download {url}: {error}.", "Check the network, then try again."
        ) from error
    except OSError as error:
        raise WhybenchError(
            f"Could not write {destination}: {error.strerror}.",
            "Free some disk space, or set WHYBENCH_CACHE to another folder.",
        ) from error
    return found


def _stream(url: str, draft: Path, label: str, progress: Progress) -> str:
    # The hash is of the file as published, so no server may compress it on the way.
    headers = {"Accept-Encoding": "identity"}
    with httpx.stream("GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT) as reply:
        if reply.status_code == httpx.codes.NOT_FOUND:
            raise BadInput(f"There is no file at {url}.", "Check the name and the version.")
        if not reply.is_success:
            raise httpx.HTTPError(f"the server said {reply.status_code} {reply.reason_phrase}")
        length = reply.headers.get("Content-Length")
        sha256 = hashlib.sha256()
        total_bytes = int(length) if length else None
        with progress.step(label, total_bytes) as advance, draft.open("wb") as file:
            for block in reply.iter_raw():
                file.write(block)
                sha256.update(block)
                advance(len(block))
    return sha256.hexdigest()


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
