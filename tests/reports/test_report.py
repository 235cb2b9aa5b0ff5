import json
import re

import pytest

from tests.reports.written import (
    ARM,
    MARKUP,
    arm,
    event,
    graded,
    index_of,
    suite,
    warming,
    words,
    write,
)
from tests.scripted.simulated import Listener
from whybench.analysis.published import PUBLISHED, WHOLE_BENCHMARK
from whybench.analysis.summary import figures_of
from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.telemetry import Telemetry
from whybench.reports.html.trials import trial_data
from whybench.reports.markdown import plain
from whybench.reports.sections.tests import MAX_COLUMNS, MAX_ROWS, heat_map, position_charts
from whybench.reports.sections.timeline import MAX_POINTS, timeline_chart
from whybench.reports.shown import shown_round
from whybench.store.rounds import SavedRound
from whybench.suites.contents import make_suite
from whybench.workflows import report as workflow

BOTH = ("fixed", "reversed")


def shown(saved):
    return shown_round(saved, saved.load(), figures_of(saved.load()))


def test_the_first_screen_gives_the_score_the_change_and_its_cause(results, report):
    write(results, orders=BOTH)
    newer = arm(engine=ARM.engine.but(version="9999", files={"llama-server": "f" * 64}))
    write(results, "friday", lambda t: graded(t.test != "t2"), day=4, arms=[newer], orders=BOTH)
    html = report()
    assert "75.0 of 100" in words(html, "score")
    assert "Complete (8 of 8 trials), and unchanged since" in words(html, "trust")
    change = words(html, "change")
    assert "Down 25.0 points From 100.0 in monday to 75.0 in friday" in change
    assert "scoring 0.0 different replies −25.0" in change
    assert "Changed: engine" in change
    assert "t2 −25.0" in words(html, "evidence")


def test_only_what_the_round_has_evidence_for_gets_a_chart(results, report):
    write(results)
    html = report()
    assert "Nothing to compare" in words(html, "change")
    assert "Energy was not measured" in words(html, "scores")
    assert "the effect of test order" in words(html, "trust").partition("Not measured")[2]
    assert 'class="chart' not in html
    assert 'class="heat"' not in html


def test_a_damaged_round_does_not_hide_the_comparable_one_before_it(results, report):
    write(results, "monday")
    (write(results, "tuesday", day=1).folder / "trials.jsonl").write_text("{\n")
    write(results, "friday", day=4)
    assert "From 100.0 in monday" in words(report(), "change")


def test_a_partial_or_altered_round_is_not_to_be_trusted(results, report):
    saved = write(results, fill=lambda t: None if t.test == "t3" else {})
    (saved.folder / "events.jsonl").write_text("{}\n")
    trust = words(report(), "trust")
    assert "✕ No " in trust
    assert "Its files were changed after it ended: events.jsonl" in trust
    assert "partial: 3 of 4 trials" in trust
    assert "it would be from 75.0 to 100.0" in trust


@pytest.mark.parametrize("markdown", [False, True])
def test_an_ignored_knob_is_marked_wherever_its_arm_is_named(results, report, markdown):
    deaf = arm("deaf-arm", settings={"top_k": 5}, verdicts={"top_k": "ignored"})
    suites = [suite(dimensions=("a", "b"))]
    write(results, arms=[deaf, arm("other")], suites=suites, orders=BOTH, samples=warming(20))
    text = re.sub(r"whybench round --from \S+", "", report(markdown=markdown).replace("\\", ""))
    assert text.count("deaf-arm") == text.count("deaf-arm [top_k ignored]") > 5


@pytest.mark.parametrize("markdown", [False, True])
def test_no_text_of_a_private_suite_appears(results, report, markdown):
    hidden = suite(target="secret target", private=True, canary="secret canary")

    def said(reply):
        turns = (suite_records.Message(role="assistant", content="secret turn"),)
        texts = {"reply": reply, "reasoning": "secret", "answer": "secret", "why": "secret"}
        failed = {"outcome": "ungraded", "score": None}
        return lambda t: texts | {"t0": {"turns": turns}, "t1": failed}.get(t.test, {})

    write(results, fill=said("secret one"), suites=[hidden], orders=BOTH)
    write(results, "friday", said("secret two"), day=4, suites=[hidden], orders=BOTH)
    for text in (report(markdown=markdown), report("monday", "friday", markdown=markdown)):
        assert "Replies differ in" in text
        assert "secret" not in text
        assert "Question" not in text


