"""The Hugging Face hub: what a repository holds, and where its files are cached.

huggingface_hub is imported only when the network is needed. A commit's files never change, so
its listing is kept, and a pinned model that is already here loads without either.
"""

import logging
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from whybench.errors import BadInput, WhybenchError
from whybench.installs.cache import cache_folder
from whybench.records import digest
from whybench.settings import Record

if TYPE_CHECKING:
    from huggingface_hub import HfApi

TIMEOUT_S = 10
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"


class Unreachable(BadInput):
    """The hub gave no answer about the model."""


class Listing(Record):
    revision: str
    sizes: dict[str, int | None]


def hub_cache() -> Path:
    """The standard cache, found by huggingface_hub's own rules."""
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
        listing = _ask_for_listing(repo, revision)
    except Unreachable:
        if cached := _cached_listing(repo, revision):
            return cached
        raise
    memo = _memo(repo, listing.revision)
    draft = memo.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_text(listing.model_dump_json())
    draft.replace(memo)
    return listing


def file_size(repo: str, revision: str, name: str) -> int | None:
    """For hubs that leave sizes out of their listings."""
    from huggingface_hub import hf_hub_url

    api = _api()
    url = hf_hub_url(repo, name, revision=revision, endpoint=api.endpoint)
    with suppress(WhybenchError), _explained(repo):
        return api.get_hf_file_metadata(url=url, timeout=TIMEOUT_S).size or None
    return None


def first_bytes(repo: str, revision: str, name: str, count: int) -> bytes:
    """Read the start of a file without downloading the rest. Empty if the hub does not give it."""
    from huggingface_hub import get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    url = hf_hub_url(repo, name, revision=revision, endpoint=_api().endpoint)
    headers = build_hf_headers() | {"Range": f"bytes=0-{count - 1}"}
    with (
        suppress(WhybenchError),
        _explained(repo),
        get_session().stream(
            "GET", url, headers=headers, follow_redirects=True, timeout=TIMEOUT_S
        ) as response,
    ):
        if response.is_success:  # a mirror may ignore the range, so stop reading too
            return next(response.iter_bytes(count), b"")
    return b""


def fetch(repo: str, revision: str, name: str, bar: Any = None) -> None:
    """Download one file into its snapshot folder. `bar` is a class that stands in for tqdm."""
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with _explained(repo), disable_progress_bars():
        _api().hf_hub_download(repo, name, revision=revision, cache_dir=hub_cache(), tqdm_class=bar)


def _ask_for_listing(repo: str, revision: str | None) -> Listing:
    api = _api()
    with _explained(repo):
        info = api.model_info(repo, revision=revision, files_metadata=True, timeout=TIMEOUT_S)
        if info.gated:  # anyone may list a gated repository
            api.auth_check(repo)
    if not re.fullmatch(r"[0-9a-f]{40}", info.sha or ""):
        raise _unreachable(repo, "it named no commit")
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    inside = {name: size for name, size in sizes.items() if {"", ".."}.isdisjoint(name.split("/"))}
    return Listing(revision=str(info.sha), sizes=inside)


def _cached_listing(repo: str, revision: str | None) -> Listing | None:
    """What is already here. With no pin, it stands in for the hub only in offline mode."""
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


def _api() -> "HfApi":
    from huggingface_hub import HfApi

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    return HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    import httpx2
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError as error:
        raise BadInput(
            f"{repo} is gated, and you have no access to it.",
            f"Accept its terms on its page on the hub, then {LOG_IN}.",
        ) from error
    except errors.RevisionNotFoundError as error:
        raise BadInput(
            f"{repo} no longer has the pinned revision.", "Move the pin with --repin."
        ) from error
    except errors.RemoteEntryNotFoundError as error:
        raise _unreachable(repo, "it lists a file that it does not serve") from error
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 404
        if status not in (401, 403, 404):
            raise _unreachable(repo, f"it answered with status {status}") from error
        raise BadInput(
            f"There is no file or folder {repo}, and the hub offers no model of that name.",
            f"Check the spelling. If the model is private, {LOG_IN}.",
        ) from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise WhybenchError(
                f"Could not write to {hub_cache()}: {error.strerror}.",
                "Free some disk space, or set HF_HOME to another folder.",
            ) from error
        raise _unreachable(repo, str(error).partition("\n")[0].rstrip(".")) from error


def _unreachable(repo: str, why: str) -> Unreachable:
    return Unreachable(
        f"The hub could not be reached for {repo}: {why}.",
        "Check the network, HF_ENDPOINT and HF_HUB_OFFLINE, or give the path of a local model.",
    )


def _repo_folder(repo: str) -> Path:
    return hub_cache() / f"models--{repo.replace('/', '--')}"


def _memo(repo: str, revision: str) -> Path:
    return cache_folder("listings") / digest([repo, revision])
