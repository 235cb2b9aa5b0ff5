"""Grids whose answers are known, for tests and benchmarks."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from tests.scripted.simulated import numbered_tests
from whybench.analysis.grid.cells import Cells
from whybench.records.round import ArmSpec
from whybench.records.settings import Protocol
from whybench.suites.contents import make_suite


def grid_round(scores, protocols=None, temperature=0, points=None):
    """A record and its trials, from model by item by configuration (by repeat). NaN timed out."""
    runs = np.asarray(scores, dtype=float)
    runs = runs if runs.ndim == 4 else runs[..., None]
    models, items, configurations, repeats = runs.shape
    protocols = protocols or [Protocol(option_order=at) for at in range(configurations)]
    blank = FIXTURE.record.arms[0]
    arms = {
        (model, column): blank.but(
            requested=ArmSpec(name=f"m{model}c{column}", model=f"m{model}", protocol=protocol),
            model=f"m{model}",
            sent=blank.sent.but(temperature=temperature),
        )
        for model, (column, protocol) in product(range(models), enumerate(protocols))
    }
    weights = points or [1] * items
    tests = [test.but(points=w) for test, w in zip(numbered_tests(items), weights, strict=True)]
    record = FIXTURE.record.but(
        arms=tuple(arms.values()),
        suites=(make_suite("s", None, tests),),
        design=FIXTURE.record.design.but(repeats=repeats),
    )
    trials = [
        BLANK_TRIAL.but(
            arm=arms[model, column].name,
            suite="s",
            test=tests[item].id,
            sampler_seed=repeat,
            reply=str(score),
            **{"outcome": "timeout", "score": None} if np.isnan(score) else {"score": float(score)},
        )
        for (model, item, column, repeat), score in np.ndenumerate(runs)
    ]
    return record, trials


@dataclass
class Planted:
    """Model k, from 0, gets k steps more items right than model 0 under a plain configuration.

    A step has `stable` items that need nothing more, and `fragile` ones that every model gets
    wrong under digits. The weakest model has a knack: under likelihood it gets all the rest.
    """

    models: int
    items: int
    stable: int
    fragile: int
    protocols: list[Protocol]

    @property
    def knack(self):
        return self.items - (self.models - 1) * (self.stable + self.fragile)

    def scores(self):
        digits = np.array([p.label_format == "digit" for p in self.protocols])
        scores = np.zeros((self.models, self.items, len(self.protocols)))
        for step in range(1, self.models):
            start = (step - 1) * (self.stable + self.fragile)
            scores[step:, start : start + self.stable] = 1
            scores[step:, start + self.stable : start + self.stable + self.fragile] = ~digits
        scores[0, -self.knack :] = [p.scoring == "likelihood" for p in self.protocols]
        return scores

    def cells(self):
        """With a rerun of the first configuration, which repeats it."""
        scores = self.scores()
        runs = np.stack([scores, np.full_like(scores, np.nan)], axis=3)
        runs[:, :, 0, 1] = scores[:, :, 0]
        models = [f"m{model}" for model in range(self.models)]
        axes = {
            f"c{at}": {key: str(value) for key, value in protocol}
            for at, protocol in enumerate(self.protocols)
        }
        arms = {pair: "".join(pair) for pair in product(models, axes)}
        return Cells(
            models, list(map(str, range(self.items))), axes, arms, runs, np.ones(self.items)
        )


def preset_protocols():
    generated = product(("letter", "bracket", "digit", "instruction"), range(6))
    return [
        *(Protocol(label_format=label, option_order=order) for label, order in generated),
        *(Protocol(scoring="likelihood", prompt_format=form) for form in ("cloze", "listed")),
    ]
