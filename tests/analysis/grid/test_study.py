import numpy as np
import pytest

from tests.analysis.builders import study_lines
from tests.analysis.planted import Planted, grid_round, preset_protocols
from tests.scripted.simulated import SimulatedEngine, executed, planned, rig
from whybench.analysis.grid.study import grid_of
from whybench.analysis.round_findings import summarise
from whybench.files.lookup import find_file
from whybench.plan.config import stack
from whybench.plan.options import from_file, from_flags
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.settings import Protocol

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def analysed(scores, *arguments, **options):
    grid = grid_of(*grid_round(scores, *arguments, **options))
    assert grid is None or (study_lines(grid=grid) and "NaN" not in grid.model_dump_json())
    return grid


def with_rerun(configurations):
    return [Protocol(option_order=at) for at in [*range(configurations), 0]]


def test_the_preset_has_26_configurations_and_a_rerun_for_each_model():
    layers = [
        from_file(find_file("fragility-grid", "configs")),
        from_flags({"vary": ["model=A,B"]}),
    ]
    arms = stack(layers).arms
    for model in "AB":
        protocols = [arm.protocol for arm in arms if arm.model == model]
        assert protocols == [*preset_protocols(), Protocol()]


def test_a_round_with_one_protocol_is_no_grid():
    assert analysed([[[1, 0]], [[1, 1]]], [Protocol(), Protocol()]) is None
    assert analysed([[[1, NAN], [0, NAN]]]) is None


def test_a_small_grid_worked_by_hand():
    ahead = [[1, 1], [1, 0], [1, 1], [1, 0], [0, 0]]
    behind = [[1, 1], [0, 1], [0, 0], [0, 1], [0, 0]]
    grid = analysed([behind, ahead])
    first, second = grid.bands
    assert (first.model, first.low, first.high) == ("m1", 40, 80)
    assert (second.low, second.high, second.fragile, second.stable) == (20, 60, 2, 3)
    assert second.stable_right == 1
    assert [each.first for each in first.standings + second.standings] == [True, False, False, True]
    assert (grid.gaps[0].points, grid.fragile_gap_share) == (20, 0)
    assert [(band.stable_rank, round(band.stable_score)) for band in grid.bands] == [
        (1, 67),
        (2, 33),
    ]
    assert [item.test for item in grid.most_fragile] == ["2", "4"]
    assert (grid.axes[0].name, grid.axes[0].mean_change) == ("protocol.option_order", 40)
    assert grid.discrimination is None


def test_what_was_planted_comes_back():
    planted = Planted(4, 40, stable=1, fragile=4, protocols=preset_protocols())
    grid = analysed(planted.scores(), planted.protocols)
    assert {band.model: band.fragile for band in grid.bands} == {
        "m0": 25,
        "m1": 4,
        "m2": 8,
        "m3": 12,
    }
    knack = next(band for band in grid.bands if band.model == "m0")
    assert [each.configuration for each in knack.standings if each.first] == [
        "scoring=likelihood",
        "scoring=likelihood,prompt_format=listed",
    ]
    assert [axis.name for axis in grid.axes if axis.mean_change] == [
        "protocol.scoring",
        "protocol.label_format",
    ]
    assert grid.axes[0].pairs == 4 * (24 + 1)  # a cloze has no labels, so it matches them all
    low, high = grid.discrimination.interval
    assert 0 < low < grid.discrimination.value < high < 1


def test_a_grid_beyond_the_limit_says_so(monkeypatch):
    monkeypatch.setattr("whybench.analysis.grid.cells.MAX_CELLS", 3)
    [line] = study_lines(grid=analysed([[[1, 0], [1, 1]]]))
    assert "too large to analyse" in line


def test_points_weigh_the_band():
    [band] = analysed([[[1, 0], [1, 1]]], points=[3, 1]).bands
    assert (band.low, band.high) == (25, 100)


def test_a_trial_left_out_neither_widens_a_band_nor_makes_a_test_fragile():
    [band] = analysed([[[1, NAN, 1], [0, 0, NAN], [1, NAN, NAN], [NAN, NAN, NAN]]]).bands
    assert band.low == band.high == pytest.approx(200 / 3)
    assert (band.fragile, band.stable, band.missing) == (0, 2, 4)


