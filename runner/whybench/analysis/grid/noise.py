"""Whether a grid's configurations move scores more than reruns do."""

from collections.abc import Sequence

import numpy as np

from whybench.analysis.grid.cells import Cells
from whybench.analysis.grid.results import (
    Band,
    Noise,
)
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.analysis.stats.fragility import (
    TIE,
    Disagreement,
    configuration_scores,
    fragile_by_noise,
)
from whybench.analysis.stats.regression import Floats
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.units import count

MARGIN = 0.05  # the share of tests that a change of configuration may flip, beyond the noise


def noise_of(runs: Floats, disagreement: Disagreement, points: Floats) -> Noise | None:
    """Measure the noise in one model's `runs`: item by configuration by run."""
    if not (both := ~np.isnan(disagreement.across - disagreement.within)).any():
        return None
    rerun = ~np.isnan(runs[..., 1]).all(0)
    totals = 100 * configuration_scores(runs[:, rerun].transpose(1, 0, 2), points)
    widest = totals[np.argmax(np.nanmax(totals, 1) - np.nanmin(totals, 1))]
    within, across = (
        float(np.average(values[both], weights=points[both]))
        for values in (disagreement.within, disagreement.across)
    )
    return Noise(
        configurations=rerun.sum(),
        tests=both.sum(),
        differing=(disagreement.within[both] > TIE).sum(),
        band=(np.nanmin(widest), np.nanmax(widest)),
        disagreement=within,
        disagreement_across=across,
        fragile_share=fragile_by_noise(within, int((~np.isnan(runs).all((0, 2))).sum())),
    )


def fragility_findings(
    cells: Cells, bands: Sequence[Band], disagreements: Sequence[Disagreement]
) -> list[Finding]:
    """Return one for each model. Its subject is the pair of arms at the ends of the band."""
    excesses = [each.excess(cells.points) for each in disagreements]
    corrected = holm([excess.p if excess else 1 for excess in excesses])
    findings = []
    for band, excess, p in zip(bands, excesses, corrected, strict=True):
        verdict, reason = _verdict(band, excess, p, is_exact=band.model in cells.exact)
        if verdict == "confounded" and not cells.rerun:
            reason += " To settle it, also import a second run of one configuration."
        lowest, *_, highest = sorted(band.standings, key=lambda standing: standing.score)
        compared = band.fragile + band.stable
        summary = (
            f"{band.model} scores from {band.low:.1f} to {band.high:.1f} over "
            f"{len(band.standings)} configurations, and {band.fragile:,} of "
            f"{count(compared, 'test')} changed score between them. {reason}"
        )
        evidence: Evidence = {
            "model": band.model,
            "arms": [standing.arm for standing in band.standings],
            "band": [band.low, band.high],
            "tests": compared,
            "fragile": band.fragile,
            "exact": band.model in cells.exact,
            "rerun": band.noise.model_dump(mode="json") if band.noise else None,
            "excess": excess.value if excess else None,
            "excess_interval": list(excess.interval()) if excess else None,
            "p": p if excess else None,
        }
        is_open = band.fragile and verdict in ("confounded", "undecided")
        subject, rerun = f"{lowest.arm} vs {highest.arm}", cells.rerun if is_open else None
        findings.append(Finding.of("fragility", subject, verdict, summary, rerun, **evidence))
    return findings


def _verdict(
    band: Band, excess: Estimate | None, p: float, *, is_exact: bool
) -> tuple[Verdict, str]:
    if not band.fragile + band.stable:
        return "undecided", "No test was scored in two configurations."
    if is_exact:
        reason = "Each configuration gave the same replies when run again, so this is not noise."
        return "found" if band.fragile else "ruled-out", reason
    if not band.fragile:
        # Noise only adds to the disagreement, so no rerun is needed to bound it.
        excess = Estimate.of_changes(np.zeros(band.stable))
        reason = "The configurations agree on every test"
    elif excess is None or band.noise is None:
        return "confounded", "No configuration has an independent rerun, so this may be noise."
    else:
        reason = (
            f"Two configurations disagree on {band.noise.disagreement_across:.1%} of tests, "
            f"and two runs of the same one on {band.noise.disagreement:.1%}"
        )
        if p < ALPHA and excess.value > 0:
            return "found", f"{reason}, so this is more than noise."
    if excess.interval(1 - 2 * ALPHA)[1] < MARGIN:
        return "ruled-out", f"{reason}. Beyond noise, they change under {MARGIN:.0%} of tests."
    return "undecided", f"{reason}, but that is too little evidence to tell."
