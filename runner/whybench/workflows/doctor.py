"""`whybench doctor`."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from pydantic import JsonValue

from whybench.files.saving import check_writable, write_whole
from whybench.host import Concern, check_gpu, check_host, describe_host
from whybench.host.doctor import Checkup, SelfCheck, capture_probes, try_probes
from whybench.host.sleep import inhibitors
from whybench.models.choose import choose
from whybench.models.disk_space import loaded_bytes
from whybench.models.locate import locate
from whybench.models.quants import format_of_quant
from whybench.records.round import Host
from whybench.scoring.sandbox_opening import check_sandbox
from whybench.store.redact import scrub_all
from whybench.system.installs.cache import cache_folder
from whybench.version import __version__

SelfTest = Callable[[Host], list[SelfCheck]]
CAPTURE_FORMAT = 1
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def examine(
    model: str | None, results: Path, *, capture: bool, test: SelfTest | None = None
) -> Checkup:
    check_writable(results, "--results")
    host = describe_host()
    model_bytes = _weights_bytes(model) if model else None
    concerns = check_host(model_bytes=model_bytes, folders=[results, cache_folder("models")])
    coverage, readings = try_probes()
    checks = test(host) if test else None
    return Checkup(
        host=host,
        model_bytes=model_bytes,
        concerns=[*check_gpu(host), *concerns, *sandbox_concerns()],
        measured=coverage.measured,
        unavailable=coverage.unavailable,
        keeps_awake_with=next((command[0] for command in inhibitors()), None),
        capture=_save_capture(host, readings, checks, results) if capture or checks else None,
        self_test=checks,
    )


def sandbox_concerns() -> list[Concern]:
    problem = check_sandbox()
    return [Concern(kind="sandbox", what=problem[0], remedy=problem[1])] if problem else []


def _weights_bytes(model: str) -> int | None:
    source = locate(model)
    wanted = format_of_quant(source.quant) if source.quant else None
    choice = choose(source, wanted if wanted in source.formats else source.formats[0], None)
    return loaded_bytes(choice)


def _save_capture(
    host: Host, readings: dict[str, JsonValue], checks: list[SelfCheck] | None, results: Path
) -> Path:
    # An engine's error, and the name of a home-made kernel, may hold anything.
    free_text: JsonValue = [each.model_dump(mode="json") for each in (host, *(checks or ()))]
    scrubbed = UUID.sub("[uuid]", json.dumps(scrub_all(free_text)))
    described, *checked = json.loads(scrubbed)
    content = {
        "format": CAPTURE_FORMAT,
        "whybench": __version__,
        "host": described,
        "readings": readings,
        **({"self_test": checked} if checks else {}),
        **capture_probes(),
    }
    path = results / f"capture-{datetime.now():%Y-%m-%d-%H%M%S}.json"
    write_whole(path, json.dumps(content, indent=1) + "\n")
    return path
