"""The Hugging Face hub: what a repository holds, and where its files are cached.

huggingface_hub is imported only when the network is needed. A commit's files never change, so
its listing is kept, and a pinned model that is already here loads without either.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from whybench.errors import WhybenchError
from whybench.files.hub import TIMEOUT_S, HubUnreachable, Listing, hub_client, list_repo
from whybench.files.saving import write_whole
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.system.installs.cache import cache_folder
from whybench.system.process import ChildFailed, call_in_child


def hub_cache() -> Path:
    """Return the standard cache, found by huggingface_hub's own rules."""
    home = (
        os.environ.get("HF_HOME") or f"{os.environ.get('XDG_CACHE_HOME', '~/.cache')}/huggingface"
    )
    cache = os.environ.get("HF_HUB_CACHE") or os.environ.get("HUGGINGFACE_HUB_CACHE")
    return Path(os.path.expandvars(cache or f"{home}/hub")).expanduser().absolute()


def snapshot_folder(repo: str, revision: str) -> Path:
    return _repo_folder(repo) / "snapshots" / revision


def list_files(repo: str, revision: str | None) -> Listing:
    if revision:
        with suppress(OSError, ValidationError):
            return Listing.model_validate_json(_memo(repo, revision).read_bytes())
    try:
        listing = list_repo("model", repo, revision)
    except HubUnreachable:
        if cached := _cached_listing(repo, revision):
            return cached
        raise
    write_whole(_memo(repo, listing.revision), listing.model_dump_json())
    return listing


def file_size(repo: str, revision: str, name: str) -> int | None:
    """Ask for a file's size, for hubs that leave sizes out of their listings."""
    from huggingface_hub import hf_hub_url

    with suppress(WhybenchError), hub_client("model", repo) as api:
        url = hf_hub_url(repo, name, revision=revision, endpoint=api.endpoint)
        return api.get_hf_file_metadata(url=url, timeout=TIMEOUT_S).size or None
    return None


def first_bytes(repo: str, revision: str, name: str, count: int) -> bytes:
    """Read the start of a file without downloading the rest. Empty if the hub does not give it."""
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    headers = build_hf_headers() | {"Range": f"bytes=0-{count - 1}"}
    with suppress(WhybenchError), hub_client("model", repo) as api:
        url = hf_hub_url(repo, name, revision=revision, endpoint=api.endpoint)
        with get_session().stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_S
        ) as response:
            if response.is_success:  # a mirror may ignore the range, so stop reading too
                return next(response.iter_bytes(count), b"")
    return b""


def fetch(repo: str, revision: str, name: str, bar: Any = None) -> None:
    """Download one file into its snapshot folder. `bar` is a class that stands in for tqdm."""
    with hub_client("model", repo) as api:
        api.hf_hub_download(repo, name, revision=revision, cache_dir=hub_cache(), tqdm_class=bar)


def download_files(
    repo: str, revision: str, names: Sequence[str], total_bytes: int | None, progress: Progress
) -> None:
    """Download weights in a child, so that the transfer's buffers are gone before any trial."""
    with progress.step(f"Downloading {repo}", total_bytes) as advance:
        try:
            call_in_child(_fetch_all, repo, revision, names, listen=advance)
        except ChildFailed as error:
            raise WhybenchError(
                f"Could not download {repo}:\n{error.cause}",
                "Check the network, then try again. Finished files are kept.",
            ) from None


def _fetch_all(
    repo: str, revision: str, names: Sequence[str], report: Callable[[int], None]
) -> None:
    for name in names:
        fetch(repo, revision, name, _bar_that_calls(report))


def _bar_that_calls(report: Callable[[int], None]) -> type:
    class Bar:
        """As much of tqdm as huggingface_hub uses."""

        def __init__(self, total: int | None = None, initial: int = 0, **_: object) -> None:
            self.total, self.n = total, 0
            self.update(initial)

        def update(self, count: int) -> None:
            self.n += count
            report(count)

        def _ignore(self, *_: Any, **__: Any) -> None: ...

        # Without `update_transfer`, a Xet download opens a second bar and counts each byte twice.
        update_transfer = set_transfer_postfix_str = set_postfix_str = refresh = close = _ignore
        __exit__ = _ignore

        def __enter__(self) -> Self:
            return self

    return Bar


def _cached_listing(repo: str, revision: str | None) -> Listing | None:
    """List what is already here. With no pin, it stands in for the hub only in offline mode."""
    from huggingface_hub import is_offline_mode

    main = _repo_folder(repo) / "refs" / "main"
    if revision is None and is_offline_mode() and main.is_file():
        revision = main.read_text().strip()
    if revision is None:
        return None
    folder = snapshot_folder(repo, revision)
    files = [path for path in folder.rglob("*") if path.is_file()]
    sizes: dict[str, int | None] = {str(f.relative_to(folder)): f.stat().st_size for f in files}
    return Listing(revision=revision, sizes=sizes) if sizes else None


def _repo_folder(repo: str) -> Path:
    return hub_cache() / f"models--{repo.replace('/', '--')}"


def _memo(repo: str, revision: str) -> Path:
    return cache_folder("listings") / digest([repo, revision])
