"""Ratios of two arms that took turns in ABBA blocks, within which a steady drift cancels."""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import fmean

from whybench.stats.estimates import Estimate

BlockRun = tuple[int, str]  # a repeat, from 1, and an order within it

REPEATS_A_BLOCK = 2


def log_ratio(
    a: Mapping[BlockRun, float], b: Mapping[BlockRun, float]
) -> tuple[Estimate, int] | None:
    """Of B to A, with the number of whole blocks behind it. None if they share no run.

    Half a block favours the arm that went first, so halves count only if there is nothing else,
    and then give no interval.
    """
    shared = a.keys() & b.keys()
    if not shared:
        return None
    logs = {run: math.log(b[run] / a[run]) for run in sorted(shared)}
    blocks: defaultdict[int, list[float]] = defaultdict(list)
    for (repeat, order), first in logs.items():
        if repeat % REPEATS_A_BLOCK and (second := logs.get((repeat + 1, order))) is not None:
            blocks[repeat] += [first, second]
    if not blocks:
        return Estimate.mean_of([fmean(logs.values())]), 0
    return Estimate.mean_of([fmean(block) for block in blocks.values()]), len(blocks)
