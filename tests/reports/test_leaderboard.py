import re
import shutil

import pytest

from tests.analysis.builders import FIXTURE
from tests.reports.written import ARM, arm, graded, index_of, suite, words, write
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records.suite import Message
from whybench.reports.leaderboard.site import rankings_json
from whybench.suites.contents import make_suite
from whybench.workflows.leaderboard import write_leaderboard

GRADE = records.Grade(outcome="scored", score=1, answer="ok", why="compared")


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


def test_the_page_of_a_round_has_its_findings_and_answers(results):
    def fill(trial):
        return graded(trial.position < 4) | {"reasoning": f"Thinking of {trial.test}."}

    write(results, fill=fill, orders=("fixed", "reversed"), repeats=2)
    html = (built(results).index.parent / "rounds" / "monday.html").read_text()
    assert "Not examined" not in words(html, "trust")
    assert words(html, "order")
    assert "could not be drawn" not in html
    assert all(text in html for text in ("Question 2?", "Thinking of t2.", "compared"))


def everything_in(folder):
    return "".join(path.read_text() for path in folder.rglob("*") if path.is_file())


def secret_suite(name, **fields):
    texts = {"target": "secret target", "notes": "secret note", "system": "secret system"}
    tests = [test.but(input=f"secret prompt {test.id}", **texts) for test in suite().tests]
    return make_suite(name, None, tests).but(canary="secret canary", **fields)


def secretly(trial):
    if trial.suite == "open":
        return {"reply": "public reply"}
    texts = {key: f"secret {key} {trial.pass_number}" for key in ("reply", "reasoning", "answer")}
    special = {
        "t0": {"turns": (Message(role="assistant", content="secret turn"),)},
        "t1": {"outcome": "error", "score": None},
        "t2": {"checks": (GRADE.but(why="secret check"),), "scorer_grade": GRADE.but(why="secret")},
    }
    return graded(trial.position % 2) | texts | {"why": "secret why"} | special.get(trial.test, {})


@pytest.mark.parametrize("out", ["site", "site/lb.md"])
def test_no_text_of_a_private_suite_reaches_any_file(results, tmp_path, out):
    plan = {"arms": [arm("a"), arm("b", "other")], "orders": ("fixed", "reversed"), "repeats": 2}
    hidden = secret_suite("hidden", private=True)
    write(results, "alone", secretly, suites=[hidden], **plan)
    write(results, "mixed", secretly, suites=[suite(name="open"), hidden], day=1, **plan)
    built(results, out=tmp_path / out)
    text = everything_in(tmp_path / "site")
    assert "hidden" in text
    assert "secret" not in text
    assert ("public reply" in text) == ("Question 1?" in text) == (out == "site")


@pytest.mark.parametrize("earlier", [secret_suite("renamed"), suite(name="hidden")])
def test_a_suite_that_became_private_is_hidden_in_its_earlier_rounds_too(results, earlier):
    write(results, "before", secretly, suites=[earlier])
    write(results, "public", secretly, suites=[suite(name="open")])
    site = built(results).index.parent
    assert "secret reply" in everything_in(site)

    write(results, "after", secretly, suites=[secret_suite("hidden", private=True)], day=1)
    listener, notes = Progress(), []
    listener.note = notes.append
    write_leaderboard(results, None, [], listener)
    assert "secret" not in everything_in(site)
    shown, hidden = notes
    assert "expected answers of open." in shown
    assert earlier.name in hidden


@pytest.mark.parametrize("out", ["site", "site/lb.md"])
def test_nothing_tells_whose_machine_it_was(results, tmp_path, out):
    build = records.Build(engine="server", origin="server")
    own = arm(model="/home/owner/tiny.gguf", weights=None, engine=build)
    own = own.but(requested=own.requested.but(launch="myserver --fast", url="http://attic:1"))
    failed = {"outcome": "error", "score": None, "why": "myserver --fast died on attic"}
    tests = [test.but(id=f"/home/owner/tests/{test.id}") for test in suite().tests]
    plan = {"arms": [own], "suites": [make_suite("s", None, tests)], "repeats": 2}
    write(results, fill=lambda t: failed if t.position == 1 else {}, **plan)
    built(results, out=tmp_path / out)
    text = everything_in(tmp_path / "site")
    assert "tiny.gguf" in text
    assert [word for word in ("owner", "myserver", "attic", str(results)) if word in text] == []


