"""Benchmark local language models, and learn why the number moved. See docs/reference/python.md."""

from whybench.api import ExplainResult, RoundResult, explain, load, run
from whybench.errors import WhybenchError, WhybenchWarning
from whybench.version import __version__

__all__ = [
    "ExplainResult",
    "RoundResult",
    "WhybenchError",
    "WhybenchWarning",
    "__version__",
    "explain",
    "load",
    "run",
]
