"""What Python engines share: an environment of their own, and a worker that runs in it."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import JsonValue

from whybench.engines.client.field_names import Spelling
from whybench.engines.client.server import Server, query
from whybench.engines.launching import launch
from whybench.engines.protocol import Load
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.round import Build, digest
from whybench.records.settings import Settings
from whybench.system.installs.cache import file_sha256
from whybench.system.installs.environments import Environment

WORKERS = Path(__file__).with_name("workers")
CODE_SUFFIXES = (".py", ".so", ".dylib", ".metallib")


def chosen_version(engine: str, wanted: str | None, pinned: Build | None, default: str) -> str:
    version = (pinned and pinned.version) or wanted or default
    if not re.fullmatch(r"\d+(\.\w+)+", version):
        raise BadInput(
            f"'{version}' is not a version of {engine}.", f"Write it like {engine}@{default}."
        )
    return version


@contextmanager
def start_worker(
    python: Path,
    worker: str,
    spelling: Spelling,
    load: Load,
    settings: Settings,
    log: Path,
    read_log: Callable[[str], dict[str, JsonValue]] = lambda _: {},
) -> Iterator[Server]:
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
            return [python, WORKERS / worker, str(port), launch_file]

        with launch(command, load, log, env=env) as launched:
            server = launched.server("model", spelling)
            props = query(server.http, "/props") or {}
            server.template = props.get("chat_template")
            server.bos_token = props.get("bos_token") or None
            server.effective = read_log(launched.output) | props.get("effective", {})
            server.parses_calls = False
            yield server


def code_hashes(environment: Environment, modules: list[str], progress: Progress) -> dict[str, str]:
    """Return one hash for each module, over its source and its compiled libraries."""
    (site,) = environment.prefix.glob("lib/python*/site-packages")
    return {
        module: digest(
            {
                str(path.relative_to(site)): file_sha256(path, progress)
                for path in (site / module).rglob("*")
                if any(suffix in CODE_SUFFIXES for suffix in path.suffixes)  # as in libllama.so.0
            }
        )
        for module in modules
    }
