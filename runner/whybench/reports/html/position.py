"""Score and speed by position in the pass, with each test's own level taken out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from whybench.records import Trial
from whybench.reports.html import vega
from whybench.reports.html.blocks import Chart
from whybench.reports.html.shown import ShownArm

MAX_POINTS = 30
TrialValue = Callable[[Trial], float | None]


def position_charts(arms: Sequence[ShownArm]) -> list[Chart | None]:
    return [
        _chart(arms, "Score by position", _points, "points from each test's mean", least=10),
        _chart(arms, "Decode speed by position", _percent, "% from each test's mean", least=5),
    ]


def _points(trial: Trial) -> float | None:
    return None if trial.score is None else 100 * trial.score


def _percent(trial: Trial) -> float | None:
    """Small differences of 100 times the logarithm are percentages."""
    return 100 * math.log(trial.decode_tokens_per_s) if trial.decode_tokens_per_s else None


def _chart(
    arms: Sequence[ShownArm], title: str, measure: TrialValue, unit: str, least: float
) -> Chart | None:
    series = {name: own for name, trials in _series(arms) if (own := _residuals(trials, measure))}
    if not series:
        return None
    drawn = dict(list(series.items())[: len(vega.PENS)])
    last = max(max(own) for own in drawn.values())
    width = math.ceil(last / MAX_POINTS)
    lines = [_bin_positions(own, width) for own in drawn.values()]
    reach = max(least, *(abs(point["y"]) for points in lines for point in points))
    ticks = {"tickMinStep": 1, "format": ",d", "tickCount": min(last, 8)}
    x = vega.quantity("x", "position in the pass", scale={"domain": [1, last]}, axis=ticks)
    y = vega.quantity("y", unit, scale={"domain": [-reach, reach], "nice": True})
    layers = [
        layer
        for points, pen in zip(lines, vega.PENS, strict=False)
        for layer in vega.line(points, pen, x, y)
    ]
    notes = ["Each test's own level is taken out."]
    if width > 1:
        notes.append(f"A point is the mean of {width} positions.")
    if len(drawn) < len(series):
        notes.append(f"The first {len(drawn)} of {len(series)} arms are drawn.")
    specs = vega.half_width([vega.rule_at_zero(), *layers])
    return Chart(title, specs, list(drawn), " ".join(notes))


def _series(arms: Sequence[ShownArm]) -> Iterator[tuple[str, list[Trial]]]:
    for arm in arms:
        placed = [trial for trial in arm.trials if trial.position and trial.unbroken]
        yield arm.label, [trial for trial in placed if trial.order != "standalone"]
        alone = [trial for trial in placed if trial.order == "standalone"]
        yield f"{arm.label}, on a fresh engine for each test", alone


def _residuals(trials: Sequence[Trial], measure: TrialValue) -> dict[int, list[float]]:
    """By position. A test that never moved says nothing of position."""
    by_test: defaultdict[tuple[str, str], list[tuple[int, float]]] = defaultdict(list)
    for trial in trials:
        if (value := measure(trial)) is not None and trial.position:
            by_test[trial.test_key].append((trial.position, value))
    residuals: defaultdict[int, list[float]] = defaultdict(list)
    for runs in by_test.values():
        if len(dict(runs)) > 1:
            mean = fmean(value for _, value in runs)
            for position, value in runs:
                residuals[position].append(value - mean)
    return residuals


def _bin_positions(residuals: dict[int, list[float]], width: int) -> list[dict[str, float]]:
    bins: defaultdict[int, list[int]] = defaultdict(list)
    for position in sorted(residuals):
        bins[(position - 1) // width].append(position)
    return [
        {"x": fmean(own), "y": round(fmean(value for at in own for value in residuals[at]), 2)}
        for own in bins.values()
    ]
