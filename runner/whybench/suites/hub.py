"""A file of a dataset on the Hugging Face hub, at one commit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from whybench.errors import BadInput
from whybench.files.hub import COMMIT, hub_client, list_repo
from whybench.files.saving import write_whole
from whybench.files.text import MAX_BYTES, read_text
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.suites.benchmarks.layouts import companions
from whybench.system.installs.cache import cache_folder
from whybench.units import format_bytes, listed

PREFIX = "hf:"

_REFERENCE = re.compile(r"hf:(\w[\w.-]{0,95}/\w[\w.-]{0,95})(?:/([^@\0]{0,250}))?(?:@(\S+))?")
_DATA_FILE = re.compile(r".*\.(parquet|jsonl?|ndjson|[ct]sv|ya?ml)(\.gz)?")


@dataclass(frozen=True)
class HubFile:
    repo: str
    name: str
    revision: str

    def __str__(self) -> str:
        return f"{PREFIX}{self.repo}/{self.name}@{self.revision}"

    @property
    def folder(self) -> Path:
        return cache_folder("datasets") / self.repo / self.revision

    @property
    def path(self) -> Path:
        return self.folder / self.name


def fetch(reference: str, progress: Progress) -> HubFile:
    """Return the file, now in the cache, with a commit for its revision."""
    parts = _REFERENCE.fullmatch(reference)
    if not parts or (parts[2] and {"", ".."} & set(parts[2].split("/"))):
        raise BadInput(
            f"'{reference}' does not name a file of a dataset on the hub.",
            "Write it like hf:openai/gsm8k/main/test-00000-of-00001.parquet@COMMIT.",
        )
    asked = HubFile(parts[1], parts[2] or "", parts[3] or "main")
    if COMMIT.fullmatch(asked.revision) and asked.path.is_file():
        return asked
    pinned = _download(asked, progress)
    if not pinned.revision.startswith(asked.revision):
        progress.warn(f"'{asked.revision}' of {asked.repo} can change. To pin it, write {pinned}")
    return pinned


def _download(asked: HubFile, progress: Progress) -> HubFile:
    listing = list_repo("dataset", asked.repo, asked.revision)
    pinned, sizes = replace(asked, revision=listing.revision), listing.sizes
    if asked.name not in sizes:
        offered = listed(list(filter(_DATA_FILE.fullmatch, sizes)), most=12) or "none"
        raise BadInput(
            f"{asked.repo} has no file '{asked.name}' at {asked.revision}.",
            f"Name one of its data files after the dataset: {offered}.",
        )
    # The file comes last, so that its being in the cache shows that its companions are too.
    names = [*map(str, companions(PurePosixPath(asked.name))), asked.name]
    _save(pinned, [name for name in names if name in sizes], sizes, progress)
    return pinned


def fetch_matching(asked: HubFile, progress: Progress) -> list[HubFile]:
    """Return the files whose names match a pattern. At a commit, the hub is asked only once."""

    def memo_of(pinned: HubFile) -> Path:
        return pinned.folder / f".{digest(asked.name)}"

    if COMMIT.fullmatch(asked.revision) and memo_of(asked).is_file():
        files = [replace(asked, name=name) for name in read_text(memo_of(asked)).splitlines()]
        if files and all(file.path.is_file() for file in files):
            return files
    listing = list_repo("dataset", asked.repo, asked.revision)
    pinned = replace(asked, revision=listing.revision)
    if not (names := sorted(name for name in listing.sizes if fnmatchcase(name, asked.name))):
        raise BadInput(
            f"{asked.repo} has no file like '{asked.name}' at {asked.revision}.",
            f"Its owners may have moved it. Name the file as hf:{asked.repo}/FILE@COMMIT.",
        )
    _save(pinned, names, listing.sizes, progress)
    write_whole(memo_of(pinned), "\n".join(names))
    return [replace(pinned, name=name) for name in names]


def _save(
    pinned: HubFile, names: list[str], sizes: Mapping[str, int | None], progress: Progress
) -> None:
    for name in [name for name in names if not (pinned.folder / name).exists()]:
        if (sizes[name] or 0) > MAX_BYTES:
            raise BadInput(
                f"{name} of {pinned.repo} is too large: the limit is {format_bytes(MAX_BYTES)}.",
                "Choose a smaller file, or download this one and split it.",
            )
        with (
            progress.step(f"Downloading {pinned.repo}/{name}"),
            hub_client("dataset", pinned.repo) as api,
        ):
            api.hf_hub_download(
                pinned.repo,
                name,
                repo_type="dataset",
                revision=pinned.revision,
                local_dir=pinned.folder,
            )