@pytest.mark.parametrize("markdown", [False, True])
def test_nothing_in_a_report_tells_whose_machine_it_was(results, report, markdown):
    def served(launch):
        settings = {"extra_body": {"api_key": "abc"}, "engine_args": ("/home/owner/lora.gguf",)}
        own = arm(model="/home/owner/models/tiny.gguf", settings=settings, weights=None)
        build = records.Build(engine="server", origin="server")
        return own.but(
            engine=build, requested=own.requested.but(launch=launch, url="http://attic:1")
        )

    def fill(trial):
        readings = Telemetry(gpus={"GPU-5f2e": {}}, top_cpu_cores={"diary": 1})
        why = (
            "myserver --port 8123 --fast died at http://box.lan:8123/v1 in /home/owner/run on attic"
        )
        failed = {"outcome": "error", "score": None, "why": why} if trial.test == "t0" else {}
        return {"telemetry": readings} | failed

    write(results, fill=fill, arms=[served("myserver --port {port} --slow")], day=-1, name="old")
    write(results, fill=fill, arms=[served("myserver --port {port} --fast")])
    text = report(markdown=markdown).replace("\\", "")
    assert "tiny.gguf" in text
    for private in (
        "owner",
        "myserver",
        "box.lan",
        "attic",
        "GPU-5f2e",
        "diary",
        '"abc',
        str(results),
    ):
        assert private not in text
    assert "&#34;abc" not in text


def test_markup_from_a_model_or_a_suite_stays_text(results, report):
    write(results, fill=lambda t: {"reply": "a"}, suites=[suite(dimensions=(MARKUP, "b"))])
    write(results, "friday", lambda t: {"reply": MARKUP}, day=1, arms=[arm(MARKUP), arm("b")])
    html = report("monday", "friday")
    assert html.count("<script") == html.count("</script>") == 2
    assert "<img" not in html
    assert "<!--" not in html
    data = json.loads(re.search(r'application/json">(.*?)</script>', html)[1])
    assert MARKUP in data["texts"]
    assert "<" not in report("monday", "friday", markdown=True)


def test_markdown_escapes_what_a_renderer_would_act_on():
    assert plain("![a](b) | *c* `d`\n# e @f &lt; top_k _g_") == (
        r"!\[a\](b) \| \*c\* \`d\` \# e \@f &amp;lt; top_k \_g\_"
    )


def test_prompts_and_repeated_replies_are_stored_once(results):
    data = trial_data(shown(write(results, repeats=20)).arms)
    assert len(data["trials"]) == 80
    assert sorted(data["texts"]) == [*(f"Question {at}?" for at in range(4)), "compared", "ok"]
    assert data["cut_at"] is None


def test_over_the_budget_only_the_longest_texts_are_cut_and_say_so(results):
    saved = write(results, fill=lambda t: {"reply": f"start{'x' * 9000 * index_of(t)}end"})
    data = trial_data(shown(saved).arms, budget=3000)
    cut = [text for text in data["texts"] if "characters cut" in text]
    assert len(cut) == 3
    assert all(text.startswith("start") and text.endswith("end") for text in cut)
    assert "startend" in data["texts"]
    assert 2500 < sum(map(len, data["texts"])) < 3200


def test_a_large_heat_map_keeps_the_tests_that_varied_and_says_what_it_merged(results):
    def fill(trial):
        return graded(trial.test != "t44" or trial.pass_number % 2)

    found = heat_map(shown(write(results, fill=fill, suites=[suite(45)], repeats=34)).arms)
    assert len(found.rows) == MAX_ROWS
    assert len(found.columns) <= MAX_COLUMNS
    test, cells = found.rows[0]
    assert (test, {cell.glyph for cell in cells}) == ("t44", {"50"})
    assert "Of 45 tests" in found.note
    assert "up to 2 passes" in found.note
    assert found.sources[1] == (1, [3, 4])  # a cell leads to all the passes that it merges


def test_the_heat_map_keeps_different_zeros_apart(results):
    kinds = [
        graded(False),
        {"outcome": "stalled", "score": 0},
        {"outcome": "unparsed", "score": 0},
        {"outcome": "error", "score": None},
    ]
    found = heat_map(shown(write(results, fill=lambda t: kinds[index_of(t)], repeats=2)).arms)
    assert [cells[0].glyph for _, cells in found.rows] == ["·", "S", "?", "!"]


def heights(chart):
    (spec,) = chart.specs
    return [point["y"] for point in spec["layer"][1]["data"]["values"]]


def test_a_hard_test_does_not_pass_for_an_effect_of_position(results):
    hard = write(results, fill=lambda t: graded(t.test != "t0"), orders=BOTH)
    tired = write(results, fill=lambda t: graded(t.position < 4), orders=BOTH)
    assert heights(position_charts(shown(hard).arms)[0]) == [0, 0, 0, 0]
    assert heights(position_charts(shown(tired).arms)[0]) == [50, 0, 0, -50]


def test_trials_after_a_restart_do_not_stand_for_their_position(results):
    saved = write(results, fill=lambda t: {"unbroken": t.pass_number == 1}, orders=BOTH)
    assert position_charts(shown(saved).arms) == [None, None]


