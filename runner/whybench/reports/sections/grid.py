"""A score as a band over configurations."""

from collections.abc import Iterable, Iterator

from more_itertools import unique_everseen

from whybench.analysis.grid.results import Band, Gap, Grid
from whybench.analysis.summary import RoundSummary
from whybench.reports.blocks import Plot, PlotRow, Section, Statement, Table, section
from whybench.reports.sections.scores import score_row
from whybench.reports.shown import at_most_a_page, study_statements
from whybench.reports.wording import UNKNOWN, figure, mark_ignored, span_text
from whybench.units import count, listed

MAX_FINDINGS_TOLD = 3  # beyond it, one for each verdict in the table
MAX_NAMED = 5


def grid_section(summary: RoundSummary) -> Section | None:
    if not (grid := summary.grid):
        return None
    findings = list(grid.findings)
    if findings[MAX_FINDINGS_TOLD:]:
        findings = list(unique_everseen(findings, lambda finding: finding.verdict))
    labels = {band.model: _label(summary, band) for band in grid.bands}
    grid = grid.with_each(Band, lambda band: band.but(model=labels[band.model]))
    grid = grid.with_each(Gap, lambda gap: gap.but(ahead=labels[gap.ahead]))
    axes = [
        PlotRow(a.name, a.mean_change, figure(a.mean_change), None, f"up to {a.largest_change:.1f}")
        for a in grid.axes
    ]
    note = "The mean change in points when only this setting changes."
    return section(
        "bands",
        "Harness bands",
        at_most_a_page(study_statements(summary, findings)),
        _bands(grid) if grid.bands else None,
        _ranking(grid) if grid.bands[1:] else None,
        at_most_a_page([Statement(text) for text in (*_extremes(grid), *_items(grid))]),
        Plot("What moves the score", axes, note, "bar", None),
    )


def bands_plot(summary: RoundSummary, grid: Grid) -> Plot:
    rows = [score_row(_label(summary, b), b.mean, (b.low, b.high)) for b in grid.bands]
    over = count(len(grid.configurations), "configuration")
    note = f"The mean, lowest and highest score over {over}. It is not a confidence interval."
    return Plot("Bands", rows, note, header=("Model", "Mean", "Band"))


def _label(summary: RoundSummary, band: Band) -> str:
    own = {standing.arm for standing in band.standings}
    ignored = {name for arm in summary.arms if arm.name in own for name in arm.ignored}
    return mark_ignored(band.model, sorted(ignored))


def _bands(grid: Grid) -> Table:
    header = ["Model", "Band", "Mean", "Fragile", "Stable", "Rerun: band", "Fragile", "Verdict"]
    rows = [
        [
            band.model,
            span_text((band.low, band.high)),
            figure(band.mean),
            f"{band.fragile:,}",
            f"{band.stable:,} ({band.stable_right:,} right)",
            span_text(band.noise.band) if band.noise else UNKNOWN,
            f"{band.noise.differing:,}" if band.noise else UNKNOWN,
            finding.verdict,
        ]
        for band, finding in zip(grid.bands, grid.findings, strict=True)
    ]
    size = f"{count(len(grid.configurations), 'configuration')} of {count(grid.tests or 0, 'test')}"
    note = "A band runs from the lowest score to the highest, and is not a confidence interval. "
    note += "A test is fragile if its score changes with the configuration."
    if noisy := max(band.noise.fragile_share if band.noise else 0 for band in grid.bands):
        note += f" Run-to-run noise alone could make up to {noisy:.0%} of tests look fragile."
    if missing := sum(band.missing for band in grid.bands):
        note += f" Missing: {count(missing, 'score')}. Each is filled in with its test's mean."
    return Table(f"Fragility grid: {size}", header, rows, note, numeric=True)


def _ranking(grid: Grid) -> Table:
    by_model = {gap.ahead: gap for gap in grid.gaps}
    gaps = [by_model.get(band.model) for band in grid.bands]
    ranks = [[rank for each in band.standings for rank in each.ranks or ()] for band in grid.bands]
    columns = {
        "Model": [band.model for band in grid.bands],
        "Could rank": [f"{min(own)} to {max(own)}" if own else UNKNOWN for own in ranks],
        "Gap to next": [figure(gap.points if gap else None) for gap in gaps],
        "On fragile": [figure(gap.fragile_share if gap else None, ".0%") for gap in gaps],
        "Stable only": [figure(band.stable_score) for band in grid.bands],
        "Rank": [figure(band.stable_rank, "d") for band in grid.bands],
    }
    note = f"Stable for every model: {count(grid.stable_tests or 0, 'test')}."
    if grid.fragile_gap_share is not None:
        note += f" Fragile tests make up {grid.fragile_gap_share:.0%} of the gaps between models."
    return Table.of_figures("Ranking", columns, note)


def _extremes(grid: Grid) -> Iterator[str]:
    """Say under which configurations each model is first, or a single one at its ends."""
    for band in grid.bands:
        if first := [each for each in band.standings if each.first]:
            clear = sum(each.ranks == (1, 1) for each in first)
            yield (
                f"{band.model} is first, or tied for it, in {len(first)} of {len(band.standings)} "
                f"configurations (clearly first in {clear}): "
                f"{_list_names(each.configuration for each in first)}."
            )
        elif not grid.bands[1:] and band.low < band.high:
            for word, end in (("Lowest", band.low), ("Highest", band.high)):
                under = (each.configuration for each in band.standings if each.score == end)
                yield f"{word} under {_list_names(under)}."


def _items(grid: Grid) -> Iterator[str]:
    if not grid.most_fragile:
        return
    yield f"The most fragile tests: {', '.join(i.test for i in grid.most_fragile[:MAX_NAMED])}."
    if related := grid.discrimination:
        yield (
            f"Fragility and the power to separate models correlate at {related.value:.2f} "
            f"(95% interval {span_text(related.interval, '.2f')}), "
            f"over {count(related.tests, 'test')}."
        )
    else:
        yield "To see which tests separate models, run three or more models whose scores differ."


def _list_names(configurations: Iterable[str]) -> str:
    return listed([f"[{name}]" for name in configurations], most=3)
