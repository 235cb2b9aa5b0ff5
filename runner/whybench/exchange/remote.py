"""A store of files at a URL, through fsspec."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whybench.errors import BadInput, WhybenchError, require
from whybench.store.redact import scrub

BLOCK_BYTES = 1 << 23
S3_PATIENCE = {"connect_timeout": 10, "read_timeout": 60, "retries": {"max_attempts": 1}}
SECRETS = re.compile(r"(?<=://)[^?#]*@|\?.*")


class Remote:
    """Names are relative to the URL. Any failure of the store is a WhybenchError."""

    def __init__(self, url: str) -> None:
        require("fsspec", "archive", "An archive")
        import fsspec

        self.url = SECRETS.sub("", url).rstrip("/")  # fit to be shown
        options: dict[str, Any] = {"skip_instance_cache": True}
        if url.startswith(("s3://", "s3a://")):
            require("s3fs", "archive", "An archive on S3")
            own = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
            options |= {"config_kwargs": S3_PATIENCE | own, "use_listings_cache": False}
        try:
            with self._guarded(ImportError, ValueError):
                self._files, self._root = fsspec.url_to_fs(url, **options)
        except (ImportError, ValueError) as error:
            raise BadInput(
                f"No archive can be kept at {self.url}: {scrub(str(error))}.",
                "Give a folder, or a URL such as s3://BUCKET/PATH whose library is installed.",
            ) from None

    def folders(self) -> list[str]:
        try:
            with self._guarded(FileNotFoundError):
                entries = self._files.ls(self._root, detail=True)
        except FileNotFoundError:
            return []
        folders = (entry["name"] for entry in entries if entry["type"] == "directory")
        return sorted(name.rstrip("/").rpartition("/")[2] for name in folders)

    def blocks(self, name: str, most: int) -> Iterator[bytes]:
        """Yield a file's blocks, until past `most` bytes, or raise FileNotFoundError."""
        with self._guarded(FileNotFoundError):
            if self._files.info(self._path(name))["type"] != "file":
                raise FileNotFoundError(name)
            with self._files.open(self._path(name), "rb", block_size=BLOCK_BYTES) as file:
                left = most + 1
                while left > 0 and (block := file.read(min(left, BLOCK_BYTES))):
                    left -= len(block)
                    yield block

    def put(self, name: str, content: Path | bytes) -> None:
        with self._guarded():
            self._files.makedirs(self._path(name).rpartition("/")[0], exist_ok=True)
            if isinstance(content, bytes):
                self._files.pipe_file(self._path(name), content)
            else:
                self._files.put_file(str(content), self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    @contextmanager
    def _guarded(self, *passing: type[Exception]) -> Iterator[None]:
        try:
            yield
        except passing:
            raise
        except Exception as error:  # each store's library has exceptions of its own
            raise WhybenchError(
                f"The store at {self.url} failed: {scrub(str(error)) or type(error).__name__}",
                "No round was harmed. Check the store and its credentials, then run this again.",
            ) from None
