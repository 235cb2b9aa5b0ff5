"""The engines that run models. To add one, write its file and name it in MANAGED."""

from whybench.engines.attached import Attached
from whybench.engines.client.reply import Failure, Reply
from whybench.engines.client.server import Server
from whybench.engines.client.stream import Stream
from whybench.engines.hardware import unused_hardware
from whybench.engines.llama_cpp.engine import LlamaCpp
from whybench.engines.llama_cpp_python import LlamaCppPython
from whybench.engines.mlx import Mlx
from whybench.engines.protocol import Engine, Load, ManagedEngine
from whybench.errors import BadInput, suggest

# The first engine for a format is its default, and has the tools that build its models.
MANAGED: dict[str, type[ManagedEngine]] = {
    "llama.cpp": LlamaCpp,
    "mlx": Mlx,
    "llama-cpp-python": LlamaCppPython,
}

__all__ = [
    "MANAGED",
    "Attached",
    "Engine",
    "Failure",
    "Load",
    "ManagedEngine",
    "Reply",
    "Server",
    "Stream",
    "split_engine",
    "unused_hardware",
]


def split_engine(text: str) -> tuple[str, str | None]:
    """Return the name and the build in `NAME[@BUILD]`."""
    name, _, build = text.partition("@")
    if name not in MANAGED:
        raise BadInput(f"There is no engine '{name}'.", suggest(name.lower(), MANAGED))
    return name, build or None
