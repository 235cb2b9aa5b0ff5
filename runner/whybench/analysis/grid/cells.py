"""Finds the arms that make up a grid, and turns their trials into one array of scores."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from more_itertools import map_reduce

from whybench.analysis.core.replies import is_deterministic, is_greedy, reply_of
from whybench.analysis.stats.regression import Floats
from whybench.plan.arms import ONLY_ARM, choices_of, name_arms
from whybench.records.finding import Command
from whybench.records.round import Arm, Round, Trial
from whybench.records.settings import Protocol
from whybench.units import spell

DEFAULT = "default"
MAX_CELLS = 30_000_000
CellIndex = tuple[int, int, int]  # a model, an item and a configuration


@dataclass(frozen=True)
class GridArm:
    arm: Arm
    model: str  # everything but the protocol
    configuration: str
    axes: Mapping[str, str]  # without those that have no effect in this configuration


def members_of(record: Round, trials: Sequence[Trial]) -> list[GridArm]:
    """Return the arms of each model that has scores under two configurations or more."""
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
    """Return the configuration that an imported table names."""
    label = arm.engine.reported.get("configuration") if arm.is_imported else None
    return None if label is None else str(label)


def _model_of(record: Round, arm: Arm) -> object:
    if _label_of(arm) is not None:
        return _as_imported(arm)
    return arm.model, arm.requested.for_engine.model_dump_json(), record.host_of(arm)


def _as_imported(arm: Arm) -> str:
    """Name an imported model, with the quant and the engine if its table has them."""
    model = f"{arm.model} {arm.quant or ''}".strip()
    return f"{model} on {arm.engine.label}"


def _names(arms: Sequence[Arm]) -> list[str]:
    """Return the plainest names that tell the models apart."""
    if len(set(names := [arm.model for arm in arms])) == len(arms):
        return names
    if all(_label_of(arm) is not None for arm in arms):
        return list(map(_as_imported, arms))
    specs = name_arms([choices_of(arm.requested.for_engine.but(name=ONLY_ARM)) for arm in arms])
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
    """Return the keys that change nothing for a test with choices, given how it is scored."""
    if protocol.scoring == "generate":
        return ("prompt_format",)
    return ("label_format", "option_order") if protocol.prompt_format == "cloze" else ()


@dataclass(frozen=True)
class Cells:
    models: Sequence[str]
    items: Sequence[str]
    configurations: Mapping[str, Mapping[str, str]]  # each with its value on every axis
    arms: Mapping[tuple[str, str], str]  # by model and configuration
    runs: Floats  # model by item by configuration by run, with NaN where there is no score
    points: Floats
    exact: frozenset[str] = frozenset()  # the models that repeat themselves word for word
    rerun: Command | None = None  # the command for more runs of everything


def cells_of(record: Round, members: Sequence[GridArm], trials: Sequence[Trial]) -> Cells | None:
    """Arrange the scores in one array. None if that would be too large."""
    tests = [(suite, test) for suite, test in record.tests() if test.counts]
    models = list(dict.fromkeys(member.model for member in members))
    configurations = {member.configuration: member.axes for member in members}
    item_at = {(suite.name, test.id): at for at, (suite, test) in enumerate(tests)}
    column_at = {name: at for at, name in enumerate(configurations)}
    places = {m.arm.name: (models.index(m.model), column_at[m.configuration]) for m in members}
    sampled = {member.arm.name for member in members if not is_greedy(member.arm)}

    cells: defaultdict[CellIndex, list[Trial]] = defaultdict(list)
    for trial in trials:
        place, item = places.get(trial.arm), item_at.get(trial.test_key)
        if place and item is not None and trial.score is not None:
            earlier = cells[place[0], item, place[1]]
            # The same seed draws the same sample, so running it again shows nothing of the noise.
            seed = trial.sampler_seed if trial.arm in sampled else None
            if seed is None or all(run.sampler_seed != seed for run in earlier):
                earlier.append(trial)

    shape = len(models), len(tests), len(configurations), max(map(len, cells.values()))
    if math.prod(shape) > MAX_CELLS:
        return None
    runs = np.full(shape, np.nan)
    for cell, own in cells.items():
        for at, trial in enumerate(own):
            runs[*cell, at] = trial.score
    greedy = {member.model for member in members if is_greedy(member.arm)}
    unsteady = {models[model] for (model, _, _), own in cells.items() if not _is_repeated(own)}
    return Cells(
        models=models,
        items=[record.test_name((suite.name, test.id)) for suite, test in tests],
        configurations=configurations,
        arms={(m.model, m.configuration): m.arm.name for m in reversed(members)},
        runs=runs,
        points=np.array([test.points for _, test in tests], dtype=float),
        exact=frozenset(greedy - unsteady),
        rerun=_rerun(record, members),
    )


def _is_repeated(runs: Sequence[Trial]) -> bool:
    return len(runs) > 1 and len({(reply_of(run), run.score) for run in runs}) == 1


def _rerun(record: Round, members: Sequence[GridArm]) -> Command | None:
    flags = ["--repeats", 2 * record.design.repeats]
    if any(is_deterministic(m.arm) and not is_greedy(m.arm) for m in members):
        flags += ["--set", "sampler_seed=default"]
    return record.repeat_command(None, *flags)
