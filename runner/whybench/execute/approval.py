"""A saved round may come from anywhere, so the programs that it names are data until approved."""

from pathlib import Path

from whybench.errors import BadInput
from whybench.plan.config import Request
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import ArmSpec, Build, Round
from whybench.system.installs.cache import cache_folder
from whybench.units import spell


def approve_inherited(request: Request, progress: Progress) -> None:
    """Ask before doing what only the saved round says, unless it was done here before."""
    if request.inherited is None:
        return
    specs = filter(None, [*request.config.arms, request.config.judge])
    judge = request.inherited.judge
    wanted = {deed for spec in specs for deed in _deeds_of_spec(spec)}
    arms = filter(None, [*request.inherited.arms, judge])
    saved = {deed for arm in arms for deed in _deeds_of_spec(arm.requested)}
    deeds = wanted & saved
    if "engine" not in request.named:
        deeds |= {deed for arm in request.inherited.arms for deed in _deeds_of_build(arm.engine)}
    if judge and "judge" not in request.named:
        deeds |= set(_deeds_of_build(judge.engine))
    if new := "".join(f"\n  {deed}" for deed in sorted(deeds) if not _memo(deed).exists()):
        warning = f"Repeating the saved round needs your approval, because it would:{new}"
        if not progress.confirm(f"{warning}\nGo on?"):
            raise BadInput(warning, "If you trust it, run again with --yes.")


def remember(record: Round) -> None:
    for arm in filter(None, [*record.arms, record.judge]):
        for deed in (*_deeds_of_spec(arm.requested), *_deeds_of_build(arm.engine)):
            _memo(deed).touch()


def _deeds_of_spec(spec: ArmSpec) -> list[str]:
    build = (spec.engine or "").partition("@")[2]
    deeds = {
        "run the command": spec.launch,
        "send the tests, and any API key, to": spec.url,
        "use the engine build": build,
        "give the engine the arguments": spec.settings.engine_args,
    }
    return [f"{what}: {spell(value)}" for what, value in deeds.items() if value]


def _deeds_of_build(build: Build) -> list[str]:
    packages = " ".join(f"{package.name}={package.version}" for package in build.packages)
    name = build.path or build.version
    deeds = {"use the engine build": name, f"install and run {build.engine}": packages or name}
    return [f"{what}: {spell(value)}" for what, value in deeds.items() if build.pinned]


def _memo(deed: str) -> Path:
    return cache_folder("approved") / digest(deed)
