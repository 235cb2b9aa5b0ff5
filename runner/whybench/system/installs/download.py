"""Fetches a file over HTTP, and checks its hash."""

import hashlib
from pathlib import Path

import httpx

from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.files.saving import replacing
from whybench.progress import Progress

TIMEOUT = httpx.Timeout(180, connect=15)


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