@pytest.mark.parametrize("seed", range(30))
def test_any_pattern_of_holes_can_be_analysed(seed):
    draw = np.random.default_rng(seed)
    shape = draw.integers([1, 1, 2, 1], [5, 7, 4, 3])
    grid = analysed(draw.choice([0, 0.5, 1, NAN, NAN, NAN], size=shape))
    assert all(0 <= band.low <= band.high <= 100 for band in grid.bands) if grid else True


def test_without_a_rerun_fragility_is_confounded_with_noise():
    [finding] = analysed([[[1, 0]] * 50]).findings
    assert (finding.topic, finding.verdict) == ("fragility", "confounded")
    assert finding.subject == "m0c1 vs m0c0"
    assert str(finding.next).endswith("--repeats 2")


def test_a_rerun_that_holds_still_shows_that_it_is_no_noise():
    grid = analysed([[[1, 0, 1]] * 10 + [[1, 1, 1]] * 10], with_rerun(2))
    assert (grid.findings[0].verdict, grid.findings[0].next) == ("found", None)
    assert (grid.bands[0].noise.differing, grid.bands[0].noise.band) == (0, (100, 100))


def test_plain_noise_looks_fragile_but_is_not_found():
    flips = np.random.default_rng(0).random((1, 300, 27)) < 0.02
    grid = analysed(1 - flips, with_rerun(26))
    [band] = grid.bands
    assert band.fragile / 300 == pytest.approx(0.41, abs=0.08)
    assert band.noise.fragile_share == pytest.approx(0.41, abs=0.15)
    assert grid.findings[0].verdict == "ruled-out"


def test_one_quiet_rerun_of_a_few_tests_does_not_make_one_flip_certain():
    assert (
        analysed([[[1, 0, 1]] + [[1, 1, 1]] * 9], with_rerun(2)).findings[0].verdict == "undecided"
    )


@pytest.mark.parametrize(("other", "verdict"), [(0, "found"), (1, "ruled-out")])
def test_where_every_greedy_reply_repeats_the_evidence_is_exact(other, verdict):
    [finding] = analysed([[[[1, 1], [other, other]], [[0, 0], [0, 0]]]]).findings
    assert (finding.verdict, finding.evidence["exact"]) == (verdict, True)


def test_a_sampled_rerun_with_the_same_seed_is_no_baseline():
    grid = analysed([[[1, 0, 1]] * 50], with_rerun(2), temperature=1)
    assert (grid.findings[0].verdict, grid.bands[0].noise) == ("confounded", None)


def test_a_model_is_everything_but_the_protocol():
    record, trials = grid_round([[[1, 0]], [[1, 1]]])
    arms = [
        arm.but(model="m", requested=arm.requested.but(model="m", quant=f"Q{at // 2}"))
        for at, arm in enumerate(record.arms)
    ]
    grid = grid_of(record.but(arms=arms), trials)
    assert [band.model for band in grid.bands] == ["quant=Q1", "quant=Q0"]


def test_an_imported_table_names_its_own_configurations_and_axes():
    record, trials = grid_round([[[1, 0, 0]]], [Protocol()] * 3)
    labels = ["shots=0,grader=a", "shots=5,grader=a", "shots=5,grader=b"]
    arms = [
        arm.but(engine=records.Build(engine="t", origin="imported", reported={"configuration": c}))
        for arm, c in zip(record.arms, labels, strict=True)
    ]
    grid = grid_of(record.but(arms=arms, kind="imported"), trials)
    assert list(grid.configurations) == labels
    assert [(axis.name, axis.mean_change) for axis in grid.axes] == [("shots", 100), ("grader", 0)]
    assert (grid.findings[0].verdict, grid.findings[0].next) == ("confounded", None)


def test_a_model_that_always_picks_the_first_option_is_fragile_to_their_order(tmp_path):
    engine = SimulatedEngine(lambda body, server: "A")
    rigs = [rig(engine, f"arm{at}", protocol=each) for at, each in enumerate(with_rerun(4))]
    tests = [
        suite_records.Test(
            id=str(n), input=f"Q{n}", choices=("p", "q", "r"), target="A", scorer="choice"
        )
        for n in range(20)
    ]
    summary = summarise(executed(planned(tmp_path, rigs, tests), rigs).load())
    [band] = summary.grid.bands
    assert [each.score for each in band.standings] == [arm.score for arm in summary.arms[:4]]
    assert [f.verdict for f in summary.findings if f.topic == "fragility"] == ["found"]
    assert (band.high, engine.starts) == (100, 1)