def test_arms_that_are_named_by_their_launch_commands_or_hosts_are_masked(results, report):
    def served(key, value):
        build = records.Build(engine="server", origin="server")
        own = arm(f"{key}={value}", weights=None, engine=build)
        return own.but(requested=own.requested.but(**{key: value}))

    arms = [served("launch", f"myserver --{speed}") for speed in ("fast", "slow")]
    plan = {"arms": [*arms, served("url", "attic:1")], "orders": ("fixed", "reversed")}
    write(results, **plan)
    write(results, "friday", lambda t: graded(t.position < 3), day=1, **plan)
    site = everything_in(built(results).index.parent)
    for text in (site, report("friday"), report("monday", "friday")):
        assert re.findall(".{0,40}(?:myserver|attic)", text) == []
        assert "launch=[command] #2" in text


def test_markdown_is_one_file_with_the_rankings_and_speeds(results, tmp_path):
    for model, right in {"good": 40, "a|b<i>": 5}.items():
        own = [arm(model=model, verdicts={"top_k": "ignored"} if right == 5 else {})]
        write(results, f"r{right}", right_up_to(right), arms=own, suites=[suite(40)])
    path = tmp_path / "posts" / "lb.md"
    built(results, out=path)
    site = built(results, out=path)  # it replaces its own file
    assert [*path.parent.iterdir()] == site.pages == [site.index] == [path]
    text = path.read_text()
    assert "### s: 40 tests" in text
    first, second = re.findall(r"^\| \d .*", text, re.M)
    assert first.startswith("| 1 | good Q8_0 | 100.0 (")
    assert second.startswith(r"| 2 | a\|b&lt;i&gt; Q8_0 (top_k ignored) | 12.5 (")
    assert "| 40.0 |" in text.partition("## Speeds")[2]


@pytest.mark.parametrize(
    ("out", "message"),
    [("README.md", "not whybench's"), ("old.md", "is a folder"), ("lb.html", "ending in .md")],
)
def test_a_place_that_does_not_suit_is_refused_and_left_alone(results, tmp_path, out, message):
    write(results)
    (tmp_path / "README.md").write_text("# Leaderboard\n\nMine.")
    (tmp_path / "old.md").mkdir()
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(BadInput, match=message):
        built(results, out=tmp_path / out)
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "README.md").read_text().endswith("Mine.")


def test_tables_of_one_suite_have_headings_that_tell_them_apart(results):
    lab = {"name": "lab", "version": "1"}
    write(results, "monday", suites=[suite(**lab)])
    write(results, "regraded", suites=[suite(target="fine", **lab)], day=1)
    write(results, "judged", suites=[suite(**lab)], judge=arm(model="owner/big"), day=2)
    write(results, "theirs", suites=[suite(name="lab", target="x")], kind="imported", day=3)
    write(results, "tiny", suites=[suite(1, "one")], arms=[arm("a", "a"), arm("b", "b")], day=4)
    write(results, "short", suites=[suite(3, **lab)], day=5)
    scores = built(results).index.read_text().partition('id="speeds"')[0]
    assert re.findall("<h3>(.*)</h3>", scores) == [
        "lab v1: 4 tests, judged by big",
        "lab v1: 4 tests, with the grading of round regraded",
        "lab v1: 4 tests, with the grading of round monday",
        "lab v1: 3 tests",
        "lab: 4 tests, imported",
        "one: 1 test",
    ]


def test_a_round_that_a_person_graded_is_ranked_and_marked(results, report):
    write(results)
    write(results, "other", arms=[arm(model="other")])
    overruled = {"t0": graded(False) | {"scorer_grade": GRADE}}
    fields = {"kind": "rescored", "parents": ("monday",), "graded_by_person": 1}
    write(results, "checked", lambda t: overruled.get(t.test, {}), day=1, **fields)
    (ranking,) = rankings(results)
    assert column(ranking, "marks") == {"other": [], "tiny": ["graded by a person"]}
    assert column(ranking, "score")["tiny"] == 75
    assert column(ranking, "rank_interval")["tiny"]
    assert "graded by a person" in words(built(results).index.read_text(), "scores")
    assert "graded by a person: 1 of 4 trials" in words(report("checked"), "provenance")
    assert "by a person" not in words(report("monday"), "provenance")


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
        for link in re.findall(r'<a [^>]*href="([^#"]+)', page.read_text())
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
