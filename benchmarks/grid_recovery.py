"""Whether a grid of 12 models, 3,679 items and 26 configurations gives back what was planted.

python -m benchmarks.grid_recovery
"""

import resource
import sys
import time

import numpy as np

from tests.analysis.planted import Planted, grid_round, preset_protocols
from whybench.analysis.grid.study import grid_of, study

MODELS, ITEMS, STABLE, FRAGILE = 12, 3679, 10, 140
MAX_SECONDS, MAX_BYTES = 10, 1e9
ITEMS_AS_TRIALS = 160  # about 50,000 trials


def main():
    planted = Planted(MODELS, ITEMS, STABLE, FRAGILE, preset_protocols())
    cells = planted.cells()
    began = time.perf_counter()
    grid = study(cells)
    seconds, peak = time.perf_counter() - began, peak_bytes()

    wrong = 0
    for name, (wanted, found) in comparisons(planted, grid).items():
        same = wanted == found if isinstance(wanted, str) else np.allclose(wanted, found)
        wrong += not same
        shown = wanted if isinstance(wanted, str) else np.round(np.ravel(wanted)[:3], 3)
        print(f"{'as planted' if same else f'WRONG, {found}':10}  {name}: {shown}")
    print(f"From arrays: {seconds:.2f} s, and {peak / 1e6:.0f} MB for the whole process")
    print(f"As JSON: {len(grid.model_dump_json()) / 1e3:.0f} kB")

    record, trials = grid_round(
        planted.scores()[:, :: ITEMS // ITEMS_AS_TRIALS + 1], planted.protocols
    )
    began = time.perf_counter()
    grid_of(record, trials)
    each = (time.perf_counter() - began) / len(trials)
    print(f"From {len(trials):,} trials in memory: {each * 1e6:.1f} µs a trial")
    return wrong or seconds > MAX_SECONDS or peak > MAX_BYTES


def comparisons(planted, grid):
    """What was planted, by arithmetic on the design alone, beside what was found."""
    bands = {int(band.model[1:]): band for band in grid.bands}
    steps, point = range(1, MODELS), 100 / ITEMS
    by_step = STABLE + FRAGILE * 20 / 26  # six configurations have digits
    by_knack = planted.knack * 2 / 26  # and two use likelihood
    # The knack lifts model 0 between models 1 and 2, so the stable gaps there are 2 and -1 steps.
    assert by_step < by_knack < 2 * by_step
    stable_share = STABLE / by_step
    firsts = {band.model: sum(each.first for each in band.standings) for band in grid.bands}
    # A step's items tell the models apart, and its fragile ones are fragile for all who pass it.
    means = planted.scores().mean(2)
    telling = [np.corrcoef(item, means.sum(1) - item)[0, 1] for item in means.T]
    sharing = [share for k in steps for share in [0] * STABLE + [(MODELS - k) / MODELS] * FRAGILE]
    fragility = sharing + [1 / MODELS] * planted.knack
    return {
        "bands": (
            [(0, planted.knack * point)]
            + [(k * STABLE * point, k * (STABLE + FRAGILE) * point) for k in steps],
            [(bands[k].low, bands[k].high) for k in range(MODELS)],
        ),
        "fragile items": (
            [planted.knack] + [k * FRAGILE for k in steps],
            [bands[k].fragile for k in range(MODELS)],
        ),
        "stable for all": ((MODELS - 1) * STABLE, grid.stable_tests),
        "ranks on stable items": (
            [MODELS - k for k in range(MODELS)],
            [bands[k].stable_rank for k in range(MODELS)],
        ),
        "share of the gaps": (1 - stable_share, grid.fragile_gap_share),
        "times first": ([24, 2, 26], [firsts["m11"], firsts["m0"], sum(firsts.values())]),
        "correlation": (np.corrcoef(telling, fragility)[0, 1], grid.discrimination.value),
        "axes that matter": (
            "label_format scoring",
            " ".join(sorted(axis.name for axis in grid.axes if axis.mean_change)),
        ),
        "verdicts": ("found", " ".join({finding.verdict for finding in grid.findings})),
    }


def peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


if __name__ == "__main__":
    sys.exit(bool(main()))
