"""Every test against every pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from whybench.records import Trial
from whybench.reports.html.blocks import HeatCell, HeatMap
from whybench.reports.html.shown import ShownArm
from whybench.units import count

MAX_ROWS = 40
MAX_COLUMNS = 32
ZEROS = {"stalled": "S", "unparsed": "?"}
NOT_RUN = HeatCell("none", "", "not run")


@dataclass(frozen=True)
class _Column:
    passes: Sequence[int]
    trials: dict[str, list[Trial]]  # by test

    @property
    def label(self) -> str:
        return f"{self.passes[0]}+" if self.passes[1:] else str(self.passes[0])


def heat_map(arms: Sequence[ShownArm]) -> HeatMap | None:
    room = max(1, MAX_COLUMNS // len(arms))
    by_arm = [(arm.label, own) for arm in arms if (own := _columns(arm, room))]
    columns = [column for _, own in by_arm for column in own]
    if len(columns) < 2:
        return None
    reached = {test for column in columns for test in column.trials}
    planned = (arm.record.test_name(key) for arm in arms for key in arm.record.tests_by_key())
    tests = [test for test in dict.fromkeys(planned) if test in reached]
    notes = []
    if tests[MAX_ROWS:]:
        notes.append(f"Of {len(tests):,} tests, these are the {MAX_ROWS} whose score varied most.")
        tests = sorted(tests, key=lambda test: -_variance(test, columns))[:MAX_ROWS]
    if (widest := max(len(column.passes) for column in columns)) > 1:
        notes.append(f"A column marked + is the mean of up to {count(widest, 'pass')} of its arm.")
    return HeatMap(
        "Every test in every pass" if not notes else "Tests by pass",
        groups=[(label, len(own)) for label, own in by_arm] if arms[1:] else [],
        columns=[column.label for column in columns],
        rows=[(test, [_cell(column.trials.get(test)) for column in columns]) for test in tests],
        note=" ".join(notes),
    )


def _columns(arm: ShownArm, room: int) -> list[_Column]:
    names = {
        key: arm.record.test_name(key)
        for key, test in arm.record.tests_by_key().items()
        if test.counts
    }
    trials = [trial for trial in arm.trials if trial.test_key in names]
    passes = sorted({trial.pass_number for trial in trials})
    size = max(1, -(-len(passes) // room))
    columns = [
        _Column(passes[at : at + size], defaultdict(list)) for at in range(0, len(passes), size)
    ]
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
        return HeatCell("out", "!", f"left out: {', '.join(sorted(outcomes))}")
    if len(outcomes) == 1 and (outcome := trials[0].outcome) in ZEROS:
        return HeatCell("zero", ZEROS[outcome], outcome)
    mean = fmean(scores)
    if mean in (0, 1):
        return HeatCell("h4", "✓", "right") if mean else HeatCell("h0", "·", "wrong")
    percent = min(99, max(1, round(100 * mean)))
    return HeatCell(f"h{1 + percent // 34}", str(percent), f"{percent} of 100")
