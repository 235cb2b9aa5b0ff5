"""What exactly produced a score: each arm's factors."""

from collections.abc import Sequence

from whybench.records.round import Build, Host
from whybench.records.suite import Suite
from whybench.reports.blocks import MAX_OPEN_ROWS, Section, Statement, Table, section
from whybench.reports.sections.settings import value_text
from whybench.reports.shown import ShownArm, at_most_a_page, merge_statements
from whybench.store.redact import anonymous
from whybench.units import count, format_bytes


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
