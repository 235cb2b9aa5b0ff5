"""From trials to one array of scores."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whybench.analysis.core.replies import is_deterministic, is_greedy, reply_of
from whybench.analysis.grid.members import GridArm
from whybench.findings import Command
from whybench.records import Round, Trial
from whybench.stats.fragility import Floats

MAX_CELLS = 30_000_000

CellIndex = tuple[int, int, int]  # a model, an item and a configuration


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
    """None if there would be too many, as where every model has configurations of its own."""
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
