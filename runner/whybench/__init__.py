"""Benchmark local language models, and learn why the number moved. docs/python.md has examples."""

from whybench.api import ExplainResult, RoundResult, explain, load, run
from whybench.errors import WhybenchError, WhybenchWarning

__version__ = "0.1.0"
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
