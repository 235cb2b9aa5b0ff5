"""One model at several quants: what each rung costs, and how far it is from the top one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from whybench.analysis.ladder import Rung
from whybench.analysis.summary import RoundSummary
from whybench.reports.blocks import Plot, PlotRow, Section, Table, section
from whybench.reports.sections.scores import INTERVALS, score_row
from whybench.reports.shown import at_most_a_page, label_of, study_statements
from whybench.reports.wording import UNKNOWN, bytes_text, figure, span_text, with_span
from whybench.units import format_bytes


def ladder_section(summary: RoundSummary) -> Section | None:
    if not (ladder := summary.ladder):
        return None
    rungs = [rung.but(arm=label_of(summary, rung.arm)) for rung in ladder.rungs]
    tables = []
    for top, *lower in map_reduce(rungs, lambda rung: rung.top).values():
        tables += [_rungs([top, *lower]), _against(top, lower)]
    statements = at_most_a_page(study_statements(summary, ladder.findings))
    plots = (replace(plot, repeats_table=True) for plot in _plots(rungs))
    return section("ladder", "Quant ladder", statements, *plots, *tables)


def _plots(rungs: Sequence[Rung]) -> Iterator[Plot]:
    if any(rung.score is not None for rung in rungs):
        yield Plot("Score", [score_row(r.arm, r.score, r.score_interval) for r in rungs], INTERVALS)
    sizes = [
        PlotRow(
            r.arm, r.size_bytes, format_bytes(r.size_bytes), None, f"{r.bits_per_weight:.2f} bits"
        )
        for r in rungs
    ]
    yield Plot("Size", sizes, "With bits per weight.", "bar", None)
    speeds = [PlotRow(r.arm, r.decode_tokens_per_s, figure(r.decode_tokens_per_s)) for r in rungs]
    if any(row.value for row in speeds):
        yield Plot("Decode speed", speeds, "Median tokens/s.", "bar", None)
    if drifts := [
        PlotRow(
            r.arm, r.drift, f"{r.drift:.3f}", r.drift_interval, span_text(r.drift_interval, ".3f")
        )
        for r in rungs
        if r.drift is not None
    ]:
        note = "From the top rung's log-probabilities, in nats a token, with 95% intervals."
        yield Plot("Drift", drifts, note, "dot", None)


def _rungs(rungs: Sequence[Rung]) -> Table:
    header = ["Arm", "Bits", "Size", "Memory", "Decode/s", "Prompt/s", "Score", "Perplexity"]
    rows = [
        [
            rung.arm,
            figure(rung.bits_per_weight, ".2f"),
            format_bytes(rung.size_bytes),
            bytes_text(rung.peak_memory_bytes),
            figure(rung.decode_tokens_per_s, ",.1f"),
            figure(rung.prompt_tokens_per_s, ",.1f"),
            with_span(rung.score, rung.score_interval),
            figure(rung.perplexity, ".4g"),
        ]
        for rung in rungs
    ]
    title = f"Quant ladder of {rungs[0].model}, with 95% intervals"
    return Table(title, header, rows, numeric=True)


def _against(top: Rung, lower: Sequence[Rung]) -> Table:
    header = ["Arm", "Score", "Same replies", "First diverging token", "Drift, nats a token"]
    rows = [
        [
            rung.arm,
            with_span(rung.score_change, rung.score_change_interval, "+.1f"),
            f"{of - len(rung.divergences):,} of {of:,}"
            if (of := rung.replies_compared)
            else UNKNOWN,
            UNKNOWN if (at := rung.first_diverging_token) is None else f"{at:g} (median)",
            with_span(rung.drift, rung.drift_interval, ".3f"),
        ]
        for rung in lower
    ]
    return Table(f"Against {top.arm}", header, rows, numeric=True)
