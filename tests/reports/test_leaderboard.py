import re
import shutil

import pytest

from tests.analysis.builders import FIXTURE
from tests.reports.written import ARM, arm, graded, index_of, suite, words, write
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records import round as records
from whybench.reports.leaderboard.site import rankings_json
from whybench.workflows.leaderboard import write_leaderboard


def built(results, *weights, out=None):
    return write_leaderboard(results, out, weights, Progress())


def rankings(results, *weights):
    return rankings_json(built(results, *weights).boards)


def column(ranking, key):
    return {each["model"]: each[key] for each in ranking["arms"]}


def right_up_to(count):
    return lambda trial: graded(index_of(trial) < count)


def test_models_that_the_tests_cannot_tell_apart_share_a_range_of_ranks(results):
    for model, right in {"good": 39, "close": 38, "poor": 5}.items():
        write(results, model, right_up_to(right), arms=[arm(model=model)], suites=[suite(40)])
    (ranking,) = rankings(results)
    assert column(ranking, "rank_interval") == {"good": [1, 2], "close": [1, 2], "poor": [3, 3]}


@pytest.mark.parametrize(
    "unlike",
    [
        {"suites": [suite(5)]},
        {"suites": [suite(target="fine")]},
        {"arms": [arm(protocol={"few_shot": 2})]},
        {"judge": arm(model="judge")},
    ],
)
def test_other_tests_scorers_or_protocols_are_ranked_apart(results, unlike):
    write(results, "one", arms=[arm(model="one")])
    write(results, "two", **unlike)
    assert [len(ranking["arms"]) for ranking in rankings(results)] == [1, 1]


def test_a_suite_under_another_name_is_still_the_same_tests(results):
    write(results, "one", arms=[arm(model="one")])
    write(results, "two", suites=[suite(name="renamed")])
    assert [len(ranking["arms"]) for ranking in rankings(results)] == [2]


def test_a_row_is_the_latest_sound_round_and_not_the_best(results):
    write(results, "lucky")
    write(results, "usual", right_up_to(2), day=1)
    write(results, "killed", lambda t: {} if t.test == "t0" else None, day=2)
    write(results, "probe", day=3, kind="follow-up")
    picked = records.Design(orders=["fixed"], repeats=1, seed=0, compares=["lucky:a", "usual:a"])
    write(results, "regraded-probe", day=4, kind="rescored", design=picked)
    (ranking,) = rankings(results)
    assert [(each["round"], each["rank_interval"]) for each in ranking["arms"]] == [
        ("usual", [1, 1]),
        ("killed", None),
    ]


def test_flawed_arms_are_listed_as_such(results):
    flawed = [
        arm("a", "a", verdicts={"top_k": "unverified"}),
        arm("b", "b", verdicts={"top_k": "ignored"}),
        arm("c", "c", engine=records.Build(engine="server", origin="server"), weights=None),
    ]
    write(results, arms=flawed)
    write(results, "d", lambda t: None if t.test == "t0" else {}, arms=[arm(model="d")])
    write(results, "e", arms=[arm(model="e")], kind="imported", host=None)
    (write(results, "f", arms=[arm(model="f")]).folder / "events.jsonl").write_text("{}\n")
    (ranking,) = rankings(results)
    assert column(ranking, "marks") == {
        "a": ["unverified"],
        "b": ["top_k ignored"],
        "c": ["unpinned"],
        "d": ["partial", "1 test left out"],
        "e": ["imported"],
        "f": ["altered"],
    }
    assert [model for model, ranks in column(ranking, "rank_interval").items() if ranks] == [*"abc"]


def test_a_harness_band_spans_the_protocols_of_one_setup(results):
    arms = [arm(str(shots), protocol={"few_shot": shots}) for shots in range(3)]
    write(results, fill=lambda t: graded(index_of(t) <= int(t.arm)), arms=arms)
    write(results, "other", arms=[arm(model="other")])
    assert column(rankings(results)[0], "band") == {"other": None, "tiny": [25, 75]}


def test_weights_make_the_score_a_weighted_mean_of_the_dimensions(results):
    suites = [suite(dimensions=("code", "prose", "prose", "prose"))]
    write(results, "a", lambda t: graded(t.test == "t0"), arms=[arm(model="coder")], suites=suites)
    write(results, "b", lambda t: graded(t.test != "t0"), arms=[arm(model="poet")], suites=suites)
    assert list(column(rankings(results)[0], "score").items()) == [("poet", 75), ("coder", 25)]
    weighted = column(rankings(results, "code=4")[0], "score")
    assert weighted == pytest.approx({"coder": 80, "poet": 20})
    assert list(weighted) == ["coder", "poet"]


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("cod=2", "Did you mean 'code'"),
        ("code=0", "Every dimension"),
        *((bad, "DIMENSION=W") for bad in ("code", "code=-1", "code=nan", "code=inf", "=2")),
    ],
)
def test_a_weight_that_makes_no_sense_is_refused_before_anything_is_written(
    results, weight, message
):
    write(results, suites=[suite(dimensions=("code",))])
    with pytest.raises(BadInput, match=message):
        built(results, weight)
    assert not (results / "leaderboard").exists()


