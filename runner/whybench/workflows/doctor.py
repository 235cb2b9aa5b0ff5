"""`whybench doctor`."""

import json
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from whybench.files.saving import check_writable, write_whole
from whybench.host import Concern, check_gpu, check_host, describe_host
from whybench.host.doctor import Checkup, capture_probes, try_probes
from whybench.host.sleep import inhibitors
from whybench.models.choose import choose
from whybench.models.disk_space import loaded_bytes
from whybench.models.locate import locate
from whybench.models.quants import format_of_quant
from whybench.records.round import Host
from whybench.scoring.sandbox import check_sandbox
from whybench.system.installs.cache import cache_folder
from whybench.version import __version__

CAPTURE_FORMAT = 1


def examine(model: str | None, results: Path, *, capture: bool) -> Checkup:
    check_writable(results, "--results")
    host = describe_host()
    model_bytes = _weights_bytes(model) if model else None
    concerns = check_host(model_bytes=model_bytes, folders=[results, cache_folder("models")])
    coverage, readings = try_probes()
    return Checkup(
        host=host,
        model_bytes=model_bytes,
        concerns=[*check_gpu(host), *concerns, *sandbox_concerns()],
        measured=coverage.measured,
        unavailable=coverage.unavailable,
        keeps_awake_with=next((command[0] for command in inhibitors()), None),
        capture=_save_capture(host, readings, results) if capture else None,
    )


def sandbox_concerns() -> list[Concern]:
    problem = check_sandbox()
    return [Concern(kind="sandbox", what=problem[0], remedy=problem[1])] if problem else []


def _weights_bytes(model: str) -> int | None:
    source = locate(model)
    wanted = format_of_quant(source.quant) if source.quant else None
    choice = choose(source, wanted if wanted in source.formats else source.formats[0], None)
    return loaded_bytes(choice)


def _save_capture(host: Host, readings: dict[str, JsonValue], results: Path) -> Path:
    content = {
        "format": CAPTURE_FORMAT,
        "whybench": __version__,
        "host": host.model_dump(mode="json"),
        "readings": readings,
        **capture_probes(),
    }
    path = results / f"capture-{datetime.now():%Y-%m-%d-%H%M%S}.json"
    write_whole(path, json.dumps(content, indent=1) + "\n")
    return path
