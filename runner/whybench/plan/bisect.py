"""Which build a bisection tries next, and the passes that try it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from whybench.records.round import Pass, Stage

MANY_SKIPPED = 8


def pick_middle(builds: Sequence[str], skipped: Collection[str]) -> str | None:
    """Halve the longest stretch that has not been tried. The first and last builds have been.

    Many skipped builds are probably one broken stretch, so only its edges are then looked for.
    """
    tried = [0, *(at for at, name in enumerate(builds) if name in skipped), len(builds) - 1]
    gaps = list(pairwise(tried))
    gaps = [gaps[0], gaps[-1]] if len(gaps) > MANY_SKIPPED else gaps
    low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
    return builds[(low + high) // 2] if high - low > 1 else None


def passes_for(
    runs: Iterable[tuple[str, int, Sequence[int]]], stage: Stage, earlier: int = 0
) -> list[Pass]:
    """Plan a pass for each build, repeat and list of tests, numbered after the `earlier` ones."""
    blank = Pass(number=0, arm="", order="picked", repeat=0, tests=(), restarts=stage == "speed")
    return [
        blank.but(number=number, arm=build, repeat=repeat, tests=tuple(tests), stage=stage)
        for number, (build, repeat, tests) in enumerate(runs, start=earlier + 1)
    ]
