"""The engines at hand, and an upgrade, as text for the terminal and for the log."""

import json
import textwrap
from collections.abc import Iterator, Sequence

from whybench.analysis.core.replies import shared_length
from whybench.analysis.upgrade import Changes, OldAndNew, Replies, Upgrade
from whybench.records.round import Build
from whybench.records.settings import Record
from whybench.reports.text import table
from whybench.reports.wording import excerpt
from whybench.units import count, listed, spell

LABEL_WIDTH = 10
LINE_WIDTH = 86
EXCERPT_CHARS = 60
CHARS_BEFORE_DIVERGENCE = 20
MAX_REPLIES_SHOWN = 3


class EngineStock(Record):
    name: str
    default: str | None  # the build that a first round would pin, if that can be told
    installed: tuple[str, ...]  # in the cache
    pins: dict[str, Build]  # by the name as it is written after --engine


def stock_text(stock: Sequence[EngineStock], lock: str) -> str:
    rows = [
        [one.name, one.default or "unknown", ", ".join(one.installed) or "none"] for one in stock
    ]
    pins = [
        [name, build.label, build.path or build.origin]
        for one in stock
        for name, build in one.pins.items()
    ]
    pinned = table([f"pinned in {lock}", "build", "from"], pins) if pins else ""
    return "\n\n".join(
        [table(["engine", "default", "installed"], rows), pinned or f"{lock} pins no engine here."]
    )


def installed_text(engine: str, build: Build, bare_pin: Build) -> str:
    lines = [f"{build.label} is installed, and pinned as {engine}."]
    if engine != build.engine and bare_pin == build:
        lines.append(f"Plain --engine {build.engine} uses it too.")
    elif engine != build.engine:
        lines.append(f"Plain --engine {build.engine} still uses {bare_pin.label}.")
        lines.append(f"To change that:  whybench engine upgrade {engine} --note WHY")
    return "\n".join(lines)


def upgrade_text(upgrade: Upgrade) -> str:
    return f"{_account(upgrade)}\nLogged in {upgrade.log}"


def log_entry(upgrade: Upgrade) -> str:
    return f"{upgrade.time:%Y-%m-%d %H:%M %z}, {upgrade.platform}\n{_account(upgrade)}"


def _account(upgrade: Upgrade) -> str:
    changes, old = upgrade.changes, upgrade.old
    sections = {
        "Note": [upgrade.note],
        "Old build": _old_build(upgrade),
        "Defaults": [] if changes.defaults is None else _defaults(changes.defaults),
        "Settings": _knobs(changes.knobs, both=not upgrade.old_not_run),
        "Replies": _replies(changes.replies) if changes.replies else [],
        "Score": [f"{_figures(changes.score)} on {upgrade.model}"],
        "Speed": _speed(changes),
        "Round": [upgrade.round],
    }
    lines = [
        f"  {'' if at else label:<{LABEL_WIDTH}} {line}"
        for label, section in sections.items()
        for at, line in enumerate(section)
    ]
    before = old.label if old else "unpinned"
    after = upgrade.new.label + (", with different files" if upgrade.new.label == before else "")
    return "\n".join([f"Upgraded {listed(upgrade.moved)}: {before} → {after}", *lines])


def _old_build(upgrade: Upgrade) -> list[str]:
    if upgrade.old_not_run:
        return _wrap(f"Not run, so nothing was compared: {upgrade.old_not_run}.")
    return [f"Still runs with --engine {upgrade.old_kept_as}"] if upgrade.old_kept_as else []


def _defaults(changed: dict[str, OldAndNew]) -> Iterator[str]:
    gone = [name for name, pair in changed.items() if pair.new is None]
    added = {name: pair.new for name, pair in changed.items() if pair.old is None}
    moved = {name: pair for name, pair in changed.items() if name not in (*gone, *added)}
    for name, pair in moved.items():
        yield f"{name}: {spell(pair.old)} → {spell(pair.new)}"
    if not moved:
        yield "None changed, of those that both builds report."
    if added:
        told = ", ".join(f"{name}={spell(value)}" for name, value in added.items())
        yield from _wrap(f"Newly reported: {told}")
    if gone:
        yield from _wrap(f"No longer reported: {', '.join(gone)}")


def _knobs(knobs: dict[str, OldAndNew], *, both: bool) -> Iterator[str]:
    changed = {name: pair for name, pair in knobs.items() if both and pair.old != pair.new}
    for name, pair in changed.items():
        yield f"{name}: {pair.old or 'not probed'} → {pair.new or 'not probed'}"
    steady = {name: str(pair.new) for name, pair in knobs.items() if name not in changed}
    for verdict in sorted(set(steady.values())):
        names = ", ".join(name for name in steady if steady[name] == verdict)
        yield from _wrap(f"{verdict.capitalize()}{' on both' * both}: {names}")


def _replies(replies: Replies) -> Iterator[str]:
    if replies.compared:
        yield f"{len(replies.changed) or 'None'} of {replies.compared} changed."
    for test, pair in list(replies.changed.items())[:MAX_REPLIES_SHOWN]:
        old, new = str(pair.old), str(pair.new)
        start = max(0, shared_length(old, new) - CHARS_BEFORE_DIVERGENCE)
        yield f"{test}: {_excerpt(old, start)}"
        yield f"{'→':>{len(test) + 1}} {_excerpt(new, start)}"
    if replies.prompts_changed:
        yield f"The builds render {count(len(replies.prompts_changed), 'prompt')} differently."
    if replies.left_out:
        yield f"Not compared, as a build's reply varied or was missing: {listed(replies.left_out)}."


def _excerpt(text: str, start: int) -> str:
    part = excerpt(text, start, EXCERPT_CHARS)
    return json.dumps(part, ensure_ascii=not part.replace("\n", "").isprintable())


def _speed(changes: Changes) -> Iterator[str]:
    decode, prompt = _figures(changes.decode_tokens_per_s), _figures(changes.prompt_tokens_per_s)
    yield f"Tokens/s: decode {decode}, prompt {prompt}"
    yield "These come from one short round, so they are only a rough guide."


def _figures(pair: OldAndNew) -> str:
    old, new = (
        f"{value:,.1f}" if isinstance(value, int | float) else "not measured"
        for value in (pair.old, pair.new)
    )
    return new if pair.old is None else f"{old} → {new}"


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
