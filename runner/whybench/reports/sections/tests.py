"""Charts of single tests: each against each pass, and score and speed by position in the pass."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from more_itertools import chunked, map_reduce

from whybench.records.round import Trial
from whybench.reports import vega
from whybench.reports.blocks import Chart, HeatCell, HeatMap
from whybench.reports.shown import ShownArm
from whybench.units import count

MAX_ROWS = 40
MAX_COLUMNS = 32
ZEROS = {"stalled": ("S", "ran out of tokens"), "unparsed": ("?", "no answer could be read")}
NOT_RUN = HeatCell("none", "", "not run")
MAX_POINTS = 30
TrialValue = Callable[[Trial], float | None]


@dataclass(frozen=True)
class _Column:
    arm: int  # its place in the report, from 1
    passes: Sequence[int]
    trials: dict[str, list[Trial]]  # by test

    @property
    def label(self) -> str:
        return f"{self.passes[0]}+" if self.passes[1:] else str(self.passes[0])


def heat_map(arms: Sequence[ShownArm]) -> HeatMap | None:
    room = max(1, MAX_COLUMNS // len(arms))
    by_arm = [(a.label, own) for at, a in enumerate(arms, 1) if (own := _columns(a, at, room))]
    columns = [column for _, own in by_arm for column in own]
    if len(columns) < 2:
        return None
    reached = {test for column in columns for test in column.trials}
    planned = (arm.record.test_name(key) for arm in arms for key in arm.record.tests_by_key())
    tests = [test for test in dict.fromkeys(planned) if test in reached]
    notes = ["A pass is one run through the tests. Select a cell to read its replies."]
    if tests[MAX_ROWS:]:
        notes.append(f"Of {len(tests):,} tests, these are the {MAX_ROWS} whose score varied most.")
        tests = sorted(tests, key=lambda test: -_variance(test, columns))[:MAX_ROWS]
    if (widest := max(len(column.passes) for column in columns)) > 1:
        notes.append(f"A column marked + is the mean of up to {count(widest, 'pass')} of its arm.")
    return HeatMap(
        "Tests by pass" if notes[1:] else "Every test in every pass",
        groups=[(label, len(own)) for label, own in by_arm] if arms[1:] else [],
        columns=[column.label for column in columns],
        sources=[(column.arm, column.passes) for column in columns],
        rows=[(test, [_cell(column.trials.get(test)) for column in columns]) for test in tests],
        note=" ".join(notes),
    )


def _columns(arm: ShownArm, place: int, room: int) -> list[_Column]:
    names = {
        key: arm.record.test_name(key)
        for key, test in arm.record.tests_by_key().items()
        if test.counts
    }
    trials = [trial for trial in arm.trials if trial.test_key in names]
    passes = sorted({trial.pass_number for trial in trials})
    size = max(1, math.ceil(len(passes) / room))
    columns = [_Column(place, own, defaultdict(list)) for own in chunked(passes, size)]
    column_of = {number: column for column in columns for number in column.passes}
    for trial in trials:
        column_of[trial.pass_number].trials[names[trial.test_key]].append(trial)
    return columns


def _variance(test: str, columns: Sequence[_Column]) -> float:
    trials = (trial for column in columns for trial in column.trials.get(test, ()))
    scores = [trial.score for trial in trials if trial.score is not None] or [0]
    return fmean(score * score for score in scores) - fmean(scores) ** 2


def _cell(trials: Sequence[Trial] | None) -> HeatCell:
    if not trials:
        return NOT_RUN
    outcomes = {trial.outcome for trial in trials}
    if not (scores := [trial.score for trial in trials if trial.score is not None]):
        return HeatCell("out", "!", f"not scored: {', '.join(sorted(outcomes))}")
    if len(outcomes) == 1 and (outcome := trials[0].outcome) in ZEROS:
        return HeatCell("zero", *ZEROS[outcome])
    mean = fmean(scores)
    if mean in (0, 1):
        return HeatCell("h4", "✓", "right") if mean else HeatCell("h0", "·", "wrong")
    percent = min(99, max(1, round(100 * mean)))
    return HeatCell(f"h{1 + percent // 34}", str(percent), f"{percent} of 100")


def position_charts(arms: Sequence[ShownArm]) -> list[Chart | None]:
    return [
        _chart(arms, "Score by position", _points, "points from each test's mean", least=10),
        _chart(arms, "Decode speed by position", _percent, "% from each test's mean", least=5),
    ]


def _points(trial: Trial) -> float | None:
    return None if trial.score is None else 100 * trial.score


def _percent(trial: Trial) -> float | None:
    """Return 100 times the log of the speed, whose small differences are percentages."""
    return 100 * math.log(trial.decode_tokens_per_s) if trial.decode_tokens_per_s else None


def _chart(
    arms: Sequence[ShownArm], title: str, measure: TrialValue, unit: str, least: float
) -> Chart | None:
    series = {name: own for name, trials in _series(arms) if (own := _residuals(trials, measure))}
    if not series:
        return None
    drawn = list(series)[: len(vega.PENS)]
    last = max(max(series[name]) for name in drawn)
    width = math.ceil(last / MAX_POINTS)
    lines = {name: _bin_positions(own, width) for name, own in series.items()}
    reach = max(least, *(abs(point["y"]) for name in drawn for point in lines[name]))
    ticks = {"tickMinStep": 1, "format": ",d", "tickCount": min(last, 8)}
    x = vega.quantity("x", "position in the pass", scale={"domain": [1, last]}, axis=ticks)
    y = vega.quantity("y", unit, scale={"domain": [-reach, reach], "nice": True})
    notes = [
        "Each trial is compared with the mean of its own test, so a flat line means that order "
        "made no difference."
    ]
    if width > 1:
        notes.append(f"Each point is the mean of {width} positions.")
    return vega.line_chart(title, lines, x, y, notes, vega.rule_at_zero())


def _series(arms: Sequence[ShownArm]) -> Iterator[tuple[str, list[Trial]]]:
    for arm in arms:
        placed = [trial for trial in arm.trials if trial.position and trial.unbroken]
        yield arm.label, [trial for trial in placed if trial.order != "standalone"]
        alone = [trial for trial in placed if trial.order == "standalone"]
        yield f"{arm.label}, on a fresh engine for each test", alone


def _residuals(trials: Sequence[Trial], measure: TrialValue) -> dict[int, list[float]]:
    """Group residuals by position. A test that never moved says nothing of position."""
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
    bins = map_reduce(sorted(residuals), lambda position: (position - 1) // width)
    return [
        {"x": fmean(own), "y": round(fmean(value for at in own for value in residuals[at]), 2)}
        for own in bins.values()
    ]
