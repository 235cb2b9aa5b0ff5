"""Each setting as it was requested, sent, effective and verified."""

from collections.abc import Sequence
from textwrap import shorten

from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.reports.blocks import Section, Table, section
from whybench.reports.shown import ShownArm, statements_on
from whybench.reports.wording import UNKNOWN
from whybench.store.redact import scrub_all
from whybench.units import listed, spell

LONGEST_VALUE = 300
MAX_OPEN_TABLES = 3
STATES = (
    "Requested is what you asked for. Sent includes whybench's defaults. Effective is what the "
    "engine says it used. Verified says whether a test request showed that the setting works."
)


def settings_section(arms: Sequence[ShownArm]) -> Section | None:
    return section(
        "settings",
        "Settings",
        *_settings_tables(arms),
        statements_on(arms, "knob"),
        _engine_defaults(arms),
    )


def value_text(name: str, value: JsonValue) -> str:
    if isinstance(value, int | float):
        return spell(value)
    cleaned = scrub_all({name: value})
    assert isinstance(cleaned, dict)
    (value,) = cleaned.values()
    if name == "chat_template" and isinstance(value, dict):
        value = value.get("name")
    text = UNKNOWN if value is None else spell(value)
    return text if len(text) <= LONGEST_VALUE else shorten(text, LONGEST_VALUE, placeholder=" […]")


def _settings_tables(arms: Sequence[ShownArm]) -> list[Table]:
    alike = map_reduce(arms, _settings_rows, lambda arm: arm.label)
    alike.pop((), None)
    header = ["Setting", "Requested", "Sent", "Effective", "Verified"]
    return [
        Table(
            "Settings of " + ("every arm" if len(labels) == len(arms) > 1 else listed(labels)),
            header,
            rows,
            STATES,
            folded=len(alike) > MAX_OPEN_TABLES,
        )
        for rows, labels in alike.items()
    ]


def _settings_rows(arm: ShownArm) -> tuple[tuple[str, ...], ...]:
    own = arm.figures.settings
    return tuple(
        (
            name,
            value_text(name, own.requested.get(name)),
            value_text(name, own.sent.get(name)),
            value_text(name, own.effective[name]) if name in own.effective else "unknown",
            own.verified.get(name, UNKNOWN),
        )
        for name in own.requested | own.verified | own.sent
    )


def _engine_defaults(arms: Sequence[ShownArm]) -> Table:
    reported: dict[str, dict[str, list[str]]] = {}
    for arm in arms:
        for name, value in arm.arm.effective.items():
            if name not in arm.figures.settings.sent:
                by_value = reported.setdefault(name, {})
                by_value.setdefault(value_text(name, value), []).append(arm.label)
    rows = [
        [name, value, "all" if len(labels) == len(arms) else "; ".join(labels)]
        for name, by_value in reported.items()
        for value, labels in by_value.items()
    ]
    header = ["Setting", "Effective", "Arms"]
    return Table("The engine's other settings", header, rows, folded=True, for_post=False)
