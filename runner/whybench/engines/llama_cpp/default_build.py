"""Chooses the build that `llama.cpp` stands for when nothing pins it: the newest that works."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from whybench.engines.client.server import Server
from whybench.engines.launching import StartFailed
from whybench.engines.llama_cpp.builds import NAME, installed_versions, offered_version
from whybench.engines.llama_cpp.probe_model import ANSWER, CONTEXT, write_probe_model
from whybench.engines.protocol import Load, ManagedEngine
from whybench.errors import Interrupted, Untrusted, WhybenchError
from whybench.progress import Progress
from whybench.records.round import Host
from whybench.records.settings import Settings
from whybench.system.installs.conda import ChannelFailed

NEWEST_TRIED = 3
# Builds come out daily, so a change that breaks whybench is soon in all of the newest ones.
LAST_RESORT = 9222
REPORTS = ("context", "threads", "device", "gpu_layers", "kv_cache_type")
PROMPT = "ping"
E = TypeVar("E", bound=ManagedEngine)


def default_version(host: Host) -> str | None:
    """Return the build that would be tried first, without installing anything."""
    try:
        return offered_version(host)
    except ChannelFailed:
        return next(iter(installed_versions(host)), None)


def install_default(install: Callable[[str], E], host: Host, progress: Progress) -> E:
    """Install the newest build that passes the check. Without the channel, use an installed one."""
    faults: dict[str, str] = {}

    def first_that_works(versions: Iterator[str]) -> E | None:
        for version in (version for version in versions if version not in faults):
            try:
                check_build(engine := install(version), host)
                return engine
            except WhybenchError as error:
                if not _is_fault_of_build(error):
                    raise
                faults[version] = error.cause
                progress.warn(f"{NAME} {version} failed its check, and is not used. {error.cause}")
        return None

    try:
        engine = first_that_works(_offered_versions(host))
    except ChannelFailed:
        if not (engine := first_that_works(iter(installed_versions(host)[:NEWEST_TRIED]))):
            raise
        progress.warn(
            f"conda-forge's newest build of {NAME} could not be fetched, so {engine.build.label} "
            "is used, which was installed already."
        )
    if engine is None:
        raise WhybenchError(
            f"No build of {NAME} passed its check on this host. Tried: {', '.join(faults)}.",
            "If all failed in the same way, the host or its GPU driver may be the cause. A build "
            f"that you name is not checked: --engine {NAME}@NUMBER, {NAME}@source or {NAME}@PATH.",
        )
    return engine


def check_build(engine: ManagedEngine, host: Host) -> None:
    """Raise if the build cannot do what a round needs. The model is our own, so never at fault."""
    settings = Settings(
        context=CONTEXT,
        gpu_layers=0 if host.accelerator == "cpu" else "all",
        temperature=0,
        max_tokens=4 * len(ANSWER),
    )
    with tempfile.TemporaryDirectory() as folder:
        load = Load(str(write_probe_model(Path(folder, "probe.gguf"))))
        settings = engine.complete(load, settings)
        with engine.start(load, settings, Path(folder, "check.log")) as server:
            if fault := _fault(server, settings):
                raise WhybenchError(f"It {fault}.", "Use another build.")


def _fault(server: Server, settings: Settings) -> str | None:
    body = server.body(PROMPT, settings)
    rendered = server.render(body)
    if not rendered or PROMPT not in rendered or not server.template:
        return "does not show its chat template, or the prompt that it renders"
    if not (tokens := server.tokenize(rendered)):
        return "does not tokenize a text"
    reply = server.ask(body)
    if reply.failure:
        return f"fails to answer: {reply.failure.message}"
    if reply.content != ANSWER:
        return f"computes a wrong reply: {reply.content!r} in place of {ANSWER!r}"
    reported = {
        **{name: name in server.effective for name in REPORTS},
        "token counts": reply.prompt_tokens == len(tokens) and bool(reply.completion_tokens),
        "speeds": reply.timing.speed_source == "engine",
        "sampler": "temperature" in server.read_sampler(),
    }
    missing = [name for name, is_reported in reported.items() if not is_reported]
    return f"does not report its {', '.join(missing)}" if missing else None


def _offered_versions(host: Host) -> Iterator[str]:
    yield (version := offered_version(host))
    for tried in range(1, NEWEST_TRIED + 1):
        is_last = tried == NEWEST_TRIED and int(version) > LAST_RESORT
        try:
            version = offered_version(host, below=LAST_RESORT + 1 if is_last else int(version))
        except ChannelFailed:  # it has just answered, so it has nothing older
            return
        yield version


def _is_fault_of_build(error: WhybenchError) -> bool:
    if isinstance(error, StartFailed):
        return not error.lacks_memory
    return not isinstance(error, ChannelFailed | Interrupted | Untrusted)
