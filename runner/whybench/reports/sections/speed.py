"""Speeds by the length of the prompt, and their ratios where arms may be compared."""

import math
from collections.abc import Iterator, Sequence

from more_itertools import map_reduce

from whybench.analysis.speed.claims import ratio_text
from whybench.analysis.speed.results import METRICS, Metric, Ratio, Speeds
from whybench.analysis.summary import RoundSummary
from whybench.reports import vega
from whybench.reports.blocks import Chart, Plot, PlotRow, Section, Table, section
from whybench.reports.shown import at_most_a_page, label_of, study_statements
from whybench.reports.wording import UNKNOWN, figure, span_text
from whybench.units import count, listed

RATES: Sequence[Metric] = ("decode_tokens_per_s", "prompt_tokens_per_s")
MAX_COMPARISONS = 6


def speed_section(summary: RoundSummary) -> Section | None:
    if not (study := summary.speed):
        return None
    speeds = [each.but(arm=label_of(summary, each.arm)) for each in study.speeds]
    pairs = [
        (f"{label_of(summary, each.b)} over {label_of(summary, each.a)}", each.ratios)
        for each in study.comparisons
        if each.ratios
    ]
    unmatched = any(each.verdict == "confounded" for each in study.comparisons)
    return section(
        "speed",
        "Speed",
        at_most_a_page(study_statements(summary, study.findings)),
        *(_by_length(speeds, metric, unmatched) for metric in RATES),
        *(plot for pair in pairs[:MAX_COMPARISONS] for plot in _ratio_plots(*pair)),
        *(_ratio_table(*pair) for pair in pairs),
        _medians(speeds),
    )


def _by_length(speeds: Sequence[Speeds], metric: Metric, unmatched: bool) -> Chart | None:
    by_arm: dict[str, list[dict[str, float]]] = {}
    for each in speeds:
        if each.prompt_tokens and (rate := getattr(each, metric)):
            by_arm.setdefault(each.arm, []).append({"x": each.prompt_tokens, "y": rate})
    if not any(points[1:] for points in by_arm.values()):
        return None
    scale, ticks = {"type": "log", "base": 2}, {"format": ",d", "tickCount": 6}
    x = vega.quantity("x", "tokens in the prompt", scale=scale, axis=ticks)
    y = vega.quantity("y", "tokens/s")
    notes = ["Medians."]
    if unmatched:
        notes.append(
            "Some arms differ in more than one way, so a gap may not come from the engine."
        )
    return vega.line_chart(METRICS[metric].capitalize(), by_arm, x, y, notes)


def _ratio_plots(pair: str, ratios: Sequence[Ratio]) -> Iterator[Plot]:
    note = "With 95% intervals. The vertical line is equal speed. A star marks a real difference."
    for metric in RATES:
        rows = [
            PlotRow(
                f"{figure(each.prompt_tokens, ',')} tokens",
                math.log(each.ratio),
                f"{each.ratio:.2f}×" + " *" * (each.verdict == "found"),
                each.interval and (math.log(each.interval[0]), math.log(each.interval[1])),
                span_text(each.interval, ".2f"),
            )
            for each in ratios
            if each.metric == metric and min(each.ratio, *each.interval or (1,)) > 0
        ]
        title = f"{METRICS[metric].capitalize()}: {pair}"
        yield Plot(title, rows, note, "dot", None, repeats_table=True)


def _ratio_table(pair: str, ratios: Sequence[Ratio]) -> Table:
    metrics = [name for name in METRICS if any(ratio.metric == name for ratio in ratios)]
    rows = []
    for own in map_reduce(ratios, lambda ratio: (ratio.suite, ratio.test)).values():
        cells = {r.metric: ratio_text(r) + " *" * (r.verdict == "found") for r in own}
        sizes = [figure(own[0].prompt_tokens, ","), str(max(ratio.blocks for ratio in own))]
        rows.append([*sizes, *(cells.get(metric, UNKNOWN) for metric in metrics)])
    header = ["Prompt", "Blocks", *(METRICS[metric].capitalize() for metric in metrics)]
    note = "With 95% intervals. A star marks a real difference. A block is two repeats of each arm."
    return Table(pair, header, rows, note, numeric=True)


def _medians(speeds: Sequence[Speeds]) -> Table:
    waits = [row.first_token_s for row in speeds]
    columns = {
        "Arm": [row.arm for row in speeds],
        "Prompt": [figure(row.prompt_tokens, ",") for row in speeds],
        "Reply": [figure(row.completion_tokens, ",") for row in speeds],
        "Trials": [figure(row.trials, ",") for row in speeds],
        "Decode/s": [figure(row.decode_tokens_per_s, ",.1f") for row in speeds],
        "Prompt/s": [figure(row.prompt_tokens_per_s, ",.1f") for row in speeds],
        "First token": [UNKNOWN if wait is None else f"{wait:.2f} s" for wait in waits],
        "J/token": [figure(row.joules_per_token, ".3g") for row in speeds],
    }
    if any(row.acceptance_rate is not None for row in speeds):
        columns["Accepted"] = [figure(row.acceptance_rate, ".0%") for row in speeds]
    notes = []
    for reason in dict.fromkeys(reason for row in speeds for reason in row.left_out):
        trials = count(sum(row.left_out.get(reason, 0) for row in speeds), "trial")
        tests = list(dict.fromkeys(row.test for row in speeds if reason in row.left_out))
        notes.append(f"Left out: {trials} of {listed(tests)} ({reason}).")
    return Table.of_figures("Median speeds, in tokens", columns, " ".join(notes))
