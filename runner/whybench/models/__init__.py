"""From what a user calls a model to files that an engine can load, identified by content.

`locate` and `choose` are quick and fetch no weights, `confirm_space` says what the rest will
cost, and `obtain` downloads and builds.
"""

from whybench.models.choose import WeightsChoice, choose
from whybench.models.converter import gguf_architecture
from whybench.models.disk_space import confirm_space
from whybench.models.locate import ModelSource, locate
from whybench.models.obtain import LocalModel, obtain
from whybench.models.quants import format_of_quant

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
