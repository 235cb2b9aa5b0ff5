"""One thing in whybench's cache, as `whybench cache list` shows it."""

from datetime import datetime
from typing import Literal

from whybench.records.settings import Record

EntryKind = Literal["engine", "model", "tool", "packages", "unfinished"]


class CacheEntry(Record):
    name: str
    kind: EntryKind
    path: str
    size_bytes: int  # a file that several entries share counts for the first
    last_used: datetime | None
    pinned_by: tuple[str, ...]  # lock files
    in_use: bool

    @property
    def is_spared(self) -> bool:
        return self.in_use or bool(self.pinned_by)