def test_speeds_are_compared_only_on_one_host_and_with_matched_quants(results):
    def on(engine, bits):
        weights = arm().weights.but(bits_per_weight=bits)
        return arm(engine, weights=weights, engine=ARM.engine.but(engine=engine))

    write(results, arms=[on("first", 8.5), on("second", 8.4), on("coarse", 4.5)])
    write(results, "copied", arms=[on("far", 8.5)], host=FIXTURE.record.host.but(cpu="Other CPU"))
    html = built(results).index.read_text()
    (matched,) = re.findall(r'<table class="standings matched">.*?</table>', html, re.S)
    assert re.findall(r"<small>(\w+)", matched) == ["first", "second"]
    assert "The quants differ by more than 5%" in words(html, "speeds")
    assert "Other CPU" in words(html, "speeds")


def test_a_history_marks_engine_upgrades_and_suite_versions(results):
    newer = [arm(engine=ARM.engine.but(version="9999", files={"llama-server": "new"}))]
    write(results, "a", suites=[suite(version="1")])
    write(results, "b", suites=[suite(version="1")], arms=newer, day=1)
    write(results, "c", suites=[suite(5, version="2")], arms=newer, day=2)
    built(results)
    html = (results / "leaderboard" / "models" / "tiny.html").read_text()
    assert re.search(r"E engine: .* → llama.cpp 9999", words(html))
    assert "S suite: s v1 → s v2" in words(html)
    assert html.count('class="trend"') == 1  # scores on other tests are not joined


def test_the_page_of_a_round_claims_no_check_that_it_did_not_make(results):
    write(results)
    page = built(results).index.parent / "rounds" / "monday.html"
    trust = words(page.read_text(), "trust")
    assert "As far as was checked" in trust
    assert "Not examined on this page" in trust


def test_a_damaged_round_is_listed_and_hides_no_other(results):
    write(results)
    (write(results, "torn").folder / "trials.jsonl").write_text("{\n")
    (write(results, "junk").folder / "round.json").write_text("[]")
    with pytest.warns(UserWarning, match="damaged at line 1"):
        site = built(results)
    text = words(site.index.read_text(), "rounds")
    assert "torn altered partial" in text
    assert "junk damaged round.json is damaged" in text
    assert rankings_json(site.boards)[0]["arms"][0]["round"] == "monday"


def test_the_site_is_complete_in_itself(results, tmp_path):
    for day, model in enumerate(["Tiny", "tiny", "../a b?#", "小"]):
        write(results, f"round {day}?", arms=[arm(model=model)], day=day)
    shutil.copytree(results / "round 0?", results / "a copy")
    site = built(results, out=tmp_path / "site")
    linked = {
        (page.parent / link).resolve()
        for page in site.pages
        for link in re.findall(r'<a href="([^#"][^"]*)"', page.read_text())
    }
    assert linked == set(site.pages) == set((tmp_path / "site").rglob("*.html"))
    assert len(linked) == 1 + 4 + 4


def test_building_again_removes_its_own_stale_pages_and_nothing_else(results):
    write(results)
    gone = write(results, "gone", day=1)
    pages = built(results).index.parent / "rounds"
    (pages / "notes.html").write_text("mine")
    shutil.rmtree(gone.folder)
    built(results)
    assert sorted(page.name for page in pages.iterdir()) == ["monday.html", "notes.html"]


def test_another_site_is_not_overwritten(results, tmp_path):
    write(results)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(BadInput, match="not whybench's"):
        built(results, out=tmp_path)


def test_one_file_is_one_model_under_the_name_that_it_has_on_the_hub(results):
    ours = arm(model="owner/tiny")
    served = ours.but(
        model="mine:latest",
        weights=ours.weights.but(name="mine:latest", revision=None),
        engine=records.Build(engine="Ollama", origin="server"),
    )
    write(results, "first", arms=[served])
    write(results, "second", arms=[ours], day=1)

    (ranking,) = rankings(results)
    assert [row["model"] for row in ranking["arms"]] == ["owner/tiny"] * 2
    assert [page.name for page in (results / "leaderboard" / "models").iterdir()] == ["tiny.html"]
