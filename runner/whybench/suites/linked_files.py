"""The files that a suite names: its data, its prompts and its checkers."""

import os
from pathlib import Path

from whybench.errors import BadInput
from whybench.files.text import MAX_BYTES, read_text
from whybench.suites.value_types import BadField


class LinkedFiles:
    """Finds files from the folder of the one that names them, and remembers which were named."""

    def __init__(self) -> None:
        self.named: set[Path] = set()
        self._texts: dict[Path, str] = {}
        self._characters = 0

    def find(self, name: object, key: str, folder: Path | None) -> Path:
        """Find a file. What comes from the hub has no folder."""
        if not isinstance(name, str) or "\0" in name:
            raise BadField(key, f"'{key}' does not name a file", "Give a file's path.")
        if folder is None:
            cause = "a suite from the hub may not read the files of this machine"
            raise BadField(key, cause, "Point it at hf:OWNER/NAME/FILE@COMMIT, or download it.")
        # Unlike pathlib's, these functions never raise for an unknown ~user or an overlong name.
        path = folder / os.path.expanduser(name)  # noqa: PTH111
        if not os.path.isfile(path):  # noqa: PTH113
            remedy = "Give its path from the folder of the file that names it."
            raise BadField(key, f"there is no file {path}", remedy)
        self.named.add(path.resolve())
        return path

    def text(self, folder: Path | None, name: object, key: str) -> str:
        """Return a file's text, without the line ends that an editor may add after it."""
        if (path := self.find(name, key, folder)) not in self._texts:
            try:
                self._texts[path] = read_text(path).rstrip("\n")
            except BadInput as error:
                raise BadField(key, error.cause.removesuffix("."), error.remedy) from None
        if not (text := self._texts[path]).strip():
            raise BadField(key, f"{path} is empty", "Fill it in, or name another file.")
        self._characters += len(text)  # each test keeps its own copy in a round's record
        if self._characters > MAX_BYTES:
            cause = f"the files named so far are over the limit of {MAX_BYTES:,} characters"
            raise BadField(key, cause, "Split the suite.")
        return text
