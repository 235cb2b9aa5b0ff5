"""Other tools' results as rounds. What a tool did not record stays unknown."""

from whybench.exchange.importers.detect import read_files
from whybench.exchange.importers.draft import Draft

__all__ = ["Draft", "read_files"]
