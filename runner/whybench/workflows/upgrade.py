"""`whybench engine upgrade`. A pin moves only after its round and its log."""

from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from whybench.analysis.summary import RoundSummary
from whybench.analysis.upgrade import NEW, OLD, Upgrade, compare
from whybench.engines import split_engine
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.files.saving import check_writable
from whybench.host import describe_host
from whybench.plan.config import Config, Request
from whybench.progress import Progress
from whybench.records.round import Build, Host
from whybench.records.settings import Settings
from whybench.reports.terminal.engines import log_entry
from whybench.store.lockfile import Lock, differing_parts, log_beside, logging_upgrade
from whybench.store.rounds import SavedRound
from whybench.units import listed
from whybench.workflows.engines import find_build
from whybench.workflows.request import DEFAULT_SUITE
from whybench.workflows.round import run_round
from whybench.workflows.verify import verify

MAX_CHARS_A_NOTE = 2000
TESTS = 6
ORDERS = ("fixed", "reversed")  # twice, so that each build is its own control
SETTINGS = Settings(max_tokens=48)  # which keeps a reasoning model's round short too
# Probed apart from the round, whose replies they would change. No template refuses any of them.
KNOBS = Settings(
    temperature=0.7,
    top_k=40,
    sampler_seed=1,
    repeat_penalty=1.1,
    max_tokens=512,
    stop=("###",),
    thinking=False,
)


@dataclass(frozen=True)
class PinMove:
    names: tuple[str, ...]  # whose pins move
    new: Build
    new_as: str  # the name that the round runs it under
    old: Build | None = None
    old_as: str | None = None  # the name that it keeps
    old_not_run: str | None = None


def upgrade_engine(engine: str, note: str, request: Request, progress: Progress) -> Upgrade:
    options, note, host = request.config.options, _check_note(note), describe_host()
    lock, log = Lock(options.lock, host), log_beside(options.lock)
    check_writable(options.results, "--results")
    move = _plan_move(engine, lock, host, progress)
    if move.old_not_run:
        progress.warn(f"Only the new build will run: {move.old_not_run}.")
    lock.engines |= dict.fromkeys([*move.names, move.new_as], move.new)
    if move.old and move.old_as:
        lock.engines[move.old_as] = move.old
    try:
        with lock.draft() as draft:
            summary = _whole_round(_on_both(move, SETTINGS, request, draft), progress)
            probed = verify(_on_both(move, KNOBS, request, draft), (), progress)
    except WhybenchError as error:
        error.remedy += " The lock file was not changed."
        raise
    saved = SavedRound.open(Path(summary.round))
    upgrade = Upgrade(
        time=datetime.now().astimezone(),
        platform=f"{host.platform}/{host.accelerator}",
        moved=move.names,
        note=note,
        old=move.old,
        new=move.new,
        old_kept_as=move.old_as,
        old_not_run=move.old_not_run,
        model=summary.arms[-1].model,
        round=summary.round,
        log=str(log),
        changes=compare(saved.record.arms, summary.arms, saved.trials(), probed),
    )
    with logging_upgrade(log, log_entry(upgrade)):
        lock.save(Progress())
    return upgrade


def _check_note(note: str) -> str:
    note = " ".join(note.split())
    if not (0 < len(note) <= MAX_CHARS_A_NOTE and note.isprintable()):
        raise BadInput(
            f"--note takes plain text of 1 to {MAX_CHARS_A_NOTE:,} characters.",
            "Say why you upgrade, for whoever wonders later why a number moved.",
        )
    return note


def _plan_move(engine: str, lock: Lock, host: Host, progress: Progress) -> PinMove:
    name, wanted = split_engine(engine)
    pinned = lock.engines.get(engine)
    if pinned and (changed := differing_parts(pinned, find_build(engine, host, pinned, progress))):
        # Its files changed under its name, so every name for the same files moves, and no other.
        names = tuple(text for text, build in lock.engines.items() if build == pinned)
        new = find_build(_own_name(pinned), host, None, progress)
        return PinMove(names, new, engine, pinned, old_not_run=_describe_changed_files(changed))
    if wanted is None:
        raise BadInput(
            f"{name} is {f'still {pinned.label}, as pinned' if pinned else 'not pinned'}.",
            f"Name the build to move to: whybench engine upgrade {name}@BUILD --note WHY. "
            "`whybench engine list` names the default one.",
        )
    new = pinned or find_build(engine, host, None, progress)
    if name in lock.engines and lock.engines[name] == new:
        raise BadInput(f"{name} is pinned to {new.label} already.", "Name another build.")
    move = PinMove((name,), new, engine)
    if (old := lock.engines.get(name) or _only_other_build(lock, new)) is None:
        return replace(move, old_not_run=f"{name} was not pinned before")
    if why := _why_not_runnable(old, host, progress):
        return replace(move, old=old, old_not_run=why)
    kept = (text for text, build in lock.engines.items() if build == old and text != name)
    return replace(move, old=old, old_as=next(kept, None) or _free_name(old, lock, engine))


def _only_other_build(lock: Lock, new: Build) -> Build | None:
    """Return the one other build of this engine, for a lab that always writes NAME@BUILD."""
    others = [old for old in lock.engines.values() if old.engine == new.engine and old != new]
    return others[0] if len(others) == 1 else None


def _why_not_runnable(old: Build, host: Host, progress: Progress) -> str | None:
    if old.path and not Path(old.path).exists():
        return f"{old.path} is gone"
    changed = differing_parts(old, find_build(old.engine, host, old, progress))
    return _describe_changed_files(changed) if changed else None


def _describe_changed_files(parts: list[str]) -> str:
    return f"its files are no longer those that were pinned ({listed(parts)})"


def _own_name(build: Build) -> str:
    return f"{build.engine}@{build.path or build.version}"


def _free_name(old: Build, lock: Lock, new_as: str) -> str:
    """Find a name for the old pin. Its own may be taken, by one version with other packages."""
    name = _own_name(old)
    while name in (*lock.engines, new_as):
        name += "-old"
    return name


def _on_both(move: PinMove, settings: Settings, request: Request, draft: Path) -> Request:
    spec = request.config.arms[0].but(settings=settings)
    engines = {OLD: move.old_as, NEW: move.new_as}
    arms = tuple(spec.but(name=arm, engine=engine) for arm, engine in engines.items() if engine)
    options = request.config.options.but(
        name=f"upgrade-{move.new.engine}",
        suite=(DEFAULT_SUITE,),
        limit=TESTS,
        order=ORDERS,
        lock=draft,
        allow_ignored=True,  # an ignored knob is something to report
    )
    return Request(Config(arms, options))


def _whole_round(request: Request, progress: Progress) -> RoundSummary:
    summary = run_round(request, progress)
    if summary.status != "complete":
        failures = (
            f" On the {a.name} build, {a.first_failure}" for a in summary.arms if a.first_failure
        )
        raise Untrusted(
            f"The round that compares the builds is {summary.status}.{next(failures, '')}",
            f"Its logs are in {summary.round}.",
        )
    return summary
