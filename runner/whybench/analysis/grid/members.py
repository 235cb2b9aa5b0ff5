"""Which arms make up a grid, and which model and configuration each of them stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from more_itertools import map_reduce

from whybench.plan.arms import ONLY_ARM, choices_of, name_arms
from whybench.records import Arm, Round, Trial
from whybench.settings import Protocol
from whybench.units import spell

DEFAULT = "default"


@dataclass(frozen=True)
class GridArm:
    arm: Arm
    model: str  # everything but the protocol
    configuration: str
    axes: Mapping[str, str]  # without those that have no effect in this configuration


def members_of(record: Round, trials: Sequence[Trial]) -> list[GridArm]:
    """The arms of each model that has scores under two configurations or more."""
    counted = {key for key, test in record.tests_by_key().items() if test.counts}
    scored = {t.arm for t in trials if t.score is not None and t.test_key in counted}
    by_model = map_reduce((a for a in record.arms if a.name in scored), partial(_model_of, record))
    groups = [
        arms
        for arms in by_model.values()
        if len({_label_of(arm) or arm.requested.protocol for arm in arms}) > 1
    ]
    protocols = {arm.requested.protocol for arms in groups for arm in arms}
    varied = [key for key in Protocol.model_fields if len({getattr(p, key) for p in protocols}) > 1]
    return [
        GridArm(arm, name, *_configuration_of(arm, varied))
        for name, arms in zip(_names([arms[0] for arms in groups]), groups, strict=True)
        for arm in arms
    ]


def _label_of(arm: Arm) -> str | None:
    """The configuration that an imported table names."""
    label = arm.engine.reported.get("configuration") if arm.is_imported else None
    return None if label is None else str(label)


def _model_of(record: Round, arm: Arm) -> object:
    if _label_of(arm) is not None:
        return _as_imported(arm)
    return arm.model, arm.requested.subject.model_dump_json(), record.host_of(arm)


def _as_imported(arm: Arm) -> str:
    """A table may have columns for the quant and the engine too."""
    return (
        f"{arm.model} {arm.engine.reported.get('quant') or ''}".strip() + f" on {arm.engine.label}"
    )


def _names(arms: Sequence[Arm]) -> list[str]:
    """The plainest that tell the models apart."""
    if len(set(names := [arm.model for arm in arms])) == len(arms):
        return names
    if all(_label_of(arm) is not None for arm in arms):
        return list(map(_as_imported, arms))
    specs = name_arms([choices_of(arm.requested.subject.but(name=ONLY_ARM)) for arm in arms])
    return [named.name for named in (specs if len(specs) == len(arms) else arms)]


def _configuration_of(arm: Arm, varied: Sequence[str]) -> tuple[str, dict[str, str]]:
    if (label := _label_of(arm)) is not None:
        parts = [part.partition("=") for part in label.split(",")]
        has_axes = all(sign for _, sign, _ in parts)
        axes = {key.strip(): value.strip() for key, _, value in parts}
        return label, axes if has_axes else {"configuration": label}
    protocol = arm.requested.protocol
    values = {key: spell(getattr(protocol, key)) for key in varied}
    name = ",".join(f"{key}={values[key]}" for key in protocol.given() if key in varied)
    axes = {f"protocol.{key}": value for key, value in values.items() if key not in _idle(protocol)}
    return name or DEFAULT, axes


def _idle(protocol: Protocol) -> tuple[str, ...]:
    """The keys that change nothing for a test with choices, given how it is scored."""
    if protocol.scoring == "generate":
        return ("prompt_format",)
    return ("label_format", "option_order") if protocol.prompt_format == "cloze" else ()
