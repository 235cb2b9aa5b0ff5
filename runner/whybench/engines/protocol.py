"""What every engine does. All of them speak OpenAI's chat API on a loopback port."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol, Self

from whybench.engines.client.server import Server
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Build, Host, WeightsFormat
from whybench.records.settings import Settings


class UnknownArchitecture(BadInput):
    """This build has no code for the model's architecture."""


@dataclass(frozen=True)
class Load:
    """What an engine is to load."""

    model: str | None  # a path, or a server's name for its model
    draft: Path | None = None
    trust_remote_code: bool = False
    size_bytes: int | None = None
    # For whoever minds the host: loading is when a model that is too large does its harm.
    on_process: Callable[[int | None], None] = lambda _: None
    reason_to_halt: Callable[[], str | None] = lambda: None
    converted: bool = False  # the model is a GGUF that whybench converted from safetensors


class Engine(Protocol):
    build: Build

    def complete(self, load: Load, settings: Settings) -> Settings:
        """Fill in the launch settings that this engine would otherwise choose at each start."""

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        """Return a launch that loses nothing and rounds differently for each number from 1."""

    def start(self, load: Load, settings: Settings, log: Path) -> AbstractContextManager[Server]:
        """Yield a server that is ready for requests. It is gone when the block ends."""


class ManagedEngine(Engine, Protocol):
    """An engine that whybench installs and pins."""

    format: ClassVar[WeightsFormat]
    tools: Path  # the folder of the programs that come with it

    @classmethod
    def default_build(cls, host: Host) -> str | None:
        """Return the build that the bare name would be pinned to now, if that can be told."""

    @classmethod
    def objections(cls, settings: Settings) -> Mapping[str, str]:
        """Say why this engine cannot take some of these settings, by setting."""

    @classmethod
    def install(
        cls, build: str | None, host: Host, pinned: Build | None, progress: Progress
    ) -> Self:
        """Install the pinned build if there is one, else the named one, else the default."""
