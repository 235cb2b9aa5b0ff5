from pathlib import Path

import pytest

from whybench.analysis.grid.study import grid_of
from whybench.exchange.importers.detect import read_files
from whybench.progress import Progress

PUBLISHED = Path(__file__).parents[4] / "shared" / "data" / "grids"


def grid_in(path):
    [draft] = read_files([path], Progress())
    return grid_of(draft.record(), draft.trials)


def table(tmp_path, header, rows):
    (tmp_path / "grid.csv").write_text("\n".join([header, *rows]))
    return tmp_path / "grid.csv"


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published grid is not in ../shared/data")
def test_humaneval_under_two_graders_has_its_known_flips():
    grid = grid_in(PUBLISHED)
    assert (len(grid.bands), grid.tests, len(grid.configurations)) == (49, 164, 2)
    assert sum(band.fragile for band in grid.bands) == 432 + 52
    sign = {"humaneval": 1, "humaneval+": -1}
    net = sum(sign[s.configuration] * s.score for band in grid.bands for s in band.standings)
    assert net * 164 / 100 == pytest.approx(432 - 52)
    assert {finding.verdict for finding in grid.findings} == {"confounded"}


def test_repeated_rows_are_the_rerun(tmp_path):
    rows = [f"m,q{item},{run}" for item in range(20) for run in ("a,1", "b,0", "a,1")]
    grid = grid_in(table(tmp_path, "model,item,configuration,score", rows))
    assert (grid.findings[0].verdict, grid.bands[0].noise.tests) == ("found", 20)


def test_another_quant_is_another_model_and_no_rerun(tmp_path):
    rows = ["m,Q4,q,a,0", "m,Q4,q,b,1", "m,Q8,q,a,1", "m,Q8,q,b,1"]
    grid = grid_in(table(tmp_path, "model,quant,item,configuration,score", rows))
    assert [(band.model[:4], band.noise) for band in grid.bands] == [("m Q8", None), ("m Q4", None)]
