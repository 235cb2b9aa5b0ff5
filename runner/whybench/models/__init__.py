"""From what a user calls a model to files that an engine can load, identified by content.

`locate` and `choose` are quick and fetch no weights, `confirm_space` says what the rest will
cost, and `obtain` downloads and builds.
"""

from whybench.models.architecture import gguf_architecture
from whybench.models.choice import WeightsChoice, choose
from whybench.models.locating import locate
from whybench.models.obtaining import LocalModel, obtain
from whybench.models.quants import format_of_quant
from whybench.models.source import ModelSource
from whybench.models.space import confirm_space

__all__ = [
    "LocalModel",
    "ModelSource",
    "WeightsChoice",
    "choose",
    "confirm_space",
    "format_of_quant",
    "gguf_architecture",
    "locate",
    "obtain",
]
