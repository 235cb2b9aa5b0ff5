"""What exactly produced a score: the factors, and each setting in its three states."""

from collections.abc import Sequence
from textwrap import shorten

from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.records.round import Build, Host
from whybench.records.suite import Suite
from whybench.reports.blocks import MAX_OPEN_ROWS, Section, Statement, Table, section
from whybench.reports.shown import ShownArm, at_most_a_page, merge_statements, statements_on
from whybench.reports.wording import UNKNOWN
from whybench.store.redact import anonymous, scrub_all
from whybench.units import count, format_bytes, listed, spell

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


def provenance_section(arms: Sequence[ShownArm]) -> Section | None:
    failures = (
        (arm, Statement(anonymous(failure, arm.record), "bad", "Would not load"))
        for arm in arms
        if (failure := (arm.arm.failure or "").partition("\n")[0])
    )
    factors = [_factors(arm) for arm in arms]
    names = list(dict.fromkeys(name for own in factors for name in own))
    varied = [name for name in names if len({own.get(name) for own in factors}) > 1]
    shared = [[name, factors[0][name]] for name in names if name not in varied]
    apart = [
        [arm.label, *(own.get(name, "default") for name in varied)]
        for arm, own in zip(arms, factors, strict=True)
    ]
    differs = Table(
        "What differs between the arms", ["Arm", *varied], apart, folded=len(arms) > MAX_OPEN_ROWS
    )
    note = "The code in brackets identifies the content: it is the start of its SHA-256."
    return section(
        "provenance",
        "What produced these results",
        at_most_a_page(merge_statements(failures, len(arms))),
        differs if varied else None,
        Table(
            "What all arms share" if arms[1:] else "The setup", ["Factor", "Value"], shared, note
        ),
    )


def host_text(host: Host | None) -> str:
    if host is None:
        return "unknown"
    sizes = [count(host.cores, "core"), format_bytes(host.memory_bytes)]
    return ", ".join(filter(None, [host.cpu, *host.gpus, *sizes, host.gpu_fault]))


def engine_text(build: Build) -> str:
    if build.origin != "imported":
        return build.label
    source = build.reported.get("source") or build.reported.get("tool") or "another tool"
    return f"imported from {source}"


def suite_text(suite: Suite) -> str:
    return f"{suite.name} v{suite.version}" if suite.version else suite.name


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


def _factors(arm: ShownArm) -> dict[str, str]:
    factors = {name: value or "unknown" for name, value in arm.figures.factors.items()}
    for name, value in arm.figures.settings.requested.items():
        if isinstance(value, dict | list) and name != "chat_template":  # these may hold keys
            factors[f"settings.{name}"] = value_text(name, value)
    design, weights = arm.record.design, arm.arm.weights
    if weights:
        factors["weights"] = (
            f"{weights.format}, {weights.parameters:,} parameters, "
            f"{format_bytes(weights.size_bytes)} [{weights.sha256[:12]}]"
        )
    if not arm.record.is_imported:
        orders = ", ".join(design.orders)
        factors["plan"] = f"order: {orders}; {count(design.repeats, 'repeat')}; seed {design.seed}"
    if arm.record.graded_by_person:
        own = sum(trial.scorer_grade is not None for trial in arm.trials)
        factors["grades"] = f"graded by a person: {own:,} of {count(len(arm.trials), 'trial')}"
    credited = [suite for suite in arm.record.suites if suite.credit]
    factors |= {f"data of {s.name}": f"{s.credit}. {s.source or ''}".strip() for s in credited}
    return factors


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