def test_the_night_keeps_a_short_peak_and_marks_restarts(results):
    samples = [*warming(3000), {"time": "torn"}, {"time": None, "rss_bytes": "?"}]
    samples[1500]["rss_bytes"] = 9e9
    events = [event("engine-ready", 0), event("engine-lost", 900), event("engine-ready", 905)]
    chart = timeline_chart(shown(write(results, samples=samples, events=events)), "")
    _, restarts, memory = chart.specs[0]["vconcat"][0]["layer"]
    assert restarts["data"]["values"] == [{"x": 15}]
    assert len(memory["data"]["values"]) <= MAX_POINTS + 1
    assert max(point["y"] for point in memory["data"]["values"]) == 9
    assert "2 starts of an engine and 1 unplanned restart." in chart.note
    assert "Not measured: host's memory and power." in chart.note


def test_a_grid_is_headed_by_its_band(results, report):
    arms = [arm(str(shots), protocol={"few_shot": shots}) for shots in range(3)]
    write(results, fill=lambda t: graded(index_of(t) <= int(t.arm)), arms=arms)
    assert "50.0 25.0 to 75.0" in words(report(), "score")


def test_a_ladder_sets_each_quant_against_the_top_one(results, report):
    def rung(quant, bits):
        weights = arm().weights.but(quant=quant, bits_per_weight=bits, sha256=quant)
        return arm(quant, weights=weights.but(source_sha256="one"))

    rungs = [rung("Q8_0", 8.5), rung("Q4_0", 4.5)]
    write(results, fill=lambda t: graded(t.arm == "Q8_0" or t.test != "t0"), arms=rungs)
    assert "Q4_0 −25.0 (" in words(report(), "ladder")


def test_a_speed_study_is_drawn_by_length_and_heads_the_report(results, report):
    lengths = suite(3).tests
    timed = make_suite("speed", None, [test.but(measure="speed", max_tokens=8) for test in lengths])

    def fill(trial):
        rate = (40 if trial.arm == "slow" else 60) - index_of(trial) + trial.pass_number / 100
        tokens = {"prompt_tokens": 128 * 4 ** index_of(trial), "completion_tokens": 8}
        return tokens | {"score": None, "cached_tokens": 0, "decode_tokens_per_s": rate}

    arms = [arm("slow"), arm("fast", engine=ARM.engine.but(engine="other", files={"x": "1"}))]
    write(results, fill=fill, arms=arms, suites=[timed], repeats=8)
    html = report()
    assert "Found" in words(html, "score")
    assert re.search(r"2,048 tokens 1\.5\d× \*", words(html, "speed"))
    assert 'aria-label="Decode speed"' in html


def test_published_scores_stand_beside_ours_and_get_no_interval(results, report):
    total = suite_records.Test(id="all", input="", target="", scorer=WHOLE_BENCHMARK)
    told = records.Build(engine="unknown", origin="imported", reported={"source": "Vendor"})
    theirs = {"one": 0.9, "two": 0.8}
    write(
        results,
        "vendor",
        lambda t: {"score": theirs[t.arm]},
        arms=[arm(model, model, engine=told, weights=None) for model in theirs],
        suites=[make_suite("s", None, [total], source=PUBLISHED)],
        kind="imported",
    )
    ours = [arm(model, model) for model in theirs]
    write(results, fill=lambda t: graded(t.arm == "two" or t.test == "t0"), arms=ours)
    beside = words(report("monday"), "published")
    assert "s: one † 90.0 25.0 (4 tests)" in beside
    assert "+10.0 in Vendor, -75.0 in whybench" in beside
    assert "interval" not in words(report("vendor"))


def test_a_report_that_fails_does_not_cost_the_round(results, monkeypatch):
    saved, listener = write(results), Listener()
    monkeypatch.setattr(workflow, "report_html", lambda report: 1 / 0)
    workflow.write_morning_report(saved, saved.load(), figures_of(saved.load()), [], listener)
    assert "To try again: whybench report" in listener.warnings[0]
    assert SavedRound.open(saved.folder).altered() == []


def test_a_renderer_that_dies_costs_only_the_charts(results, tmp_path, monkeypatch):
    saved = write(results, orders=BOTH)
    monkeypatch.setattr("whybench.system.process.SERVE", "import os; os.kill(os.getpid(), 9)")
    workflow.write_morning_report(saved, saved.load(), figures_of(saved.load()), [], Progress())
    html = (saved.folder / "report.html").read_text()
    assert "could not be drawn" in words(html, "order")
    assert "100.0 of 100" in words(html, "score")


def test_a_report_never_takes_the_place_of_a_record(results):
    saved = write(results)
    with pytest.raises(BadInput, match="is not a report"):
        workflow.write_report(results, ["monday"], saved.folder / "trials.jsonl", False, Progress())
    assert saved.altered() == []


def test_a_pair_needs_arms_that_correspond(results, report):
    write(results, arms=[arm("a"), arm("b")])
    write(results, "friday", arms=[arm("c"), arm("d")], day=1)
    with pytest.raises(BadInput, match="ROUND:ARM"):
        report("monday", "friday")
    assert "From 100.0 in monday:a to 100.0 in friday:d" in words(report("monday:a", "friday:d"))
