"""The client for the Hugging Face hub. huggingface_hub is imported only when it is needed."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal

from whybench.errors import BadInput, WhybenchError
from whybench.records.settings import Record

if TYPE_CHECKING:
    from huggingface_hub import HfApi

RepoType = Literal["model", "dataset"]
TIMEOUT_S = 10
COMMIT = re.compile(r"[0-9a-f]{40}")
LOG_IN = "log in with `hf auth login`, or set HF_TOKEN"
# What to do about each kind of repository when its revision, the network or the disk fails.
REMEDIES = {
    "model": {
        "revision": "Move the pin with --repin.",
        "network": "Or give the path of a local model.",
        "disk": "HF_HOME",
    },
    "dataset": {
        "revision": "Give a commit, a tag or a branch after the @.",
        "network": "A file that was fetched before needs no network if you give its full commit.",
        "disk": "WHYBENCH_CACHE",
    },
}


class HubUnreachable(BadInput):
    """The hub gave no answer about the repository."""


class Listing(Record):
    revision: str
    sizes: dict[str, int | None]


def list_repo(kind: RepoType, repo: str, revision: str | None) -> Listing:
    """Ask the hub for a repository's commit and files."""
    with hub_client(kind, repo) as api:
        info = api.repo_info(
            repo, repo_type=kind, revision=revision, files_metadata=True, timeout=TIMEOUT_S
        )
        if getattr(info, "gated", False):  # anyone may list a gated repository
            api.auth_check(repo, repo_type=kind)
        if not COMMIT.fullmatch(info.sha or ""):
            raise ValueError("it named no commit")
    sizes = {file.rfilename: file.size for file in getattr(info, "siblings", None) or ()}
    inside = {name: size for name, size in sizes.items() if {"", ".."}.isdisjoint(name.split("/"))}
    return Listing(revision=str(info.sha), sizes=inside)


@contextmanager
def hub_client(kind: RepoType, repo: str) -> Iterator["HfApi"]:
    """Yield a quiet client, and turn its errors into ours."""
    import httpx2
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    remedies = REMEDIES[kind]

    def unreachable(why: str) -> HubUnreachable:
        remedy = f"Check the network, HF_ENDPOINT and HF_HUB_OFFLINE. {remedies['network']}"
        return HubUnreachable(f"The hub could not be reached for {repo}: {why}.", remedy)

    try:
        with disable_progress_bars():
            yield HfApi(endpoint=os.environ.get("HF_ENDPOINT", "").rstrip("/") or None)
    except errors.GatedRepoError as error:
        page = f"https://huggingface.co/{'datasets/' * (kind == 'dataset')}{repo}"
        remedy = f"Accept its terms at {page}, then {LOG_IN}."
        raise BadInput(f"{repo} is gated, and you have no access to it.", remedy) from error
    except errors.RevisionNotFoundError as error:
        raise BadInput(f"The {kind} {repo} has no such revision.", remedies["revision"]) from error
    except errors.RemoteEntryNotFoundError as error:
        raise unreachable("it lists a file that it does not serve") from error
    except (errors.HfHubHTTPError, errors.HFValidationError) as error:
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else 404
        if status not in (401, 403, 404):
            raise unreachable(f"it answered with status {status}") from error
        raise BadInput(
            f"There is no file or folder {repo}, and the hub offers no {kind} of that name.",
            f"Check the spelling. If the {kind} is private, {LOG_IN}.",
        ) from error
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
            raise WhybenchError(
                f"Could not save {repo} in the cache: {error.strerror}.",
                f"Free some disk space, or set {remedies['disk']} to another folder.",
            ) from error
        raise unreachable(str(error).partition("\n")[0].rstrip(".")) from error
