"""Scores with their intervals, and what they cost in tokens, time and energy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from whybench.analysis.core.scores import dimension_scores
from whybench.reports.blocks import MAX_OPEN_ROWS, Plot, PlotRow, Section, Table, section
from whybench.reports.shown import ShownArm
from whybench.reports.wording import (
    UNKNOWN,
    Span,
    figure,
    span_text,
    throughput_lines,
    tries_text,
    with_span,
)
from whybench.units import format_bytes

INTERVALS = "Lines are 95% intervals: where the score is likely to fall on other tests like these."
MAX_HEADLINE_ROWS = 7  # up to so many scores stand on the first screen, and are not repeated
MAX_PLOTS = 8
MAX_ROWS = 200


def score_row(label: str, value: float | None, interval: Span | None, form: str = ".1f") -> PlotRow:
    return PlotRow(label, value, figure(value, form), interval, span_text(interval, form))


def total_row(arm: ShownArm, label: str) -> PlotRow:
    interval = arm.figures.score_interval if arm.is_itemised else None
    return score_row(label, arm.figures.score, interval)


def dimension_rows(arm: ShownArm) -> list[PlotRow]:
    return [
        score_row(name, score.value, score.interval if arm.is_itemised else None)
        for name, score in dimension_scores(arm.record, arm.counted).items()
    ]


def score_plot(title: str, rows: Sequence[PlotRow]) -> Plot:
    notes = [INTERVALS] * any(row.span for row in rows)
    if rows[MAX_ROWS:]:
        notes.append(f"The first {MAX_ROWS} of {len(rows):,} are shown.")
    return Plot(title, rows[:MAX_ROWS], " ".join(notes))


def scores_plot(arms: Sequence[ShownArm]) -> Plot:
    return score_plot("Score by arm", [total_row(arm, arm.label) for arm in arms])


def scores_section(arms: Sequence[ShownArm], *, with_totals: bool) -> Section | None:
    scored = [arm for arm in arms if arm.figures.score is not None]
    blocks: list[Plot | Table | None] = [
        scores_plot(arms) if scored and (with_totals or arms[MAX_HEADLINE_ROWS:]) else None,
        *_by_dimension(scored),
        _tries([arm for arm in arms if tries_text(arm.figures)]),
        _outcomes(arms) if scored and arms[1:] else None,
    ]
    return section("scores", "Scores and costs" if any(blocks) else "Costs", *blocks, _costs(arms))


def _by_dimension(arms: Sequence[ShownArm]) -> Iterator[Plot | Table]:
    names = list(dict.fromkeys(name for arm in arms for name in arm.figures.dimensions))
    if len(names) < 2:
        return
    if len(arms) == 1:
        if len(names) >= MAX_HEADLINE_ROWS:
            yield score_plot("Score by dimension", dimension_rows(arms[0]))
        return
    by_arm = {arm.label: {row.label: row for row in dimension_rows(arm)} for arm in arms}
    if len(names) <= MAX_PLOTS and len(arms) <= MAX_PLOTS:
        for name in names:
            rows = [replace(own[name], label=arm) for arm, own in by_arm.items() if name in own]
            yield score_plot(f"Score on {name}", rows)
        return
    shown = names[:MAX_ROWS]
    cells = [
        [arm, *(with_span(own[n].value, own[n].span) if n in own else UNKNOWN for n in shown)]
        for arm, own in by_arm.items()
    ]
    note = f"{len(shown)} of {len(names):,} dimensions. Brackets hold 95% intervals."
    yield Table("Score by dimension", ["Arm", *shown], cells, note, numeric=True)


def _tries(arms: Sequence[ShownArm]) -> Table | None:
    rows = [
        [arm.label, str(k), figure(any_right), figure(arm.figures.pass_hat_k[k])]
        for arm in arms
        for k, any_right in arm.figures.pass_at_k.items()
    ]
    note = "pass@k: any of k tries gets full marks. pass^k: all of them do."
    return (
        Table("Tries", ["Arm", "k", "pass@k", "pass^k"], rows, note, numeric=True) if rows else None
    )


def _outcomes(arms: Sequence[ShownArm]) -> Table:
    figures = [arm.figures for arm in arms]
    columns = {"Score": [figure(each.score) for each in figures]}
    for outcome in dict.fromkeys(outcome for each in figures for outcome in each.outcomes):
        columns[outcome.capitalize()] = [f"{each.outcomes.get(outcome, 0):,}" for each in figures]
    note = (
        "A reply with no readable answer (unparsed), or that hit the token limit (stalled), "
        "counts as 0. Failures of the engine or the machine are left out."
    )
    if any(each.score_bounds for each in figures):
        columns["Bounds"] = [span_text(each.score_bounds) for each in figures]
        note += " Bounds give the score if the tests left out were all wrong, or all right."
    return _table("Outcomes", arms, columns, note)


def _costs(arms: Sequence[ShownArm]) -> Table | None:
    figures = [arm.figures for arm in arms]
    columns = {
        "Tokens per reply": [figure(each.completion_tokens, ",.0f") for each in figures],
        "Of them reasoning": [figure(each.reasoning_tokens or None, ",.0f") for each in figures],
        "Seconds per reply": [figure(each.trial_s, ",.2f") for each in figures],
        "First token, s": [figure(each.first_token_s, ",.2f") for each in figures],
        "Decode, tokens/s": [figure(each.decode_tokens_per_s, ",.1f") for each in figures],
        "Prompt, tokens/s": [figure(each.prompt_tokens_per_s, ",.0f") for each in figures],
        "Joules per reply": [_energy(arm) for arm in arms],
        "Peak memory": [_memory(arm) for arm in arms],
    }
    known = {name: column for name, column in columns.items() if set(column) != {UNKNOWN}}
    sources = {trial.telemetry.energy_source for arm in arms for trial in arm.trials} - {None}
    note = "Speeds are medians over the trials; tokens, seconds and joules are means. " + (
        f"Energy was measured for: {', '.join(sorted(map(str, sources)))}."
        if "Joules per reply" in known
        else "Energy was not measured."
    )
    note = " ".join([*throughput_lines(figures), note])
    return _table("Tokens, time and energy", arms, known, note) if known else None


def _table(title: str, arms: Sequence[ShownArm], columns: dict[str, list[str]], note: str) -> Table:
    table = Table.of_figures(title, {"Arm": [arm.label for arm in arms], **columns}, note)
    return replace(table, folded=len(arms) > MAX_OPEN_ROWS)


def _energy(arm: ShownArm) -> str:
    joules = [t.telemetry.energy_j for t in arm.counted if t.telemetry.energy_j is not None]
    # Short trials have no reading, so a mean over the rest says how many it covers.
    covered = "" if len(joules) == len(arm.counted) else f" ({len(joules):,} trials)"
    return f"{fmean(joules):,.1f}{covered}" if joules else UNKNOWN


def _memory(arm: ShownArm) -> str:
    peak, source = arm.figures.peak_memory_bytes, arm.figures.peak_memory_source
    return UNKNOWN if peak is None else f"{format_bytes(peak)} ({source})"
