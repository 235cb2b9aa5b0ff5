"""What Python engines share: an environment of their own, and a worker that runs in it."""

import json
import os
import re
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Self

from pydantic import JsonValue

from whybench.engines.client.field_names import COMMON, Spelling
from whybench.engines.client.server import Server
from whybench.engines.launching import StartFailed, launch
from whybench.engines.placebos import with_placebo_flags
from whybench.engines.protocol import Load
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Build, Host, Package
from whybench.records.settings import Settings
from whybench.system.installs.cache import file_sha256
from whybench.system.installs.environments import Environment

WORKERS = Path(__file__).with_name("workers")
CODE_SUFFIXES = {".py", ".so", ".dylib", ".metallib"}
ONE_AT_A_TIME = "it answers one request at a time; llama.cpp and servers can take more"


@dataclass
class PythonEngine(ABC):
    """A `ManagedEngine`, once a subclass adds its format, its objections and its defaults."""

    name: ClassVar[str]
    default_version: ClassVar[str]
    modules: ClassVar[Sequence[str]]  # whose code identifies a build
    worker: ClassVar[str]  # its script in workers/
    spelling: ClassVar[Spelling] = COMMON
    build: Build
    tools: Path
    host: Host

    @classmethod
    @abstractmethod
    def environment(
        cls, version: str, host: Host, pinned: tuple[Package, ...], progress: Progress
    ) -> Environment:
        """Install this version, with the pinned packages if there are any."""

    @abstractmethod
    def diagnose(self, output: str) -> BadInput | None:
        """Turn a failed start into an error with a remedy, if its output shows a known cause."""

    def read_log(self, log: str) -> dict[str, JsonValue]:
        """Return the settings that the engine tells only in its log."""
        return {}

    @classmethod
    def default_build(cls, host: Host) -> str:
        return cls.default_version

    @classmethod
    def install(
        cls, build: str | None, host: Host, pinned: Build | None, progress: Progress
    ) -> Self:
        version = (pinned and pinned.version) or build or cls.default_version
        if not re.fullmatch(r"\d+(\.\w+)+", version):
            remedy = f"Write it like {cls.name}@{cls.default_version}."
            raise BadInput(f"'{version}' is not a version of {cls.name}.", remedy)
        environment = cls.environment(version, host, pinned.packages if pinned else (), progress)
        found = Build(
            engine=cls.name,
            origin="pypi",
            version=version,
            variant=host.accelerator,
            files={module: _code_hash(environment, module, progress) for module in cls.modules},
            packages=environment.packages,
        )
        return cls(found, environment.prefix / "bin", host)

    def placebo(self, settings: Settings, number: int) -> Settings | None:
        return with_placebo_flags(settings, number)

    @contextmanager
    def start(self, load: Load, settings: Settings, log: Path) -> Iterator[Server]:
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        env |= {"HF_HUB_OFFLINE": "1", "PYTHONUNBUFFERED": "1"}
        order = settings.model_dump() | {
            "model": load.model,
            "draft": load.draft and str(load.draft),
            "trust_remote_code": load.trust_remote_code,
            "chat_template": settings.chat_template and settings.chat_template.text,
        }
        with tempfile.TemporaryDirectory() as folder:
            (launch_file := Path(folder, "launch.json")).write_text(json.dumps(order))

            def command(port: int) -> list[str | Path]:
                return [self.tools / "python", WORKERS / self.worker, str(port), launch_file]

            try:
                with launch(command, load, log, env=env) as launched:
                    server, props = launched.server(self.spelling)
                    server.effective = self.read_log(launched.output) | props.get("effective", {})
                    server.parses_calls = False
                    yield server
            except StartFailed as failure:
                raise self.diagnose(failure.output) or failure from None


def _code_hash(environment: Environment, module: str, progress: Progress) -> str:
    """Hash a module's source and its compiled libraries, such as libllama.so.0."""
    (site,) = environment.prefix.glob("lib/python*/site-packages")
    files = (path for path in (site / module).rglob("*") if CODE_SUFFIXES & {*path.suffixes})
    return digest({str(path.relative_to(site)): file_sha256(path, progress) for path in files})
