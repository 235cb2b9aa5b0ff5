"""One model at several quants: what each rung costs, and how far it is from the top one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from whybench.analysis.ladder import Rung
from whybench.analysis.summary import RoundSummary
from whybench.reports.blocks import Plot, PlotRow, Section, Table, section
from whybench.reports.sections.scores import INTERVALS, score_row
from whybench.reports.shown import at_most_a_page, label_of, study_statements
from whybench.reports.wording import UNKNOWN, bytes_text, figure, with_span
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
    drifts = [score_row(r.arm, r.drift, r.drift_interval, ".3f") for r in rungs]
    note = "Distance from the top quant's log-probabilities, in nats per token, with 95% intervals."
    yield Plot("Drift", [row for row in drifts if row.value is not None], note, "dot", None)


def _rungs(rungs: Sequence[Rung]) -> Table:
    columns = {
        "Arm": [rung.arm for rung in rungs],
        "Bits": [figure(rung.bits_per_weight, ".2f") for rung in rungs],
        "Size": [format_bytes(rung.size_bytes) for rung in rungs],
        "Memory": [bytes_text(rung.peak_memory_bytes) for rung in rungs],
        "Decode/s": [figure(rung.decode_tokens_per_s, ",.1f") for rung in rungs],
        "Prompt/s": [figure(rung.prompt_tokens_per_s, ",.1f") for rung in rungs],
        "Score": [with_span(rung.score, rung.score_interval) for rung in rungs],
        "Perplexity": [figure(rung.perplexity, ".4g") for rung in rungs],
    }
    return Table.of_figures(f"Quant ladder of {rungs[0].model}, with 95% intervals", columns)


def _against(top: Rung, lower: Sequence[Rung]) -> Table:
    same = [(r.replies_compared - len(r.divergences), r.replies_compared) for r in lower]
    tokens = [rung.first_diverging_token for rung in lower]
    columns = {
        "Arm": [rung.arm for rung in lower],
        "Score": [with_span(r.score_change, r.score_change_interval, "+.1f") for r in lower],
        "Same replies": [f"{number:,} of {of:,}" if of else UNKNOWN for number, of in same],
        "First diverging token": [UNKNOWN if at is None else f"{at:g} (median)" for at in tokens],
        "Drift, nats per token": [with_span(r.drift, r.drift_interval, ".3f") for r in lower],
    }
    return Table.of_figures(f"Against {top.arm}", columns)
